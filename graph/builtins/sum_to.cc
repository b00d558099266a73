#include <algorithm>

#include "plait/graph/base/vectors.h"
#include "plait/graph/builtins/builtins.h"
#include "plait/graph/builtins/repetition.h"

namespace plait {
namespace {

class SumTo : public Op {
 public:
  SumTo() : Op("sum_to") {}

  Type infer(const Application& application) const override {
    application.expect_real_inputs(1);
    const Value& x = application.inputs[0];
    const auto& shape = application.attributes.get<Shape>("shape");
    if (broadcast(shape, x.shape()) != x.shape()) fail(x, " cannot be summed to ", shape);
    return {shape};
  }

  Value gradient(const Value& node, const Value& upstream, size_t /*index*/) const override {
    return broadcast_to(upstream, node.input(0).shape());
  }

  BatchRule batch_rule(const Value& node) const override {
    return node.shape().has_rows() ? BatchRule::row_wise : BatchRule::summed;
  }

  Kernel kernel(const KernelSpec& spec) const override {
    const Repetition pattern(spec.node.shape(), spec.node.input(0).shape());
    Kernel kernel = real_kernel(spec, [pattern, shape = spec.node.shape()]<class T>(const Call& call, T) {
      auto* sums = call.out<double>();
      if (!call.accumulate) std::fill_n(sums, shape.count(call.rows), 0.0);
      pattern.for_each_block(call.rows, [&](int64_t sum, int64_t block) {
        add_column_sums(dtype_of<T>, call.in<T>(0) + block, pattern.times(call.rows), pattern.run(call.rows),
                        sums + sum);
      });
    });
    kernel.sums_in_double = true;
    return kernel;
  }
};

const SumTo kSumTo;

}  // namespace

const Op& sum_to_op() { return kSumTo; }

Value sum_to(const Arg& x, const Shape& shape) {
  return x && x.shape() == shape ? Value(x) : apply(kSumTo, x, {}, {{"shape", shape}});
}

}  // namespace plait
