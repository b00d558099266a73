#include "plait/graph/rewrite.h"
#include "plait/ops/layout/layout.h"

namespace plait {
namespace {

class StopGradient : public Op {
 public:
  StopGradient() : Op("stop_gradient") {}

  Type infer(const Application& application) const override {
    application.expect_inputs(1);
    return application.inputs[0].type();
  }

  Value gradient(const Value& /*node*/, const Value& /*upstream*/, size_t /*index*/) const override { return {}; }
  BatchRule batch_rule(const Value& /*node*/) const override { return BatchRule::row_wise; }
  bool is_view() const override { return true; }
};

const StopGradient kStopGradient;

/// By the time a program is compiled its gradients are built, and the node would only stand in the way of fusion.
const RewriteRule kDropStopGradient("drop-stop-gradient", [](const Value& node, Rewriter& rewriter) {
  return node.is(kStopGradient) ? rewriter[node.input(0)] : Value();
});

}  // namespace

const Op& stop_gradient_op() { return kStopGradient; }

Value stop_gradient(const Arg& x) { return apply(kStopGradient, x); }

}  // namespace plait
