#include <algorithm>

#include "plait/ops/common/axis.h"
#include "plait/ops/reduce/reduce.h"

namespace plait {
namespace {

/// Sums down the columns of one [size, inner] matrix. The sums are doubles, so that a long axis loses no digits.
template <class T>
void running_sums(const T* from, T* to, const AxisSplit& around, bool reverse, double* sums) {
  std::fill_n(sums, around.inner, 0.0);
  for (int64_t i = 0; i < around.size; ++i) {
    const int64_t line = (reverse ? around.size - 1 - i : i) * around.inner;
    for (int64_t column = 0; column < around.inner; ++column) {
      sums[column] += from[line + column];
      to[line + column] = static_cast<T>(sums[column]);
    }
  }
}

class Cumsum : public Op {
 public:
  Cumsum() : Op("cumsum") {}

  Type infer(const Application& application) const override {
    application.expect_real_inputs(1);
    axis_of(application);
    application.attributes.get<int64_t>("reverse");
    return application.inputs[0].type();
  }

  Value gradient(const Value& node, const Value& upstream, size_t /*index*/) const override {
    return cumsum(upstream, axis_of(node), !node.attributes().flag("reverse"));
  }

  BatchRule batch_rule(const Value& node) const override {
    return axis_of(node) > 0 ? BatchRule::row_wise : BatchRule::whole;
  }

  Kernel kernel(const KernelSpec& spec) const override {
    const Shape& shape = spec.node.shape();
    const int axis = axis_of(spec.node);
    const bool reverse = spec.node.attributes().flag("reverse");
    Kernel kernel = real_kernel(spec, [=]<class T>(const Call& call, T) {
      const AxisSplit around(shape, axis, call.rows);
      const auto [begin, end] = call.share(around.outer);
      for (int64_t outer = begin; outer < end; ++outer) {
        const int64_t start = outer * around.size * around.inner;
        running_sums(call.in<T>(0) + start, call.out<T>() + start, around, reverse,
                     reinterpret_cast<double*>(call.scratch));
      }
    });
    kernel.scratch_bytes = AxisSplit(shape, axis, spec.rows).inner * size_of(DType::float64);
    kernel.divisible = true;
    return kernel;
  }
};

const Cumsum kCumsum;

}  // namespace

Value cumsum(const Arg& x, int64_t axis, bool reverse) {
  const Composite composite("cumsum", x);
  return apply(kCumsum, x, {}, {{"axis", int64_t{composite.axis(x, axis)}}, {"reverse", int64_t{reverse}}});
}

}  // namespace plait
