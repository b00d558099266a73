#include "plait/graph/base/vectors.h"
#include "plait/ops/layout/layout.h"

namespace plait {
namespace {

class ToReal : public Op {
 public:
  ToReal() : Op("to_real") {}

  Type infer(const Application& application) const override {
    application.expect_inputs(1);
    return {application.inputs[0].shape()};
  }

  Value gradient(const Value& /*node*/, const Value& upstream, size_t /*index*/) const override { return upstream; }
  BatchRule batch_rule(const Value& /*node*/) const override { return BatchRule::row_wise; }

  Kernel kernel(const KernelSpec& spec) const override {
    const DType from = spec.node.input(0).type().dtype(spec.precision);
    return {.run = [from, to = spec.precision, shape = spec.node.shape()](const Call& call) {
      convert(call.inputs[0], from, call.output, to, shape.count(call.rows));
    }};
  }
};

const ToReal kToReal;

}  // namespace

Value to_real(const Arg& x) { return apply(kToReal, x); }

}  // namespace plait
