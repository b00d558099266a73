#include "plait/graph/builtins/builtins.h"

namespace plait {
namespace {

/// It has no kernel, since its input's kernel writes it, and no gradient rule, since `vjp` gathers the gradients of all
/// the results for one call of `Op::gradients`.
class Result : public Op {
 public:
  Result() : Op("result") {}

  Type infer(const Application& application) const override {
    application.expect_inputs(1);
    const std::vector<Type>& results = application.inputs[0].type().results;
    const auto index = application.attributes.get<int64_t>("index");
    if (index < 0 || index >= std::ssize(results)) fail(application.inputs[0], " has no result ", index);
    return results[index];
  }

  Value gradient(const Value& /*node*/, const Value& /*upstream*/, size_t /*index*/) const override { return {}; }
};

const Result kResult;

}  // namespace

const Op& result_op() { return kResult; }

Value result_of(const Arg& node, size_t index) {
  return apply(kResult, node, {}, {{"index", static_cast<int64_t>(index)}});
}

size_t result_index(const Value& result) { return result.attributes().get<int64_t>("index"); }

}  // namespace plait
