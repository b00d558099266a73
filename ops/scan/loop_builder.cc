#include "plait/ops/scan/loop_builder.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "plait/ops/layout/layout.h"
#include "plait/ops/scan/scan_op.h"

namespace plait {
namespace {

/// Where a traced node is computed.
enum class Place : uint8_t {
  outside,  ///< It is the same at all positions, so it is computed once.
  before,   ///< It is computed for all positions at once, from the sequences.
  inside,
  after,  ///< It is computed for all positions at once, from the loop's stacks.
};

struct Traced {
  Value node;
  bool linked = false;
  bool varies = false;
  /// Whether it depends on a state, or on a node that cannot be computed for all positions at once.
  bool sequential = false;
  Place place = Place::outside;
  Value outer;  ///< Its value outside if it does not vary, and otherwise its stack, once that is known.
  Value flat;   ///< Its values for all positions, as the rows of one larger batch.
  Value inner;  ///< Its copy in the body.
};

/// Multiplies the batch axes of a shape by a fraction.
Shape rescaled(Shape shape, int64_t numerator, int64_t denominator) {
  for (Dim& dim : shape) {
    if (!dim.batched) continue;
    if (dim.factor % denominator != 0) fail("the cell's ", shape, " joins rows that belong to different sequences");
    dim.factor = element_count({dim.factor / denominator, numerator});
  }
  return shape;
}

class LoopBuilder {
 public:
  LoopBuilder(Graph graph, const Trace& trace) : graph_(std::move(graph)), trace_(trace) {
    for (const Trace::Link& link : trace.captures)
      of(link.inside) = {link.inside, true, false, false, Place::outside, link.outside};
    for (const Trace::Link& link : trace.sequences)
      of(link.inside) = {link.inside, true, true, false, Place::before, link.outside};
    for (const Trace::Link& link : trace.states) of(link.inside) = {link.inside, true, true, true, Place::inside};
    std::vector<Value> unvisited = trace.next_states;
    unvisited.insert(unvisited.end(), trace.outputs.begin(), trace.outputs.end());
    while (!unvisited.empty()) {
      const Value node = unvisited.back();
      unvisited.pop_back();
      if (of(node).node) continue;
      of(node).node = node;
      for (const Value& input : node.inputs()) unvisited.push_back(input);
    }
  }

  CellResult build() {
    choose_places();
    compute(Place::outside);
    compute(Place::before);
    CellResult result{.states = add_scan_node()};
    compute(Place::after);
    for (const Value& output : trace_.outputs)
      result.outputs.push_back(output.shape().has_rows() ? stack_of(output) : of(output).flat);
    return result;
  }

 private:
  Traced& of(const Value& node) { return nodes_[node.node().id]; }

  template <class Test>
  bool any_input(const Traced& traced, const Test& test) {
    return !traced.linked &&
           std::ranges::any_of(traced.node.inputs(), [&](const Value& input) { return test(of(input)); });
  }

  /// Noise follows the position, and a captured value with rows would have to be repeated for each position.
  bool must_be_inside(const Traced& traced) {
    const Value& node = traced.node;
    const bool reads_rows =
        any_input(traced, [](const Traced& input) { return !input.varies && input.node.shape().batched(); });
    return !traced.linked && (is_random(node) || !node.type().results.empty() || node.is(result_op()) ||
                              (reads_rows && node.shape().has_rows()));
  }

  /// A product by weights gains from the larger batch, and so does a bias that it can absorb. Elementwise work does
  /// not, since inside the loop it is done in the cache.
  bool pays_to_lift(const Traced& traced) {
    const auto is_weight = [](const Traced& input) { return !input.varies && input.node.rank() > 0; };
    const auto is_lifted = [](const Traced& input) { return input.place == Place::before && !input.linked; };
    return !traced.sequential && any_input(traced, is_weight) &&
           (!is_elementwise(traced.node) || (traced.node.is(add_op()) && any_input(traced, is_lifted)));
  }

  void choose_places() {
    for (auto& [id, traced] : nodes_) {
      if (traced.linked) continue;
      traced.varies = any_input(traced, [](const Traced& input) { return input.varies; }) || is_random(traced.node);
      if (!traced.varies) continue;
      traced.sequential = must_be_inside(traced) || !traced.node.shape().has_rows() ||
                          any_input(traced, [](const Traced& input) { return input.sequential; });
      // Inside the loop, the parts of a concat are written straight into their places.
      const bool joins = traced.sequential && traced.node.op().joined_axis(traced.node).has_value();
      traced.place = must_be_inside(traced) || joins ? Place::inside
                     : pays_to_lift(traced)          ? Place::before
                                                     : Place::after;
    }
    for (const Value& next : trace_.next_states) {
      if (of(next).place == Place::after) of(next).place = Place::inside;
    }
    // No node can come later than its readers.
    for (auto& [id, traced] : std::views::reverse(nodes_)) {
      if (traced.linked || !traced.varies) continue;
      for (const Value& input : traced.node.inputs()) of(input).place = std::min(of(input).place, traced.place);
    }
  }

  /// Applies a traced node's op again, to rows that are `rows` times the batch.
  Value reapply(Graph& graph, const Value& node, const std::vector<Value>& inputs, int64_t rows) const {
    Attributes attributes = node.attributes();
    for (auto& [name, attribute] : attributes) {
      if (auto* shape = std::get_if<Shape>(&attribute)) *shape = rescaled(*shape, rows, trace_.inner_rows);
    }
    return graph.apply(node.op(), inputs, std::move(attributes), node.node().site);
  }

  Type body_type(const Value& node) const { return {rescaled(node.shape(), 1, trace_.inner_rows), node.type().kind}; }

  /// The node's values at all positions. Those of a captured value come from the scan node.
  Value stack_of(const Value& node) {
    Traced& traced = of(node);
    if (traced.inner && (!traced.varies || traced.place == Place::inside)) {
      const auto index = std::ranges::find(stacked_, traced.inner) - stacked_.begin();
      return result_of(scan_, trace_.states.size() + index);
    }
    if (traced.outer) return traced.outer;
    return reshape(traced.flat, stack_type(body_type(node), trace_.outer_rows, trace_.length).shape);
  }

  Value flat_of(const Value& node) {
    Traced& traced = of(node);
    if (!traced.varies && !node.shape().batched()) return traced.outer;
    const int64_t rows = trace_.outer_rows * trace_.length;
    if (!traced.flat) traced.flat = reshape(stack_of(node), rescaled(node.shape(), rows, trace_.inner_rows));
    return traced.flat;
  }

  void compute(Place place) {
    for (auto& [id, traced] : nodes_) {
      if (traced.linked || traced.place != place) continue;
      std::vector<Value> inputs = traced.node.inputs();
      for (Value& input : inputs) input = place == Place::outside ? of(input).outer : flat_of(input);
      if (place == Place::outside) {
        traced.outer = reapply(graph_, traced.node, inputs, trace_.outer_rows);
      } else {
        traced.flat = reapply(graph_, traced.node, inputs, trace_.outer_rows * trace_.length);
      }
    }
  }

  /// The traced nodes that the body must have: its own, what those read, and all whose stacks only it can give.
  std::vector<Traced*> body_nodes() {
    std::map<int, Traced*> wanted;
    const auto want = [&](const Value& node) { wanted[node.node().id] = &of(node); };
    const auto want_if_repeated = [&](const Value& node) {
      if (!of(node).varies && node.shape().has_rows()) want(node);
    };
    std::ranges::for_each(trace_.next_states, want);
    std::ranges::for_each(trace_.outputs, want_if_repeated);
    for (auto& [id, traced] : nodes_) {
      if (traced.place == Place::inside) want(traced.node);
      if (traced.linked) continue;
      if (traced.place == Place::inside) std::ranges::for_each(traced.node.inputs(), want);
      if (traced.place == Place::after) std::ranges::for_each(traced.node.inputs(), want_if_repeated);
    }
    std::vector<Traced*> list;
    for (const auto& [id, traced] : wanted) list.push_back(traced);
    return list;
  }

  /// Returns the last states.
  std::vector<Value> add_scan_node() {
    const std::vector<Traced*> members = body_nodes();
    if (members.empty()) return {};
    Graph body;
    std::vector<Value> inputs;
    const auto add_argument = [&](Traced& traced, const Value& outer) {
      const Type type = body_type(traced.node);
      traced.inner = body.input(text("argument", inputs.size()), type.shape, type.kind, traced.node.node().site);
      inputs.push_back(outer);
    };
    for (const Trace::Link& state : trace_.states) add_argument(of(state.inside), state.outside);
    for (Traced* traced : members) {
      if (traced->place == Place::before) add_argument(*traced, stack_of(traced->node));
    }
    const size_t sequences = inputs.size() - trace_.states.size();
    std::vector<Value> results;
    for (Traced* traced : members) {
      // A number is copied into the body, where rewrite rules can see it.
      if (!traced->varies && !constant_number(traced->outer)) add_argument(*traced, traced->outer);
      if (!traced->varies && !traced->inner) traced->inner = body.apply(constant_op(), {}, traced->outer.attributes());
      if (!traced->inner) {
        std::vector<Value> operands = traced->node.inputs();
        for (Value& operand : operands) operand = of(operand).inner;
        traced->inner = reapply(body, traced->node, operands, 1);
      }
      if (traced->node.shape().has_rows()) results.push_back(traced->inner);
    }
    for (const Value& next : std::views::reverse(trace_.next_states)) results.insert(results.begin(), of(next).inner);

    scan_ = graph_.apply(scan_op(), inputs,
                         {{"body", Body(results)},
                          {"states", std::ssize(trace_.states)},
                          {"sequences", static_cast<int64_t>(sequences)},
                          {"length", trace_.length},
                          {"reverse", int64_t{trace_.reverse}},
                          {"rows", Shape{batch * trace_.outer_rows}}});
    stacked_ = ScanNode(scan_.attributes()).stacked_nodes();
    std::vector<Value> last_states;
    for (size_t i = 0; i < trace_.states.size(); ++i) last_states.push_back(result_of(scan_, i));
    return last_states;
  }

  Graph graph_;
  const Trace& trace_;
  std::map<int, Traced> nodes_;  // The key is the node's id, so the order is topological.
  Value scan_;
  std::vector<Value> stacked_;
};

}  // namespace

CellResult build_loop(Graph graph, const Trace& trace) { return LoopBuilder(std::move(graph), trace).build(); }

}  // namespace plait
