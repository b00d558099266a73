#include "plait/frontends/python/optimizers.h"
#include "plait/models/experiment/recipe.h"

namespace plait::python {
namespace {

/// Raises one of the package's exceptions. Its message starts with the caller's line, if it does not already.
void raise_as(const char* type, const Error& error, const char* attribute = nullptr, nb::handle detail = {}) {
  const std::string prefix = message_prefix(caller());
  const std::string message = error.what();
  const nb::object exception =
      from_package("plait._results", type)(to_str(message.starts_with(prefix) ? message : prefix + message));
  if (attribute != nullptr) exception.attr(attribute) = detail;
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    try {
      std::rethrow_exception(thrown);
    } catch (const Diverged& diverged) {
      raise_as("Diverged", diverged, "summary", nb::cast(diverged.summary()));
    } catch (const TrainingDiverged& diverged) {
      raise_as("Diverged", diverged, "last_good", nb::cast(diverged.last_good));
    } catch (const Error& error) {
      raise_as("Error", error);
    }
  } catch (nb::python_error& interruption) {
    interruption.restore();
  }
}

}  // namespace
}  // namespace plait::python

NB_MODULE(_core, module) {
  using namespace plait::python;
  // Objects that are alive when the interpreter exits are no concern of the user's.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("version") = PLAIT_VERSION;
  for (const auto bind : {bind_graph, bind_ops, bind_layers, bind_model, bind_methods, bind_steppers, bind_minimize,
                          bind_data, bind_models, bind_recipes, bind_sparse_product}) {
    bind(module);
  }
}
