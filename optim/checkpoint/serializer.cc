#include "plait/optim/checkpoint/serializer.h"

#include <fmt/format.h>

#include <charconv>

#include "plait/graph/base/error.h"
#include "plait/graph/model.h"

namespace plait::optim {

void Serializer::setting(const std::string& name, const std::string& value) {
  if (!restoring()) {
    target_->texts[name] = value;
  } else if (saved(name) != value) {
    fail("cannot resume: the checkpoint has ", name, " ", saved(name), ", but this run has ", value);
  }
}

void Serializer::setting(const std::string& name, double value) { setting(name, fmt::format("{}", value)); }

void Serializer::optional_setting(const std::string& name, const std::string& value) {
  if (has(name) || (!restoring() && !value.empty())) {
    setting(name, value.empty() ? "none" : value);
  } else if (!value.empty()) {
    fail("cannot resume: the checkpoint has no ", name, ", but this run has ", value);
  }
}

void Serializer::optional_setting(const std::string& name, double value) {
  optional_setting(name, value == 0 ? "" : fmt::format("{}", value));
}

void Serializer::tensor(const std::string& name, const Tensor& tensor) {
  if (!restoring()) {
    target_->tensors[name] = tensor.clone();
    return;
  }
  const Tensor& stored = source_->tensor(name);
  if (stored.dtype() != tensor.dtype() || stored.dims() != tensor.dims()) {
    fail("cannot resume: the checkpoint has ", name, " of ", stored.dtype(), " ", to_string(stored.dims()),
         ", but this run has ", tensor.dtype(), " ", to_string(tensor.dims()));
  }
  tensor.copy_from(stored);
}

void Serializer::numbers(const std::string& name, std::span<double> numbers) {
  tensor(name, Tensor::view(numbers, {std::ssize(numbers)}));
}

void Serializer::count(const std::string& name, int64_t& count, int64_t max) {
  int64_t carried = count;
  tensor(name, Tensor::view(&carried, {}, DType::int64));
  if (carried < 0 || carried > max) fail("cannot resume: the checkpoint's ", name, " cannot be ", carried);
  count = carried;
}

void Serializer::training_step(const std::string& name, int64_t& step) {
  if (!restoring()) return setting(name, std::to_string(step));
  const std::string digits = has(name) ? saved(name) : "0";
  const char* const end = digits.data() + digits.size();
  int64_t carried = -1;
  if (std::from_chars(digits.data(), end, carried).ptr != end || carried < 0 || carried > Model::kMaxTrainingStep) {
    fail("cannot resume: the checkpoint's ", name, " cannot be ", digits);
  }
  step = carried;
}

void Serializer::flag(const std::string& name, bool& flag) {
  int64_t carried = flag ? 1 : 0;
  count(name, carried, 1);
  flag = carried == 1;
}

void Serializer::summary(const std::string& name, Summary& summary) {
  number(name + " loss", summary.loss);
  count(name + " steps", summary.steps);
  count(name + " epochs", summary.epochs);
  count(name + " iterations", summary.iterations);
  count(name + " evaluations", summary.evaluations);
}

}  // namespace plait::optim
