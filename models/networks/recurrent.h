#pragma once

#include <string>

#include "plait/graph/value.h"

namespace plait {

// These layers read `sequences` [batch, time, features], with PyTorch's formulas and order of gates. They add the
// parameters `name.weights`, `name.recurrent_weights`, `name.bias` and `name.recurrent_bias`, which are PyTorch's
// weight_ih and weight_hh transposed, bias_ih and bias_hh. All start uniform in ±1/√units.

struct RecurrentOptions {
  bool reverse = false;  ///< Whether to read from the last position to the first.
  Value initial;         ///< The hidden state to start from, zeros by default. It broadcasts to [batch, units].
  Value initial_cell;    ///< The same for the cell state, which only an LSTM has.
};

/// The hidden states of all positions, [batch, time, units]. It can be used as that Value.
struct Recurrence : Value {
  Value last;       ///< The hidden state after the position that was read last, [batch, units].
  Value last_cell;  ///< The same for an LSTM's cell state.
};

/// Long short-term memory.
Recurrence lstm(const Arg& sequences, const std::string& name, int64_t units, const RecurrentOptions& options = {});

/// Gated recurrent units.
Recurrence gru(const Arg& sequences, const std::string& name, int64_t units, const RecurrentOptions& options = {});

}  // namespace plait
