#include "plait/graph/autodiff.h"

#include <algorithm>
#include <ranges>

#include "plait/graph/builtins/branch_guard.h"
#include "plait/graph/builtins/builtins.h"

namespace plait {
namespace {

void check_differentiable(const Arg& loss, const std::vector<Value>& sources) {
  const Composite call("grad", loss);
  if (loss.type() != Type{}) call.fail(loss, " is not a real scalar; reduce it with sum or mean");
  for (const Value& source : sources) {
    if (!source || source.graph() != loss.graph()) call.fail(source, " is not in the graph of the loss");
    if (source.type().kind != Kind::real) call.fail(source, " holds integers, which have no gradient");
  }
}

/// Which nodes change with the sources, by id. The other nodes need no gradient.
std::vector<bool> influenced_by(const std::vector<Value>& sources, const std::vector<Value>& nodes, int graph_size) {
  std::vector<bool> influenced(graph_size);
  for (const Value& source : sources) influenced[source.node().id] = true;
  for (const Value& node : nodes) {
    const bool reads_one = std::ranges::any_of(node.node().inputs, [&](int input) { return influenced[input]; });
    if (reads_one && node.type().kind == Kind::real) influenced[node.node().id] = true;
  }
  return influenced;
}

/// Brings a rule's result to the input's shape. It is summed along axes where it is larger, and repeated where smaller.
Value fitted(const Value& gradient, const Value& input, const Composite& rule) {
  const std::optional<Shape> both = broadcast(gradient.shape(), input.shape());
  if (!both) rule.fail("its gradient rule gives the shape ", gradient.shape(), " for ", input);
  return sum_to(broadcast_to(gradient, *both), input.shape());
}

}  // namespace

std::vector<Value> grad(const Arg& loss, const std::vector<Value>& with_respect_to) {
  check_differentiable(loss, with_respect_to);
  Graph graph = loss.graph();
  const std::vector<Value> nodes = ancestors({loss});
  const std::vector<bool> influenced = influenced_by(with_respect_to, nodes, graph.size());
  const BranchGuard guard({loss});

  std::vector<Value> gradients(graph.size());
  gradients[loss.node().id] = graph.constant(1.0, loss.site);
  for (const Value& node : std::views::reverse(nodes)) {
    const Value upstream = gradients[node.node().id];
    if (!upstream) continue;
    const Composite rule(node.op().name(), graph, node.node().site);
    for (size_t index = 0; index < node.input_count(); ++index) {
      const Value input = node.input(index);
      const Value share = influenced[input.node().id] ? node.op().gradient(node, upstream, index) : Value();
      if (!share) continue;
      Value& total = gradients[input.node().id];
      const Value term = guard(node, fitted(share, input, rule));
      total = total ? total + term : term;
    }
  }

  const Composite call("grad", loss);
  std::vector<Value> results;
  for (const Value& source : with_respect_to) {
    const Value& gradient = gradients[source.node().id];
    results.push_back(gradient ? gradient : broadcast_to(graph.constant(0.0), source.shape()));
  }
  return results;
}

Value grad(const Arg& loss, const Value& with_respect_to) { return grad(loss, {with_respect_to}).front(); }

}  // namespace plait
