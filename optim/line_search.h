#pragma once

#include <cmath>

#include "plait/graph/base/function_ref.h"

namespace plait::optim {

/// The loss at some step along a line, and its derivative along that line.
struct Trial {
  double step = 0;
  double loss = 0;
  double slope = 0;

  bool finite() const { return std::isfinite(loss) && std::isfinite(slope); }
};

struct LineSearch {
  Trial start;        ///< At step 0, with a negative slope.
  double first_step;  ///< Positive.
  double flatness;    ///< The share of the starting slope that may be left.
  double resolution;  ///< A change of the loss that rounding hides.
};

/// Looks for a step that meets the strong Wolfe conditions. If there is none to be found, it returns the best trial
/// that lowered the loss enough, or else the start. `keep` is called after each probe that is the best so far.
Trial search_line(const LineSearch& search, FunctionRef<Trial(double step)> probe, FunctionRef<void()> keep);

}  // namespace plait::optim
