#include "plait/frontends/onnx/import/loops.h"

#include <algorithm>
#include <set>

namespace plait::onnx_files {
namespace {

/// What a node of an unrolled loop takes from the folder's budget, which lets it have half a million.
constexpr int64_t kElementsPerUnrolledNode = 32;

void check_next_states(const Values& states, const Values& next) {
  for (size_t i = 0; i < states.size(); ++i) {
    if (next[i].type() != states[i].type()) {
      fail("its state ", i + 1, " must keep its shape and type, but ", states[i].shape(), " becomes ", next[i].shape());
    }
  }
}

int batch_position(const Value& x) { return batch_axis(x.shape()).value_or(0); }

CellResult unrolled(const ImportNode& node, const Cell& cell, Values states, const Values& sequences,
                    const ScanOptions& options) {
  std::vector<Values> stacks;
  for (int64_t count = 0; count < options.length; ++count) {
    const int64_t time = options.reverse ? options.length - 1 - count : count;
    const int nodes_before = node.graph.size();
    Values inputs;
    for (const Value& x : sequences) inputs.push_back(without_axes(part_of(x, 0, time, time + 1), {0}));
    const CellResult next = cell(states, inputs);
    check_next_states(states, next.states);
    states = next.states;
    stacks.resize(next.outputs.size());
    for (size_t i = 0; i < stacks.size(); ++i) stacks[i].push_back(with_unit_axis(next.outputs[i], 0));
    node.folder.spend(kElementsPerUnrolledNode * (1 + node.graph.size() - nodes_before));
  }
  CellResult result{.states = states};
  for (Values& stack : stacks) {
    if (options.reverse) std::ranges::reverse(stack);
    result.outputs.push_back(joined(stack, 0));
  }
  return result;
}

CellResult scanned(const Cell& cell, const Values& initial, const Values& sequences, const ScanOptions& options) {
  const auto all_rows_first = [](Values values) {
    std::ranges::transform(values, values.begin(), rows_first);
    return values;
  };
  const auto like_initial = [&](Values states) {
    for (size_t i = 0; i < states.size(); ++i) states[i] = moved_axis(states[i], 0, batch_position(initial[i]));
    return states;
  };
  Values outputs;
  const Cell by_rows = [&](const Values& states, Values inputs) -> CellResult {
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = moved_axis(inputs[i], 0, batch_position(sequences[i]) - 1);
    const CellResult next = cell(like_initial(states), inputs);
    check_next_states(initial, next.states);
    outputs = next.outputs;
    return {all_rows_first(next.states), all_rows_first(next.outputs)};
  };
  CellResult result = scan(by_rows, all_rows_first(initial), all_rows_first(sequences), options);
  result.states = like_initial(result.states);
  for (size_t i = 0; i < outputs.size(); ++i) {
    result.outputs[i] = moved_axis(result.outputs[i], 0, batch_position(outputs[i]) + 1);
  }
  return result;
}

}  // namespace

CellResult run_loop(const ImportNode& node, const Cell& cell, const Values& initial, const Values& sequences,
                    const ScanOptions& options) {
  for (const Value& x : sequences) {
    if (x.rank() == 0 || x.shape()[0] != Dim(options.length))
      fail(x.shape(), " does not have ", options.length, " positions");
  }
  Values all = initial;
  all.insert(all.end(), sequences.begin(), sequences.end());
  const auto has_the_rows = [&](const Value& x) {
    return batch_axis(x.shape()) && x.shape()[batch_position(x)] == all[0].shape()[batch_position(all[0])];
  };
  return !all.empty() && std::ranges::all_of(all, has_the_rows) ? scanned(cell, initial, sequences, options)
                                                                : unrolled(node, cell, initial, sequences, options);
}

TracedBody::TracedBody(const ImportNode& node, const Results& examples) : first_id_(node.graph.size()) {
  Results logical = examples;
  for (Value& x : logical.values) {
    const std::string name = node.new_name(text("argument", arguments.size() + 1));
    arguments.push_back(node.graph.input(name, rows_first(x).shape(), x.type().kind));
    x = moved_axis(arguments.back(), 0, batch_position(x));
  }
  results = node.import_body(logical);
}

void TracedBody::bind(size_t argument, const Value& value, Replacements& replacements) const {
  replacements[arguments[argument].id()] = rows_first(value);
}

Values TracedBody::varying(const Values& wanted, const Replacements& replacements) const {
  std::map<int, Value> found;
  for (Values unvisited = wanted; !unvisited.empty();) {
    const Value value = unvisited.back();
    unvisited.pop_back();
    if (value.id() < first_id_ || !found.emplace(value.id(), value).second || replacements.contains(value.id()))
      continue;
    for (const Value& input : value.inputs()) unvisited.push_back(input);
  }
  Values list;
  std::set<int> listed;
  for (const auto& [id, value] : found) {
    const bool is_source = replacements.contains(id) || value.is(input_op()) || is_random(value);
    if (!is_source && std::ranges::none_of(value.node().inputs, [&](int input) { return listed.contains(input); }))
      continue;
    listed.insert(id);
    list.push_back(value);
  }
  return list;
}

Values TracedBody::copy(const Values& wanted, Replacements replacements) const {
  const auto replaced = [&](Values values) {
    for (Value& value : values) {
      if (const auto found = replacements.find(value.id()); found != replacements.end()) value = found->second;
    }
    return values;
  };
  for (const Value& value : varying(wanted, replacements)) {
    if (replacements.contains(value.id()) || value.is(input_op())) continue;
    Graph graph = value.graph();
    Attributes attributes = value.attributes();
    if (attributes.contains("stream")) attributes["stream"] = graph.unused_stream();
    replacements[value.id()] = graph.apply(value.op(), replaced(value.inputs()), std::move(attributes));
  }
  return replaced(wanted);
}

}  // namespace plait::onnx_files
