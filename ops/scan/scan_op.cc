#include "plait/ops/scan/scan_op.h"

#include <algorithm>

#include "plait/graph/base/tuning.h"
#include "plait/graph/builtins/builtins.h"

namespace plait {
namespace {

/// The type that a value of the body has outside it.
Type outer_type(Type type, int64_t rows) {
  if (type.shape.has_rows()) type.shape[0].factor = element_count({type.shape[0].factor, rows});
  return type;
}

void check_body(const ScanNode& scan) {
  const Body& body = scan.body;
  for (const Value& node : body.nodes()) {
    const BatchRule rule = batch_rule_of(node);
    if ((rule != BatchRule::row_wise && rule != BatchRule::batch_free) || node.is(batch_size_op())) {
      fail("its body's ", node, " does not treat the rows independently");
    }
  }
  for (size_t i = 0; i < scan.states + scan.sequences; ++i) {
    const Value& argument = body.arguments()[i];
    if (!argument.shape().has_rows()) fail("its body's ", argument, " has no rows");
    if (i < scan.states && body.results()[i].type() != argument.type()) {
      fail("its body turns the state ", argument, " into ", body.results()[i]);
    }
  }
}

class Scan : public Op {
 public:
  Scan() : Op("scan") {}

  Type infer(const Application& application) const override {
    const ScanNode scan(application.attributes);
    const std::vector<Value>& arguments = scan.body.arguments();
    application.expect_inputs(arguments.size());
    check_body(scan);
    Type type;
    for (size_t i = 0; i < arguments.size(); ++i) {
      const bool is_sequence = i >= scan.states && i < scan.states + scan.sequences;
      const Type& inner = arguments[i].type();
      const Type expected = is_sequence ? stack_type(inner, scan.rows, scan.length) : outer_type(inner, scan.rows);
      if (application.inputs[i].type() != expected)
        fail(application.inputs[i], " does not fit its body's ", arguments[i]);
      if (i < scan.states) type.results.push_back(expected);
    }
    for (const Value& node : scan.stacked_nodes())
      type.results.push_back(stack_type(node.type(), scan.rows, scan.length));
    if (type.results.empty()) fail("nothing in its body has rows");
    return type;
  }

  Value gradient(const Value& /*node*/, const Value& /*upstream*/, size_t /*index*/) const override { return {}; }

  std::vector<Value> gradients(const Value& node, const std::vector<Value>& upstreams,
                               const std::vector<bool>& needed) const override {
    return scan_gradients(node, upstreams, needed);
  }

  BatchRule batch_rule(const Value& /*node*/) const override { return BatchRule::row_wise; }

  Kernel kernel(const KernelSpec& spec) const override { return scan_kernel(spec, nullptr); }

  std::vector<KernelCandidate> candidates(const KernelSpec& spec, const Target& target) const override {
    return {{"compiled-cell", target.machine.compute_cycles(flops(spec.node, target.batch), spec.precision),
             [=] { return scan_kernel(spec, &target); }}};
  }

  /// Every position reads all the weights again. If they are few, short tiles keep more of the stacks in the cache.
  TileRows wanted_tile_rows(const Value& node) const override {
    int64_t weights = 0;
    for (const Value& input : node.inputs()) weights += input.shape().batched() ? 0 : input.shape().count();
    return {.beyond_cache = std::clamp(weights / tuning::kScanWeightsPerTileRow, tuning::kMinScanTileRows,
                                       tuning::kEfficientTileRows)};
  }

  double flops(const Value& node, int64_t batch_size) const override {
    const ScanNode scan(node.attributes());
    double total = 0;
    for (const Value& inner : scan.body.nodes()) {
      if (inner.input_count() > 0) total += inner.op().flops(inner, batch_size * scan.rows);
    }
    return total * static_cast<double>(scan.length);
  }
};

const Scan kScan;

}  // namespace

const Op& scan_op() { return kScan; }

ScanNode::ScanNode(const Body& cell, const Attributes& attributes)
    : body(cell),
      states(attributes.get<int64_t>("states")),
      sequences(attributes.get<int64_t>("sequences")),
      length(attributes.get<int64_t>("length")),
      reverse(attributes.flag("reverse")),
      rows(attributes.get<Shape>("rows").count()) {
  const size_t arguments = body.arguments().size();
  if (states > std::min(arguments, body.results().size()) || sequences > arguments - states) {
    fail("its body has too few arguments or results for ", states, " states and ", sequences, " sequences");
  }
  if (length < 1 || length > kMaxLength) fail("the length must be from 1 to ", kMaxLength, ", not ", length);
  if (rows < 1 || attributes.get<Shape>("rows") != Shape{batch * rows})
    fail("its rows must be a multiple of the batch");
}

std::vector<Value> ScanNode::stacked_nodes() const {
  std::vector<Value> nodes = body.nodes();
  std::erase_if(nodes, [](const Value& node) { return !node.shape().has_rows(); });
  return nodes;
}

Type stack_type(const Type& step, int64_t rows, int64_t length) {
  Shape shape{batch * rows, length};
  if (step.shape[0].factor > 1) shape.push_back(step.shape[0].factor);
  shape.insert(shape.end(), step.shape.begin() + 1, step.shape.end());
  return {shape, step.kind};
}

}  // namespace plait
