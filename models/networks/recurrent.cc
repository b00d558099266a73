#include "plait/models/networks/recurrent.h"

#include <cmath>

#include "plait/ops/ops.h"

namespace plait {
namespace {

/// The parameters of a recurrent layer. The columns of each are its gates, one after another.
struct GateWeights {
  GateWeights(const Composite& scope, const Value& x, const std::string& name, int64_t units, int64_t gates) {
    if (x.rank() != 3 || !x.shape().has_rows()) scope.fail(x, " is not [batch, time, features]");
    if (units < 1) scope.fail("a layer needs at least one unit, not ", units);
    const double bound = 1 / std::sqrt(static_cast<double>(units));
    const Dim columns = Dim(gates) * Dim(units);
    const auto declare = [&](const char* role, const Shape& shape) {
      return x.graph().parameter(name + role, shape, init::uniform(-bound, bound));
    };
    weights = declare(".weights", {x.shape()[2], columns});
    recurrent_weights = declare(".recurrent_weights", {units, columns});
    bias = declare(".bias", {columns});
    recurrent_bias = declare(".recurrent_bias", {columns});
  }

  Value weights;
  Value recurrent_weights;
  Value bias;
  Value recurrent_bias;
};

Value initial_state(const Value& given, const Value& x, int64_t units) {
  return broadcast_to(given ? given : x.graph().constant(0), {x.shape()[0], units});
}

}  // namespace

Recurrence lstm(const Arg& sequences, const std::string& name, int64_t units, const RecurrentOptions& options) {
  const Composite scope("lstm", sequences);
  const GateWeights w(scope, sequences, name, units, 4);
  const Cell cell = [&](const std::vector<Value>& states, const std::vector<Value>& inputs) -> CellResult {
    // The gates are input, forget, candidate and output.
    const std::vector<Value> gates = split(inputs[0] + matmul(states[0], w.recurrent_weights), units, 1);
    const Value memory = sigmoid(gates[1]) * states[1] + sigmoid(gates[0]) * tanh(gates[2]);
    const Value hidden = sigmoid(gates[3]) * tanh(memory);
    return {{hidden, memory}, {hidden}};
  };
  const CellResult result = scan(
      cell, {initial_state(options.initial, sequences, units), initial_state(options.initial_cell, sequences, units)},
      {matmul(sequences, w.weights) + (w.bias + w.recurrent_bias)}, {.reverse = options.reverse});
  return {result.outputs[0], result.states[0], result.states[1]};
}

Recurrence gru(const Arg& sequences, const std::string& name, int64_t units, const RecurrentOptions& options) {
  const Composite scope("gru", sequences);
  if (options.initial_cell) scope.fail("a GRU has no cell state to start from ", options.initial_cell);
  const GateWeights w(scope, sequences, name, units, 3);
  const Cell cell = [&](const std::vector<Value>& states, const std::vector<Value>& inputs) -> CellResult {
    // The gates are reset, update and candidate.
    const std::vector<Value> from_input = split(inputs[0], units, 1);
    const std::vector<Value> from_state = split(matmul(states[0], w.recurrent_weights) + w.recurrent_bias, units, 1);
    const Value candidate = tanh(from_input[2] + sigmoid(from_input[0] + from_state[0]) * from_state[2]);
    const Value hidden = candidate + sigmoid(from_input[1] + from_state[1]) * (states[0] - candidate);
    return {{hidden}, {hidden}};
  };
  const CellResult result = scan(cell, {initial_state(options.initial, sequences, units)},
                                 {matmul(sequences, w.weights) + w.bias}, {.reverse = options.reverse});
  return {result.outputs[0], result.states[0], {}};
}

}  // namespace plait
