#include <algorithm>
#include <cmath>

#include "plait/ops/layout/layout.h"

namespace plait {
namespace {

class ToInteger : public Op {
 public:
  ToInteger() : Op("to_integer") {}

  Type infer(const Application& application) const override {
    application.expect_real_inputs(1);
    return {application.inputs[0].shape(), Kind::integer};
  }

  Value gradient(const Value& /*node*/, const Value& /*upstream*/, size_t /*index*/) const override { return {}; }
  BatchRule batch_rule(const Value& /*node*/) const override { return BatchRule::row_wise; }

  Kernel kernel(const KernelSpec& spec) const override {
    return real_kernel(spec, [shape = spec.node.shape()]<class T>(const Call& call, T) {
      std::transform(call.in<T>(0), call.in<T>(0) + shape.count(call.rows), call.out<int64_t>(),
                     [](T x) { return std::isnan(x) ? 0 : static_cast<int64_t>(std::clamp<T>(x, -0x1p62, 0x1p62)); });
    });
  }
};

const ToInteger kToInteger;

}  // namespace

Value to_integer(const Arg& x) { return apply(kToInteger, x); }

}  // namespace plait
