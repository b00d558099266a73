// Scan, and a Loop whose number of rounds can be counted at import.

#include <algorithm>
#include <limits>
#include <set>

#include "plait/frontends/onnx/import/arithmetic.h"
#include "plait/frontends/onnx/import/loops.h"

namespace plait::onnx_files {
namespace {

/// Splits what a cell has computed into the next states and the outputs.
CellResult as_cell_result(const Values& values, size_t states) {
  const auto end = values.begin() + static_cast<ptrdiff_t>(states);
  return {{values.begin(), end}, {end, values.end()}};
}

/// An attribute of Scan that has an entry for each sequence, or for each stacked output.
Dims scan_setting(const ImportNode& node, const char* name, size_t count) {
  Dims list = node.get(name, Dims(count));
  if (list.size() != count) fail(name, " must have ", count, " entries");
  return list;
}

Results import_scan(const ImportNode& node) {
  const int64_t scanned = node.attributes.get<int64_t>("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(node.inputs)) fail("it cannot scan ", scanned, " of its inputs");
  const size_t states = node.inputs.size() - scanned;
  const Dims axes = scan_setting(node, "scan_input_axes", scanned);
  const Dims directions = scan_setting(node, "scan_input_directions", scanned);
  const ScanOptions options{.reverse = directions[0] != 0, .length = node.input(states).shape().fixed(axes[0])};
  const auto along_loop = [&](const Value& x, int64_t direction) {
    if ((direction != 0) == options.reverse) return x;
    return node.pick(x, 0, x.shape().fixed(0), [last = x.shape().fixed(0) - 1](int64_t i) { return last - i; });
  };

  Values initial;
  Values offered;
  for (size_t i = 0; i < states; ++i) initial.push_back(node.input(i));
  Values examples = initial;
  for (int64_t i = 0; i < scanned; ++i) {
    const Value x = node.input(states + i);
    offered.push_back(along_loop(moved_axis(x, x.shape().axis(axes[i]), 0), directions[i]));
    examples.push_back(without_axes(part_of(offered.back(), 0, 0, 1), {0}));
  }
  const TracedBody body(node, Results(examples, node.input_types));
  const Values& traced = body.results.values;
  if (traced.empty()) return {};
  if (traced.size() < states) fail("its body must give ", states, " states");

  // A sequence that only gives the length need not have rows.
  const Values needed = body.varying(traced);
  Values sequences;
  std::vector<size_t> positions;
  for (size_t i = states; i < examples.size(); ++i) {
    if (std::ranges::count(needed, body.arguments[i]) == 0) continue;
    sequences.push_back(offered[i - states]);
    positions.push_back(i);
  }
  const Cell cell = [&](const Values& carried, const Values& inputs) {
    TracedBody::Replacements replacements;
    for (size_t i = 0; i < states; ++i) body.bind(i, carried[i], replacements);
    for (size_t i = 0; i < inputs.size(); ++i) body.bind(positions[i], inputs[i], replacements);
    return as_cell_result(body.copy(traced, replacements), states);
  };
  CellResult result = run_loop(node, cell, initial, sequences, options);

  const Dims output_axes = scan_setting(node, "scan_output_axes", result.outputs.size());
  const Dims output_directions = scan_setting(node, "scan_output_directions", result.outputs.size());
  for (size_t i = 0; i < result.outputs.size(); ++i) {
    const Value stack = along_loop(result.outputs[i], output_directions[i]);
    result.states.push_back(moved_axis(stack, 0, stack.shape().axis(output_axes[i])));
  }
  return Results(result.states, body.results.types);
}

/// Turns a Loop into a scan. Its variables are the round's number, the condition, and then the values that it carries.
/// Those that hold one integer or boolean are counters, and are run at import. That gives the number of rounds, and the
/// index at which each round reads a tensor from outside, which thereby becomes a sequence.
class CountedLoop {
 public:
  explicit CountedLoop(const ImportNode& node) : node_(node), initial_(variables_of(node)), body_(node, initial_) {}

  Results build() {
    if (body_.results.values.empty()) return {};
    if (body_.results.values.size() + 1 < initial_.values.size()) fail("its body must give each value that it carries");
    sort_variables();
    find_reads();
    count_rounds();
    if (length_ > 0) run_rounds();
    // Without a round, the stacked outputs have no elements.
    last_.resize(next_.size());
    const std::vector<ElementType>& types = body_.results.types;
    return Results({last_.begin() + kFirstCarried, last_.end()}, {types.begin() + 1, types.end()});
  }

 private:
  static constexpr size_t kCondition = 1;
  static constexpr size_t kFirstCarried = 2;
  /// What a node of the counters takes from the folder's budget in each round, beside its elements.
  static constexpr int64_t kElementsPerCountedNode = 8;

  static Results variables_of(const ImportNode& node) {
    Results variables(
        {node.graph.constant(Tensor::of<int64_t>({}, {0})), node.has(1) ? node.real(1) : node.graph.constant(1)},
        {ElementType::int64, ElementType::boolean});
    for (size_t i = kFirstCarried; i < node.inputs.size(); ++i) {
      variables.values.push_back(node.input(i));
      variables.types.push_back(node.type(i));
    }
    return variables;
  }

  void sort_variables() {
    next_ = body_.results.values;
    next_.insert(next_.begin(), combine(Operation::add, body_.arguments[0], 1));
    last_ = initial_.values;
    TracedBody::Replacements unchanged;
    for (size_t i = 0; i < initial_.values.size(); ++i) {
      const Value& first = initial_.values[i];
      const bool is_single = !first.shape().batched() && first.shape().count() == 1;
      if (i <= kCondition || (is_single && (is_integer(first) || initial_.types[i] == ElementType::boolean))) {
        if (!is_single) fail("its condition must be one boolean");
        counters_.push_back(i);
        counter_ids_.insert(body_.arguments[i].id());
        next_[i] = reshaped(next_[i], first.shape());
      } else if (next_[i].shape() == first.shape() && rows_first(next_[i]) == body_.arguments[i]) {
        body_.bind(i, first, unchanged);
      } else {
        states_.push_back(i);
      }
    }
    next_ = body_.copy(next_, unchanged);
  }

  /// Whether all that varies in a value comes from the counters.
  bool follows_counters(const Value& value) const {
    const Values parts = body_.varying({value});
    node_.folder.spend(std::ssize(parts));
    return std::ranges::none_of(parts, [&](const Value& part) {
      return is_random(part) || (part.is(input_op()) && !counter_ids_.contains(part.id()));
    });
  }

  /// The next states, and then the outputs that are stacked.
  Values cell_values() const {
    Values values;
    for (const size_t i : states_) values.push_back(next_[i]);
    values.insert(values.end(), next_.begin() + std::ssize(initial_.values), next_.end());
    return values;
  }

  void find_reads() {
    const Values parts = body_.varying(cell_values());
    for (const Value& part : parts) {
      if (part.op().name() != "gather" || std::ranges::binary_search(parts, part.input(0).id(), {}, &Value::id))
        continue;
      const Value index = part.input(1);
      if (!index.shape().batched() && index.shape().count() == 1 && follows_counters(index)) reads_.push_back(part);
    }
  }

  /// Copies what computes `wanted` from the counters into a graph of its own.
  Values copy_counting(Graph& graph, const Values& wanted) const {
    if (!std::ranges::all_of(wanted, [&](const Value& value) { return follows_counters(value); })) {
      fail("its condition and counters must not depend on the values that it computes");
    }
    const Values parts = body_.varying(wanted);
    Values operands = wanted;
    for (const Value& part : parts) std::ranges::copy(part.inputs(), std::back_inserter(operands));
    std::vector<std::pair<Value, Value>> known;
    for (const Value& operand : operands) {
      if (std::ranges::binary_search(parts, operand.id(), {}, &Value::id)) continue;
      known.emplace_back(operand, graph.constant(node_.folder.tensor(operand)));
    }
    return copy_into(graph, wanted, known);
  }

  void count_rounds() {
    Graph graph;
    Values wanted;
    Feeds feeds;
    for (const size_t i : counters_) {
      wanted.push_back(next_[i]);
      feeds.emplace_back(copy_into(graph, {body_.arguments[i]})[0], node_.folder.tensor(initial_.values[i]));
    }
    for (const Value& read : reads_) wanted.push_back(read.input(1));
    const Values results = copy_counting(graph, wanted);
    double cost = 0;
    for (const Value& part : ancestors(results)) {
      cost += static_cast<double>(kElementsPerCountedNode + part.shape().count()) +
              (is_leaf(part) ? 0 : part.op().flops(part, 1));
    }

    const Model model(graph, {.execution = {.threads = 1, .plain = true}});
    const double limit = node_.has(0) ? node_.known_number(0) : std::numeric_limits<double>::infinity();
    history_.resize(wanted.size());
    for (; static_cast<double>(length_) < limit && (!node_.has(1) || feeds[kCondition].tensor.item() != 0); ++length_) {
      node_.folder.spend(static_cast<int64_t>(std::min(cost, 0x1p62)));
      const std::vector<Tensor> values = model.eval(results, feeds);
      for (size_t i = 0; i < values.size(); ++i) {
        history_[i].push_back(integers_in(i < feeds.size() ? feeds[i].tensor : values[i])[0]);
        if (i < feeds.size()) feeds[i].tensor = values[i];
      }
    }
    for (size_t i = 0; i < counters_.size(); ++i) last_[counters_[i]] = node_.graph.constant(feeds[i].tensor);
  }

  /// What a read gives in each round, with time first.
  Value sequence_of(const Value& read, const Dims& indices) const {
    const Value table = read.input(0);
    const int axis = table.shape().axis(read.attributes().get<int64_t>("axis"));
    const bool in_order = table.shape()[axis] == Dim(length_) && indices == sequence(length_);
    return moved_axis(in_order ? table : node_.pick(table, axis, length_, [&](int64_t i) { return indices[i]; }), axis,
                      0);
  }

  void run_rounds() {
    Values replaced = reads_;
    Values sequences;
    TracedBody::Replacements of_reads;
    for (size_t i = 0; i < reads_.size(); ++i) {
      sequences.push_back(sequence_of(reads_[i], history_[counters_.size() + i]));
      of_reads[reads_[i].id()] = reads_[i];
    }
    const Values wanted = cell_values();
    const Values needed = body_.varying(wanted, of_reads);
    for (size_t i = 0; i < counters_.size(); ++i) {
      const Value& counter = body_.arguments[counters_[i]];
      if (!std::ranges::binary_search(needed, counter.id(), {}, &Value::id)) continue;
      const Value values = node_.constant(Tensor::of({-1}, history_[i]));
      replaced.push_back(counter);
      sequences.push_back(is_integer(counter) ? values : as_real(values));
    }

    const Cell cell = [&](const Values& states, const Values& inputs) {
      TracedBody::Replacements replacements;
      for (size_t i = 0; i < states.size(); ++i) body_.bind(states_[i], states[i], replacements);
      for (size_t i = 0; i < inputs.size(); ++i)
        replacements[replaced[i].id()] = reshaped(inputs[i], replaced[i].shape());
      return as_cell_result(body_.copy(wanted, replacements), states.size());
    };
    Values initial;
    for (const size_t i : states_) initial.push_back(initial_.values[i]);
    const CellResult result = run_loop(node_, cell, initial, sequences, {.length = length_});
    for (size_t i = 0; i < states_.size(); ++i) last_[states_[i]] = result.states[i];
    last_.insert(last_.end(), result.outputs.begin(), result.outputs.end());
  }

  const ImportNode& node_;
  Results initial_;
  TracedBody body_;
  Values next_;  // It holds the variables after a round, and then that round's outputs.
  Values last_;  // It holds the variables after the last round, and then the stacked outputs.
  std::vector<size_t> counters_;
  std::set<int> counter_ids_;
  std::vector<size_t> states_;
  Values reads_;
  std::vector<Dims> history_;  // It has each counter, and then each read's index, in every round.
  int64_t length_ = 0;
};

}  // namespace

ImportRules loop_rules() {
  return {
      {"Loop", {{"body"}, [](const ImportNode& node) { return CountedLoop(node).build(); }}},
      {"Scan",
       {{"body", "num_scan_inputs", "scan_input_axes", "scan_input_directions", "scan_output_axes",
         "scan_output_directions"},
        import_scan}},
  };
}

}  // namespace plait::onnx_files
