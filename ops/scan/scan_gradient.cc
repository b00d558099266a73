// The gradient of a scan is a loop in the other direction, whose states are the gradients for the states. Its cell is
// the ordinary backward pass of the body, and reads the body's values from the stacks of the forward scan.

#include "plait/graph/autodiff.h"
#include "plait/graph/builtins/builtins.h"
#include "plait/ops/scan/loop_builder.h"
#include "plait/ops/scan/scan_op.h"

namespace plait {
namespace {

class BackwardLoop {
 public:
  explicit BackwardLoop(const Value& node)
      : node_(node),
        scan_(node.attributes()),
        cell_(scan_.body.nodes().front().graph().clone()),
        trace_{.outer_rows = scan_.rows, .length = scan_.length, .reverse = !scan_.reverse} {}

  std::vector<Value> gradients(const std::vector<Value>& upstreams, const std::vector<bool>& needed) {
    link_forward_values(upstreams);
    std::vector<size_t> wanted;
    std::vector<Value> sources;
    for (size_t i = 0; i < node_.input_count(); ++i) {
      const Value argument = in_cell(scan_.body.arguments()[i]);
      if (argument.type().kind != Kind::real || (i >= scan_.states && !needed[i])) continue;
      wanted.push_back(i);
      sources.push_back(argument);
      if (i < scan_.states) seed(in_cell(scan_.body.results()[i]), add_state(i, upstreams[i]));
    }
    const std::vector<Value> shares = backpropagate(seeded_, seeds_, sources);

    // These are the inputs whose gradients are the loop's last states, and its outputs.
    std::vector<size_t> by_state;
    std::vector<size_t> by_output;
    for (size_t k = 0; k < wanted.size(); ++k) {
      const size_t i = wanted[k];
      if (i < scan_.states) {
        trace_.next_states.push_back(shares[k] ? shares[k] : zeros_like(sources[k]));
        by_state.push_back(i);
      } else if (shares[k] && i >= scan_.states + scan_.sequences && sources[k].shape().has_rows()) {
        // A captured value with rows gets a running sum, which needs no stack.
        trace_.next_states.push_back(add_state(i, {}) + shares[k]);
        by_state.push_back(i);
      } else if (shares[k]) {
        trace_.outputs.push_back(shares[k]);
        by_output.push_back(i);
      }
    }
    const CellResult loop = build_loop(node_.graph(), trace_);
    std::vector<Value> results(node_.input_count());
    for (size_t k = 0; k < by_state.size(); ++k) results[by_state[k]] = needed[by_state[k]] ? loop.states[k] : Value();
    for (size_t k = 0; k < by_output.size(); ++k) results[by_output[k]] = loop.outputs[k];
    return results;
  }

 private:
  Value in_cell(const Value& of_body) const { return cell_.at(of_body.id()); }

  Value placeholder(const Value& like) { return cell_.input(text("upstream", cell_.size()), like.shape()); }

  void seed(const Value& output, const Value& upstream) {
    seeded_.push_back(output);
    seeds_.push_back(upstream);
  }

  /// Adds a state for the gradient of an input, which starts at `initial` or else at zero.
  Value add_state(size_t input, const Value& initial) {
    trace_.states.push_back(
        {placeholder(scan_.body.arguments()[input]), initial ? initial : zeros_like(node_.input(input))});
    return trace_.states.back().inside;
  }

  void link_forward_values(const std::vector<Value>& upstreams) {
    const std::vector<Value>& arguments = scan_.body.arguments();
    for (size_t i = scan_.states; i < arguments.size(); ++i) {
      (i < scan_.states + scan_.sequences ? trace_.sequences : trace_.captures)
          .push_back({in_cell(arguments[i]), node_.input(i)});
    }
    size_t result = scan_.states;
    for (const Value& stacked : scan_.stacked_nodes()) {
      const bool is_given = std::find(arguments.begin() + static_cast<ptrdiff_t>(scan_.states), arguments.end(),
                                      stacked) != arguments.end();
      if (!is_given) trace_.sequences.push_back({in_cell(stacked), result_of(node_, result)});
      if (const Value& upstream = upstreams[result++]) {
        trace_.sequences.push_back({placeholder(stacked), upstream});
        seed(in_cell(stacked), trace_.sequences.back().inside);
      }
    }
  }

  Value node_;
  ScanNode scan_;
  Graph cell_;  // This is a copy of the body's graph, to which the backward pass is added.
  Trace trace_;
  std::vector<Value> seeded_;
  std::vector<Value> seeds_;
};

}  // namespace

std::vector<Value> scan_gradients(const Value& node, const std::vector<Value>& upstreams,
                                  const std::vector<bool>& needed) {
  return BackwardLoop(node).gradients(upstreams, needed);
}

}  // namespace plait
