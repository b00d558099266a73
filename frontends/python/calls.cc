#include <unistd.h>

#include <algorithm>
#include <set>

#include "plait/frontends/python/binding.h"

namespace plait::python {
namespace {

/// The objects that calls are using now. The GIL guards the list.
std::vector<const void*> claimed;

}  // namespace

nb::object from_package(const char* module, const char* name) { return nb::module_::import_(module).attr(name); }

Site caller() {
  // Nodes point to their files' names, so those are never freed. The GIL guards them.
  static auto* const files = new std::set<std::string>();
  nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  for (; frame.is_valid() && !frame.is_none(); frame = frame.attr("f_back")) {
    const nb::object module = frame.attr("f_globals").attr("get")("__name__");
    if (nb::isinstance<nb::str>(module) && from_str(module).starts_with("plait.")) continue;
    const std::string& file = *files->insert(from_str(frame.attr("f_code").attr("co_filename"))).first;
    const int line = PyFrame_GetLineNumber(reinterpret_cast<PyFrameObject*>(frame.ptr()));
    return {file.c_str(), static_cast<uint32_t>(std::max(line, 0))};
  }
  return {};
}

WithoutGil::~WithoutGil() {
  try {
    PyEval_RestoreThread(thread_);
  } catch (...) {
    // An interpreter that is exiting ends a daemon thread here by unwinding it, which would abort the process.
    for (;;) pause();
  }
}

Claim::Claim(const void* object) : object_(object) {
  if (std::ranges::count(claimed, object) > 0) {
    fail("another call is using this program or objective; give each thread one of its own");
  }
  claimed.push_back(object);
}

Claim::~Claim() { std::erase(claimed, object_); }

Watch::~Watch() {
  if (step_ == 0 || (!bar_.is_valid() && shows_bar_ != true)) return;
  try {
    draw();
    bar_.attr("close")();
  } catch (nb::python_error& error) {
    error.discard_as_unraisable("the progress bar");
  }
}

void Watch::after_step(std::string_view phase, int64_t step, int64_t steps, double loss) {
  if (phase_ != phase) phase_ = phase;
  step_ = step;
  steps_ = steps;
  loss_ = loss;
  if (Clock::now() < next_look_) return;
  const nb::gil_scoped_acquire held;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  if (shows_bar_ != false) draw();
  next_look_ = Clock::now() + kInterval;
}

void Watch::draw() {
  if (!bar_.is_valid()) bar_ = from_package("plait._progress", "Bar")(shows_bar_.value_or(false));
  bar_.attr("draw")(phase_, step_, steps_, loss_);
}

}  // namespace plait::python
