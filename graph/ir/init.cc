#include "plait/graph/ir/init.h"

#include <cmath>

#include "plait/graph/base/error.h"

namespace plait::init {
namespace {

template <class Draw>
void fill(const Tensor& parameter, const Draw& draw) {
  visit_real(parameter.dtype(), [&]<class T>(T) {
    uint64_t position = 0;
    for (T& element : parameter.span<T>()) element = static_cast<T>(draw(position++));
  });
}

double inputs_of_a_unit(const Tensor& weights) {
  const int64_t units = weights.rank() >= 2 ? weights.dim(-1) : 1;
  return static_cast<double>(weights.size()) / static_cast<double>(units);
}

}  // namespace

void zeros(const Tensor& parameter, Random random) { constant(0)(parameter, random); }

void glorot(const Tensor& parameter, Random random) {
  const int64_t outputs = parameter.rank() >= 2 ? parameter.dim(-1) : 1;
  const int64_t inputs = parameter.rank() >= 2 ? parameter.dim(-2) : parameter.size();
  const int64_t window = parameter.size() / std::max<int64_t>(inputs * outputs, 1);
  const double bound = std::sqrt(6.0 / static_cast<double>(window * (inputs + outputs) + 1));
  uniform(-bound, bound)(parameter, random);
}

void he(const Tensor& parameter, Random random) {
  normal(std::sqrt(2 / inputs_of_a_unit(parameter)))(parameter, random);
}

void fan_in(const Tensor& parameter, Random random) {
  const double bound = 1 / std::sqrt(inputs_of_a_unit(parameter));
  uniform(-bound, bound)(parameter, random);
}

Initializer constant(double value) {
  return [=](const Tensor& parameter, Random) { fill(parameter, [=](uint64_t) { return value; }); };
}

Initializer uniform(double low, double high) {
  return [=](const Tensor& parameter, Random random) {
    fill(parameter, [=](uint64_t position) { return low + (high - low) * random.uniform(position); });
  };
}

Initializer normal(double deviation, double mean) {
  return [=](const Tensor& parameter, Random random) {
    fill(parameter, [=](uint64_t position) { return mean + deviation * random.normal(position); });
  };
}

Initializer from(Tensor values) {
  return [values = std::move(values)](const Tensor& parameter, Random) {
    if (values.dims() != parameter.dims()) {
      fail("its first values have sizes ", to_string(values.dims()), ", not ", to_string(parameter.dims()));
    }
    parameter.copy_from(values);
  };
}

}  // namespace plait::init
