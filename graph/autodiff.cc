#include "plait/graph/autodiff.h"

#include <algorithm>
#include <ranges>

#include "plait/graph/builtins/branch_guard.h"
#include "plait/graph/builtins/builtins.h"
#include "plait/graph/idiom.h"
#include "plait/graph/ir/twins.h"

namespace plait {
namespace {

/// The gradient that has arrived at one node so far.
class Adjoint {
 public:
  void add(const Value& share) {
    if (share.op().adder() != nullptr && (waiting_.empty() || share.is(waiting_.front().op()))) {
      waiting_.push_back(share);
    } else {
      sum_ = sum_ ? sum_ + share : share;
    }
  }

  /// The sum of all shares, or an empty Value if there is none.
  Value total() {
    if (!waiting_.empty()) {
      const Value rest = waiting_.size() == 1 ? waiting_.front() : waiting_.front().op().adder()(waiting_);
      sum_ = sum_ ? sum_ + rest : rest;
      waiting_.clear();
    }
    return sum_;
  }

  std::vector<Value> of_results;  ///< A node with several results has a gradient for each in place of its own.

 private:
  Value sum_;
  std::vector<Value> waiting_;  // These are all of one op, whose adder sums them at once.
};

/// Whether a node holds reals, and reads one of the nodes whose ids are marked.
bool reads_any(const Value& node, const std::vector<bool>& marked) {
  return node.type().kind == Kind::real &&
         std::ranges::any_of(node.node().inputs, [&](int input) { return marked[input]; });
}

/// Which nodes change with the sources, by id. The other nodes need no gradient.
std::vector<bool> influenced_by(const std::vector<Value>& sources, const std::vector<Value>& nodes, int graph_size) {
  std::vector<bool> influenced(graph_size);
  for (const Value& source : sources) influenced[source.node().id] = true;
  for (const Value& node : nodes) {
    if (reads_any(node, influenced)) influenced[node.node().id] = true;
  }
  return influenced;
}

/// Brings a rule's result to the input's shape. It is summed along axes where it is larger, and repeated where smaller.
Value fitted(const Value& gradient, const Value& input, const Composite& rule) {
  const std::optional<Shape> both = broadcast(gradient.shape(), input.shape());
  if (!both) rule.fail("its gradient rule gives the shape ", gradient.shape(), " for ", input);
  return sum_to(broadcast_to(gradient, *both), input.shape());
}

/// Passes gradients from the outputs back to the sources.
class ReverseWalk {
 public:
  ReverseWalk(const std::vector<Value>& outputs, const std::vector<Value>& sources)
      : outputs_(outputs),
        sources_(sources),
        graph_(outputs.front().graph()),
        nodes_(ancestors(outputs)),
        influenced_(influenced_by(sources, nodes_, graph_.size())),
        is_source_(influenced_by(sources, {}, graph_.size())),
        guard_(outputs),
        twins_(first_twins(nodes_, [this](const Value& node) { return class_of(node); })),
        adjoints_(graph_.size()) {}

  std::vector<Value> run(const std::vector<Value>& upstreams) {
    for (size_t i = 0; i < outputs_.size(); ++i) adjoint(outputs_[i]).add(upstreams[i]);
    for (const Value& node : std::views::reverse(nodes_)) {
      if (!influenced_[node.node().id] || twins_[node.node().id] != node.node().id) continue;
      const Composite rule(node.op().name(), graph_, node.node().site);
      const std::vector<Value> stand_in = stand_in_for(node);
      if (stand_in.empty()) pass_back(node, node, rule);
      for (const Value& part : std::views::reverse(stand_in)) pass_back(part, node, rule);
    }
    std::vector<Value> gradients;
    gradients.reserve(sources_.size());
    for (const Value& source : sources_) gradients.push_back(adjoint(source).total());
    return gradients;
  }

 private:
  /// Twins pool their gradients, so that what a graph computes twice is differentiated once. A derivative of a
  /// derivative has many of them. A source must keep its own gradient.
  std::optional<int> class_of(const Value& node) const {
    const bool is_given = node.is(input_op()) || node.is(parameter_op()) || node.is(cell_argument_op());
    return is_given || is_source_[node.node().id] ? std::nullopt : std::optional(guard_.programs_of(node));
  }

  Adjoint& adjoint(const Value& node) {
    const int id = node.node().id;
    return adjoints_[id < std::ssize(twins_) ? twins_[id] : id];
  }

  /// If an idiom ends at `node`, this gives the node's gradient to the faster form, and returns the nodes of that form.
  std::vector<Value> stand_in_for(const Value& node) {
    const Value upstream = adjoint(node).total();
    if (!upstream) return {};
    std::vector<Value> parts =
        Idiom::stand_in_for(node, [&](const Value& inner) -> bool { return is_source_[inner.node().id]; });
    if (parts.empty()) return {};
    adjoints_.resize(std::max<size_t>(adjoints_.size(), parts.back().node().id + 1));
    influenced_.resize(std::max(influenced_.size(), adjoints_.size()));
    for (const Value& part : parts) {
      adjoint(part) = {};
      influenced_[part.node().id] = reads_any(part, influenced_);
    }
    adjoint(parts.back()).add(upstream);
    return parts;
  }

  /// Gives the inputs of `node` their shares. The node is `original`, or a part of what stands in for it.
  void pass_back(const Value& node, const Value& original, const Composite& rule) {
    const std::vector<Value> arrived =
        node.type().results.empty() ? std::vector{adjoint(node).total()} : adjoint(node).of_results;
    if (std::ranges::count(arrived, Value()) == std::ssize(arrived)) return;
    if (node.is(result_op())) {
      std::vector<Value>& of_results = adjoint(node.input(0)).of_results;
      of_results.resize(node.input(0).type().results.size());
      Value& total = of_results[result_index(node)];
      total = total ? total + arrived[0] : arrived[0];
      return;
    }
    std::vector<bool> needed;
    for (const int input : node.node().inputs) needed.push_back(influenced_[input]);
    if (std::ranges::count(needed, true) == 0) return;
    const std::vector<Value> shares = node.op().gradients(node, arrived, needed);
    for (size_t index = 0; index < shares.size(); ++index) {
      if (!shares[index]) continue;
      adjoint(node.input(index)).add(guard_(original, fitted(shares[index], node.input(index), rule)));
    }
  }

  const std::vector<Value>& outputs_;
  const std::vector<Value>& sources_;
  Graph graph_;
  std::vector<Value> nodes_;
  std::vector<bool> influenced_;  // This and the other lists are indexed by id.
  std::vector<bool> is_source_;
  BranchGuard guard_;
  std::vector<int> twins_;
  std::vector<Adjoint> adjoints_;
};

void check_differentiable(const Composite& call, const Value& y, const std::vector<Value>& values) {
  for (const Value& value : values) {
    if (!value || value.graph() != y.graph()) call.fail(value, " is not in the graph of ", y);
    if (value.type() != Type{value.shape()}) call.fail(value, " holds integers, which have no gradient");
  }
}

/// Each of `directions`, broadcast to the shape of its value.
std::vector<Value> shaped_like(const Composite& call, const std::vector<Value>& values, std::vector<Value> directions) {
  if (directions.size() != values.size())
    call.fail(values.size(), " values need as many tangents, not ", directions.size());
  for (size_t i = 0; i < values.size(); ++i) directions[i] = broadcast_to(directions[i], values[i].shape());
  return directions;
}

bool is_inside_cell(const Value& value) {
  return !is_leaf(value) &&
         std::ranges::any_of(ancestors({value}), [](const Value& node) { return node.is(cell_argument_op()); });
}

/// Backpropagates, and gives zeros to the sources that get nothing. The new nodes are attributed to the lines of the
/// nodes that they differentiate, so the caller must hold no Composite.
std::vector<Value> gradients_or_zeros(const Arg& y, const std::vector<Value>& outputs,
                                      const std::vector<Value>& upstreams, const std::vector<Value>& sources) {
  std::vector<Value> gradients = backpropagate(outputs, upstreams, sources);
  const Composite call("grad", y);
  for (size_t i = 0; i < sources.size(); ++i) {
    if (gradients[i]) continue;
    if (is_inside_cell(sources[i]) && !is_inside_cell(y)) {
      call.fail(sources[i], " is inside a cell; for its gradient, add a sequence of zeros to it and take that one's");
    }
    gradients[i] = zeros_like(sources[i]);
  }
  return gradients;
}

/// Checks the arguments of the function `name`, and returns `directions` in the shapes of `values`.
std::vector<Value> checked_directions(std::string_view name, const Arg& y, const std::vector<Value>& x,
                                      const std::vector<Value>& values, const std::vector<Value>& directions) {
  const Composite call(name, y);
  for (const std::vector<Value>& list : {{y}, x, directions}) check_differentiable(call, y, list);
  return shaped_like(call, values, directions);
}

}  // namespace

std::vector<Value> backpropagate(const std::vector<Value>& outputs, const std::vector<Value>& upstreams,
                                 const std::vector<Value>& sources) {
  if (outputs.empty()) return std::vector<Value>(sources.size());
  return ReverseWalk(outputs, sources).run(upstreams);
}

std::vector<Value> grad(const Arg& loss, const std::vector<Value>& with_respect_to) {
  {
    const Composite call("grad", loss);
    if (loss.type() != Type{}) call.fail(loss, " is not a real scalar; reduce it with sum or mean");
    check_differentiable(call, loss, with_respect_to);
  }
  return gradients_or_zeros(loss, {loss}, {loss.graph().constant(1.0, loss.site)}, with_respect_to);
}

std::vector<Value> vjp(const Arg& y, const std::vector<Value>& x, const Value& upstream) {
  return gradients_or_zeros(y, {y}, checked_directions("vjp", y, x, {y}, {upstream}), x);
}

Value jvp(const Arg& y, const std::vector<Value>& x, const std::vector<Value>& tangent) {
  const std::vector<Value> directions = checked_directions("jvp", y, x, x, tangent);
  // The vjp is linear in its upstream u, so its own vjp with respect to u is the transposed map, whatever u holds.
  const Value u = zeros_like(y);
  return gradients_or_zeros(y, gradients_or_zeros(y, {y}, {u}, x), directions, {u}).front();
}

std::vector<Value> hvp(const Arg& loss, const std::vector<Value>& x, const std::vector<Value>& tangent) {
  const std::vector<Value> directions = checked_directions("hvp", loss, x, x, tangent);
  // The Hessian is symmetric, so a vjp of the gradient serves.
  return gradients_or_zeros(loss, grad(loss, x), directions, x);
}

Value grad(const Arg& loss, const Value& with_respect_to) { return grad(loss, {with_respect_to}).front(); }
Value vjp(const Arg& y, const Value& x, const Value& upstream) { return vjp(y, std::vector{x}, upstream).front(); }
Value jvp(const Arg& y, const Value& x, const Value& tangent) { return jvp(y, std::vector{x}, std::vector{tangent}); }
Value hvp(const Arg& loss, const Value& x, const Value& tangent) {
  return hvp(loss, std::vector{x}, std::vector{tangent}).front();
}

}  // namespace plait
