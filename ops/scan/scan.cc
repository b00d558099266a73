#include "plait/ops/scan/scan.h"

#include <algorithm>
#include <set>

#include "plait/graph/builtins/builtins.h"
#include "plait/graph/ir/graph_data.h"
#include "plait/ops/scan/loop_builder.h"
#include "plait/ops/scan/scan_op.h"

namespace plait {
namespace {

/// Checks the arguments of `scan`, and makes a node for the cell to see in place of each.
Trace start_trace(const std::vector<Value>& initial, const std::vector<Value>& sequences, const ScanOptions& options,
                  const Arg& first) {
  const Composite call("scan", first);
  Trace trace{.length = options.length, .reverse = options.reverse};
  for (size_t i = 0; i < initial.size() + sequences.size(); ++i) {
    const bool is_state = i < initial.size();
    const Value& value = is_state ? initial[i] : sequences[i - initial.size()];
    if (!value || value.graph() != first.graph()) call.fail(value, " is not in the graph of ", first);
    Shape shape = value.shape();
    if (!shape.has_rows()) call.fail(value, " must have the batch as its first axis; broadcast_to can add that");
    if (shape[0] != first.shape()[0]) call.fail(first, " and ", value, " must have the same first axis");
    if (!is_state) {
      if (shape.rank() < 2) call.fail("the sequence ", value, " has no time axis");
      if (trace.length == 0) trace.length = shape.fixed(1);
      if (trace.length != shape.fixed(1))
        call.fail("the sequence ", value, " does not have ", trace.length, " positions");
      shape.erase(shape.begin() + 1);
    }
    const Attributes attributes{{"shape", shape}, {"integer", int64_t{value.type().kind == Kind::integer}}};
    (is_state ? trace.states : trace.sequences)
        .push_back({first.graph().apply(cell_argument_op(), {}, attributes), value});
  }
  if (trace.length < 1 || trace.length > ScanNode::kMaxLength) {
    call.fail("the length must be from 1 to ", ScanNode::kMaxLength, ", not ", trace.length);
  }
  trace.inner_rows = trace.outer_rows = first.shape()[0].factor;
  return trace;
}

void check_cell_result(const Composite& call, const Trace& trace, const Value& first) {
  if (trace.next_states.size() != trace.states.size()) {
    call.fail("the cell got ", trace.states.size(), " states, and returned ", trace.next_states.size());
  }
  for (const std::vector<Value>* values : {&trace.next_states, &trace.outputs}) {
    for (const Value& value : *values) {
      if (!value || value.graph() != first.graph())
        call.fail("the cell returned ", value, ", which is not in the graph");
      if (!value.shape().has_rows() || value.shape()[0] != first.shape()[0]) {
        call.fail("the cell returned ", value, ", whose first axis is not that of ", first);
      }
    }
  }
  for (size_t i = 0; i < trace.states.size(); ++i) {
    if (trace.next_states[i].type() != trace.states[i].outside.type()) {
      call.fail("the cell turns the state ", trace.states[i].outside, " into ", trace.next_states[i]);
    }
  }
}

/// Links the values that the cell reads and that are the same at all positions. Noise that the cell itself has made,
/// after the node `start`, is drawn anew at each position.
void capture_invariants(const Composite& call, Trace& trace, uint64_t start) {
  std::vector<Value> roots = trace.next_states;
  roots.insert(roots.end(), trace.outputs.begin(), trace.outputs.end());
  std::set<int> varying;
  for (const std::vector<Trace::Link>* links : {&trace.states, &trace.sequences}) {
    for (const Trace::Link& link : *links) varying.insert(link.inside.node().id);
  }
  const auto varies = [&](const Value& node) { return varying.contains(node.node().id); };
  for (const Value& node : ancestors(roots)) {
    const std::vector<Value> inputs = node.inputs();
    const bool is_new_noise = GraphData::entry_of(node).serial > start && is_random(node);
    if (!is_new_noise && std::ranges::none_of(inputs, varies)) continue;
    if (is_new_noise && !node.shape().batched()) {
      call.fail("the cell's ", node, " has no rows, so it cannot be drawn at each position; draw it before the loop");
    }
    if (batch_rule_of(node) != BatchRule::row_wise) {
      call.fail("the cell must treat the rows of the batch independently, which its ", node, " does not");
    }
    varying.insert(node.node().id);
    roots.insert(roots.end(), inputs.begin(), inputs.end());
  }
  for (const Value& node : roots) {
    if (!varies(node)) trace.captures.push_back({node, node});
  }
}

}  // namespace

CellResult scan(const Cell& cell, const std::vector<Value>& initial, const std::vector<Value>& sequences,
                const ScanOptions& options, Site site) {
  if (initial.empty() && sequences.empty()) fail(message_prefix(site), "scan: it needs a state or a sequence");
  const Arg first(initial.empty() ? sequences.front() : initial.front(), site);
  Trace trace = start_trace(initial, sequences, options, first);
  std::vector<Value> states;
  std::vector<Value> inputs;
  for (const Trace::Link& link : trace.states) states.push_back(link.inside);
  for (const Trace::Link& link : trace.sequences) inputs.push_back(link.inside);
  const uint64_t start = GraphData::entry_of(inputs.empty() ? states.back() : inputs.back()).serial;
  const size_t updates = first.graph().updates().size();
  // No Composite is held here, so that a mistake in the cell names the cell's own line.
  CellResult traced = cell(states, inputs);
  trace.next_states = std::move(traced.states);
  trace.outputs = std::move(traced.outputs);

  const Composite call("scan", first);
  if (first.graph().updates().size() != updates) {
    call.fail("a cell cannot update a state of the model, as a batch norm does; use a layer norm");
  }
  check_cell_result(call, trace, first);
  capture_invariants(call, trace, start);
  return build_loop(first.graph(), trace);
}

}  // namespace plait
