#include "plait/ops/noise/noise_op.h"

#include "plait/graph/base/vectors.h"
#include "plait/graph/rewrite.h"

namespace plait {
namespace {

const RewriteRule kDropNoise("drop-noise", [](const Value& node, Rewriter& rewriter) {
  const bool is_idle = !rewriter.target().training && dynamic_cast<const NoiseOp*>(&node.op()) != nullptr;
  return is_idle ? rewriter[node.input(0)] : Value();
});

}  // namespace

Value NoiseOp::disturb(const Arg& x, Attributes attributes) const {
  const Composite composite(name(), x);
  attributes["stream"] = x.graph().unused_stream();
  return apply(*this, x, {}, std::move(attributes));
}

Type NoiseOp::infer(const Application& application) const {
  application.expect_real_inputs(1);
  if (application.attributes.get<int64_t>("stream") < 0) fail("the stream must not be negative");
  check(application.inputs[0], application.attributes);
  return application.inputs[0].type();
}

Kernel NoiseOp::kernel(const KernelSpec& spec) const {
  if (!spec.training) {
    return {.run = [dtype = spec.precision, shape = spec.node.shape()](const Call& call) {
      convert(call.inputs[0], dtype, call.output, dtype, shape.count(call.rows));
    }};
  }
  Kernel kernel = training_kernel(spec);
  kernel.run = [run = std::move(kernel.run), stream = spec.node.attributes().get<int64_t>("stream"),
                has_rows = spec.node.shape().has_rows()](Call call) {
    call.random = call.random.fork(stream);
    if (!has_rows) call.first_row = 0;
    run(call);
  };
  return kernel;
}

}  // namespace plait
