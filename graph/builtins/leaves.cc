#include "plait/graph/builtins/builtins.h"
#include "plait/graph/rewrite.h"

namespace plait {
namespace {

/// An op without inputs.
class Source : public Op {
 public:
  Source(std::string name, Type (*type_from)(const Attributes&)) : Op(std::move(name)), type_from_(type_from) {}

  Type infer(const Application& application) const override {
    application.expect_inputs(0);
    return type_from_(application.attributes);
  }

  Value gradient(const Value& /*node*/, const Value& /*upstream*/, size_t /*index*/) const override { return {}; }

  BatchRule batch_rule(const Value& /*node*/) const override { return BatchRule::row_wise; }

 private:
  Type (*type_from_)(const Attributes&);
};

Type declared_type(const Attributes& attributes) {
  return {attributes.get<Shape>("shape"), attributes.flag("integer") ? Kind::integer : Kind::real};
}

const Source kInput("input", declared_type);

/// The nodes of a cell stay in the graph, but only their copies in the scan are ever computed.
class CellArgument : public Source {
 public:
  CellArgument() : Source("cell_argument", declared_type) {}

  Kernel kernel(const KernelSpec& /*spec*/) const override {
    fail("a value from inside a cell was used outside it; return it among the cell's outputs");
  }
};

const CellArgument kCellArgument;

const Source kParameter("parameter", [](const Attributes& attributes) {
  const auto& shape = attributes.get<Shape>("shape");
  if (attributes.flag("state") && shape.batched()) fail("a state cannot have a batch axis, as ", shape, " has");
  return Type{shape};
});

const Source kConstant("constant", [](const Attributes& attributes) {
  const auto& values = attributes.get<Tensor>("values");
  if (!values.defined()) fail("the tensor is not defined");
  return Type{Shape(values.dims()), is_real(values.dtype()) ? Kind::real : Kind::integer};
});

class BatchSize : public Source {
 public:
  BatchSize() : Source("batch_size", [](const Attributes&) { return Type{}; }) {}

  Kernel kernel(const KernelSpec& spec) const override {
    return real_kernel(spec, []<class T>(const Call& call, T) { *call.out<T>() = static_cast<T>(call.batch); });
  }
};

const BatchSize kBatchSize;

/// A plan for one row serves no other size, and its steps are so short that each scalar launch shows.
const RewriteRule kBatchOfOne("batch-of-one", RewriteRule::Pass::lower, [](const Value& node, Rewriter& rewriter) {
  const Target& target = rewriter.target();
  return node.is(kBatchSize) && target.batch == 1 && !target.shard_rows ? rewriter.graph().constant(1.0) : Value();
});

}  // namespace

const Op& input_op() { return kInput; }
const Op& parameter_op() { return kParameter; }
const Op& constant_op() { return kConstant; }
const Op& cell_argument_op() { return kCellArgument; }
const Op& batch_size_op() { return kBatchSize; }

bool is_leaf(const Value& value) { return value.is(kInput) || value.is(kParameter) || value.is(kConstant); }

std::optional<double> constant_number(const Value& value) {
  if (!value.is(kConstant)) return std::nullopt;
  const auto& values = value.attributes().get<Tensor>("values");
  return values.size() == 1 ? std::optional(values.item()) : std::nullopt;
}

}  // namespace plait
