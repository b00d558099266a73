#pragma once

#include <cmath>

#include "plait/graph/base/function_ref.h"

namespace plait::optim {

/// The loss at some step length along a line, and its derivative along that line.
struct Trial {
  double length = 0;
  double loss = 0;
  double slope = 0;

  bool finite() const { return std::isfinite(loss) && std::isfinite(slope); }
};

struct LineSearch {
  Trial start;          ///< The trial at length 0, whose slope is negative.
  double first_length;  ///< The first step length to try, which is positive.
  double wolfe_c2;      ///< The curvature condition: the share of the starting slope that may be left.
  double resolution;    ///< A change of the loss that rounding hides.
};

/// Looks for a step length that meets the strong Wolfe conditions. If it finds none, it returns the best trial
/// that lowered the loss enough, or else the start. `keep` is called after each probe that is the best so far.
Trial search_line(const LineSearch& search, FunctionRef<Trial(double length)> probe, FunctionRef<void()> keep);

}  // namespace plait::optim
