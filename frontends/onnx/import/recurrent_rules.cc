// LSTM, GRU and RNN.

#include <sstream>

#include "plait/frontends/onnx/import/arithmetic.h"
#include "plait/frontends/onnx/import/loops.h"

namespace plait::onnx_files {
namespace {

/// The positions of the inputs, which the three operators share.
enum RecurrentInput : uint8_t { kSequence, kWeights, kRecurrence, kBias, kLengths, kFirstState, kPeepholes = 7 };

using GateActivation = std::function<Value(const Value&)>;

/// The weights and activations of one direction. The matrices have a column for each unit of each gate.
struct Direction {
  /// The gates' columns of a matrix or a vector, from `first` on.
  Value gates(const Value& all, int64_t first, int64_t count = 1) const {
    return part_of(all, all.rank() - 1, first * units, (first + count) * units);
  }
  /// Applies an activation to a gate, within the limit that the node may set.
  Value activate(size_t index, const Value& gate) const {
    return activations[index](limit ? clip(gate, -*limit, *limit) : gate);
  }

  int64_t units;
  Value recurrence;
  Value recurrent_bias;  ///< It is null unless the cell must add it.
  Value peepholes;
  std::vector<GateActivation> activations;
  std::optional<double> limit;
};

struct RecurrentKind {
  int64_t gates;
  size_t states;
  std::string activations;
  /// Gives the next states from the last ones and from the input's share of the gates.
  Values (*cell)(const Direction& own, const Values& states, const Value& input);
};

Values rnn_cell(const Direction& own, const Values& states, const Value& input) {
  return {own.activate(0, input + matmul(states[0], own.recurrence))};
}

/// The gates are in the order update, reset, candidate.
Values gru_cell(const Direction& own, const Values& states, const Value& input) {
  const Value& h = states[0];
  const bool resets_product = static_cast<bool>(own.recurrent_bias);
  const Value product =
      resets_product ? matmul(h, own.recurrence) + own.recurrent_bias : matmul(h, own.gates(own.recurrence, 0, 2));
  const Value update = own.activate(0, own.gates(input, 0) + own.gates(product, 0));
  const Value reset = own.activate(0, own.gates(input, 1) + own.gates(product, 1));
  const Value past = resets_product ? reset * own.gates(product, 2) : matmul(reset * h, own.gates(own.recurrence, 2));
  const Value candidate = own.activate(1, own.gates(input, 2) + past);
  return {(1 - update) * candidate + update * h};
}

/// The gates are in the order input, output, forget, candidate, and so are the peepholes of the first three.
Values lstm_cell(const Direction& own, const Values& states, const Value& input) {
  const Value all = input + matmul(states[0], own.recurrence);
  const auto gate = [&](int64_t index, const Value& memory) {
    const Value sum = own.gates(all, index);
    return own.activate(0, own.peepholes ? sum + own.gates(own.peepholes, index) * memory : sum);
  };
  const Value kept = gate(2, states[1]) * states[1];
  const Value admitted = gate(0, states[1]);
  const Value memory = kept + admitted * own.activate(1, own.gates(all, 3));
  const Value shown = gate(1, memory);
  return {shown * own.activations[2](memory), memory};
}

/// The activations of all directions. Those that have parameters take them from two lists, in turn.
std::vector<GateActivation> gate_activations(const ImportNode& node, const std::string& defaults) {
  std::vector<GateActivation> activations;
  std::istringstream names(node.get("activations", defaults));
  int64_t taken = 0;
  const auto parameter = [&](const char* list, double otherwise) {
    const Tensor values = node.get(list, Tensor({0}));
    return taken < values.size() ? values.at(taken) : otherwise;
  };
  for (std::string name; names >> name;) {
    if (name == "Sigmoid") {
      activations.emplace_back([](const Value& x) { return sigmoid(x); });
    } else if (name == "Tanh") {
      activations.emplace_back([](const Value& x) { return tanh(x); });
    } else if (name == "Relu") {
      activations.emplace_back([](const Value& x) { return relu(x); });
    } else if (name == "HardSigmoid") {
      const double slope = parameter("activation_alpha", 0.2);
      const double offset = parameter("activation_beta", 0.5);
      activations.emplace_back([=](const Value& x) { return clip(slope * x + offset, 0, 1); });
      ++taken;
    } else {
      fail("the activation ", name, " is not supported");
    }
  }
  return activations;
}

class RecurrentLayer {
 public:
  RecurrentLayer(const ImportNode& node, const RecurrentKind& kind)
      : node_(node),
        kind_(kind),
        directions_(node.word("direction", "forward") == "bidirectional" ? 2 : 1),
        units_(node.input(kRecurrence).shape().fixed(-1)),
        activations_(gate_activations(node, directions_ == 1 ? kind.activations : kind.activations + kind.activations)),
        x_(in_layout(node.real(kSequence))) {
    if (node.integer("hidden_size", units_) != units_) fail("its hidden_size does not fit its weights");
    if (std::ssize(activations_) < directions_ * activation_count()) fail("it lists too few activations");
  }

  Results build() const {
    std::vector<Values> parts(1 + kind_.states);
    for (int64_t direction = 0; direction < directions_; ++direction) {
      const CellResult result = run(direction);
      parts[0].push_back(with_unit_axis(result.outputs[0], 1));
      for (size_t i = 0; i < kind_.states; ++i) parts[1 + i].push_back(with_unit_axis(result.states[i], 0));
    }
    Values outputs;
    for (const Values& part : parts) {
      // The directions come just before the batch, and that before the units.
      const Value both = joined(part, -3);
      outputs.push_back(node_.attributes.flag("layout") ? moved_axis(both, both.rank() - 2, 0) : both);
    }
    return Results(outputs);
  }

 private:
  int64_t activation_count() const { return std::ranges::count(kind_.activations, ' '); }

  /// A sequence or a state with the batch as its second axis, as the default layout has it.
  Value in_layout(const Value& x) const {
    if (x.rank() != 3) fail("its sequence and its states need 3 axes, not ", x.shape());
    return node_.attributes.flag("layout") ? moved_axis(x, 0, 1) : x;
  }

  /// One direction's part of an input, which must have this shape.
  Value part_for(int64_t direction, const Value& all, Shape shape) const {
    shape.insert(shape.begin(), directions_);
    if (all.shape() != shape) fail("it needs an input of ", shape, ", not ", all.shape());
    return without_axes(part_of(all, 0, direction, direction + 1), {0});
  }

  Values initial_states(int64_t direction) const {
    const Shape shape{x_.shape()[1], units_};
    Values states;
    for (size_t index = kFirstState; index < kFirstState + kind_.states; ++index) {
      Value state = node_.graph.constant(0);
      if (node_.has(index)) {
        const Value all = in_layout(node_.real(index));
        // A file with a batch of one row may hold that row's state as a constant.
        const bool is_shared = node_.fixed_batch == 1 && all.shape()[1] == Dim(1);
        state = part_for(direction, all, {is_shared ? Dim(1) : shape[0], units_});
      }
      states.push_back(expanded(state, shape));
    }
    return states;
  }

  /// [time, batch, 1], which is 1 up to the length of each row.
  Value within_lengths() const {
    const Value lengths = node_.input(kLengths);
    if (lengths.shape() != Shape{x_.shape()[1]}) fail("it needs a length for each row, not ", lengths.shape());
    const Values operands{column(node_.positions(x_.shape().fixed(0)), 2), column(as_real(lengths), 1)};
    return elementwise(operands, [](const Values& v) { return v[0] < v[1]; });
  }

  CellResult run(int64_t direction) const {
    const int64_t width = element_count({kind_.gates, units_});
    const auto matrix = [&](size_t index, Dim inputs) {
      return permuted(part_for(direction, node_.real(index), {width, inputs}), {1, 0});
    };
    const auto first_activation = activations_.begin() + direction * activation_count();
    Direction own{.units = units_,
                  .recurrence = matrix(kRecurrence, units_),
                  .activations = {first_activation, first_activation + activation_count()}};
    if (node_.attributes.contains("clip")) own.limit = node_.number("clip", 0);
    if (node_.has(kPeepholes)) own.peepholes = part_for(direction, node_.real(kPeepholes), {3 * units_});

    Values sequences{dense_product(x_, matrix(kWeights, x_.shape()[2]))};
    const bool cell_adds_bias = node_.attributes.flag("linear_before_reset");
    if (cell_adds_bias) own.recurrent_bias = node_.graph.constant(0);
    if (node_.has(kBias)) {
      const Value both = part_for(direction, node_.real(kBias), {2 * width});
      const Value of_input = slice(both, 0, 0, width);
      const Value of_state = slice(both, 0, width);
      if (cell_adds_bias) own.recurrent_bias = of_state;
      sequences[0] = combine(Operation::add, sequences[0], cell_adds_bias ? of_input : of_input + of_state);
    }
    if (node_.has(kLengths)) sequences.push_back(within_lengths());

    const Cell cell = [&](const Values& states, const Values& inputs) -> CellResult {
      Values next = kind_.cell(own, states, inputs[0]);
      if (inputs.size() == 1) return {next, {next[0]}};
      const Value output = where(inputs[1], next[0], 0);
      for (size_t i = 0; i < next.size(); ++i) next[i] = where(inputs[1], next[i], states[i]);
      return {next, {output}};
    };
    const bool reverse = direction == 1 || node_.word("direction", "forward") == "reverse";
    return run_loop(node_, cell, initial_states(direction), sequences,
                    {.reverse = reverse, .length = x_.shape().fixed(0)});
  }

  const ImportNode& node_;
  const RecurrentKind& kind_;
  int64_t directions_;
  int64_t units_;
  std::vector<GateActivation> activations_;
  Value x_;
};

ImportRule recurrent_rule(const RecurrentKind& kind, std::vector<std::string> attributes = {}) {
  attributes.insert(attributes.end(), {"activation_alpha", "activation_beta", "activations", "clip",
                                       "direction=forward|reverse|bidirectional", "hidden_size", "layout=0|1"});
  return {attributes, [kind](const ImportNode& node) { return RecurrentLayer(node, kind).build(); }, kLengths};
}

}  // namespace

ImportRules recurrent_rules() {
  return {
      {"GRU", recurrent_rule({3, 1, "Sigmoid Tanh ", gru_cell}, {"linear_before_reset"})},
      {"LSTM", recurrent_rule({4, 2, "Sigmoid Tanh Tanh ", lstm_cell}, {"input_forget=0"})},
      {"RNN", recurrent_rule({1, 1, "Tanh ", rnn_cell})},
  };
}

}  // namespace plait::onnx_files
