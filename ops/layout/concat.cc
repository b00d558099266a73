#include <algorithm>

#include "plait/graph/base/loop_nest.h"
#include "plait/ops/common/axis.h"
#include "plait/ops/layout/layout.h"

namespace plait {
namespace {

class Concat : public Op {
 public:
  Concat() : Op("concat") {}

  Type infer(const Application& application) const override {
    if (application.inputs.empty()) fail("there is nothing to join");
    const Value& first = application.inputs[0];
    const int axis = fixed_axis_of(application);
    Type type = first.type();
    int64_t size = 0;
    for (const Value& part : application.inputs) {
      if (part.type().kind != type.kind) fail("of ", first, " and ", part, ", one holds reals and the other integers");
      if (part.rank() == first.rank()) type.shape[axis].factor = part.shape()[axis].factor;
      if (part.shape() != type.shape) fail(first, " and ", part, " must differ only in the size of axis ", axis);
      size = element_count({size + part.shape().fixed(axis)});
    }
    type.shape[axis] = size;
    return type;
  }

  Value gradient(const Value& node, const Value& upstream, size_t index) const override {
    const int axis = axis_of(node);
    int64_t begin = 0;
    for (size_t earlier = 0; earlier < index; ++earlier) begin += node.input(earlier).shape().fixed(axis);
    return slice(upstream, axis, begin, begin + node.input(index).shape().fixed(axis));
  }

  BatchRule batch_rule(const Value& /*node*/) const override { return BatchRule::row_wise; }

  std::optional<int> joined_axis(const Value& node) const override { return axis_of(node); }

  Kernel kernel(const KernelSpec& spec) const override {
    const int axis = axis_of(spec.node);
    Dims sizes;
    for (const Value& part : spec.node.inputs()) sizes.push_back(part.shape().fixed(axis));
    const auto run = [axis, sizes, dtype = spec.dtype(), shape = spec.node.shape()](const Call& call) {
      const AxisSplit to(shape, axis, call.rows);
      void* target = call.output;
      for (size_t index = 0; index < sizes.size(); ++index) {
        const int64_t length = sizes[index] * to.inner;
        const LoopNest nest{{to.outer, length, to.size * to.inner}, {length, 1, 1}};
        nest.copy(dtype, call.inputs[index], target, call.part, call.parts);
        target = advance(target, dtype, length);
      }
    };
    return {.run = run, .divisible = true};
  }
};

const Concat kConcat;

/// The gradient for a part counts through the parts before it, so a long list is joined in groups to stay linear.
Value joined(Graph& graph, const std::vector<Value>& parts, int64_t axis) {
  constexpr int64_t kMaxParts = 1024;
  if (std::ssize(parts) <= kMaxParts) return graph.apply(kConcat, parts, {{"axis", axis}});
  std::vector<Value> groups;
  for (int64_t begin = 0; begin < std::ssize(parts); begin += kMaxParts) {
    const int64_t end = std::min(begin + kMaxParts, std::ssize(parts));
    groups.push_back(joined(graph, {parts.begin() + begin, parts.begin() + end}, axis));
  }
  return joined(graph, groups, axis);
}

}  // namespace

Value concat(const std::vector<Value>& parts, int64_t axis, Site site) {
  if (parts.empty()) fail(message_prefix(site), "concat: there is nothing to join");
  const Arg first(parts.front(), site);
  const Composite composite("concat", first);
  Graph graph = first.graph();
  return joined(graph, parts, composite.axis(first, axis));
}

}  // namespace plait
