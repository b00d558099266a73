#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "plait/graph/model.h"

namespace plait {

struct GradientCheckOptions {
  /// The real value to differentiate, by default the graph's loss. If it is not a scalar, its elements are summed with
  /// random weights.
  Value of;
  /// Any real values: parameters, inputs or inner ones. By default, every parameter that `of` depends on.
  std::vector<Value> with_respect_to;
  int order = 1;       ///< Order 2 also checks the gradient's own gradient, and so on.
  int directions = 2;  ///< How many random directions each value is moved along.
  uint64_t seed = 1;
  /// The checked values are first moved by about this share, and zeros by this much, to get off kinks such as relu's.
  double jitter = 1e-3;
};

struct GradientCheck {
  struct Entry {
    std::string name;
    int order = 1;
    double norm = 0;  ///< The norm of the analytic gradient.
    double relative_error = 0;
  };

  /// ‖analytic − numerical‖ over the larger of their norms, for all values together, at the worst order.
  /// A right gradient gives under 1e-9, unless kinks are very many. The error is infinite if anything was not finite.
  double relative_error = 0;
  std::vector<Entry> entries;
  int64_t evaluations = 0;
};

/// Compares `grad` with extrapolated central differences along seeded directions. It works on a float64 copy of the
/// model, compiled for training, with dropout's masks held fixed.
GradientCheck check_gradient(const Model& model, const Feeds& feeds, const GradientCheckOptions& options = {});

/// Prints a line for each entry, and one for the whole.
std::ostream& operator<<(std::ostream& out, const GradientCheck& check);

}  // namespace plait
