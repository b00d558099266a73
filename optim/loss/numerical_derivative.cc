#include "plait/optim/loss/numerical_derivative.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <vector>

namespace plait::optim {

double numerical_derivative(FunctionRef<double(double)> function, double scale) {
  constexpr int kMaxLevels = 24;
  constexpr size_t kMaxExtrapolations = 5;
  // The factor is not a ratio of small integers, so that two differences that are only rounding do not agree by chance.
  constexpr double kShrink = std::numbers::e;

  double best = std::numeric_limits<double>::quiet_NaN();
  double best_error = std::numeric_limits<double>::infinity();
  std::vector<double> longer;  // This holds the last level's difference, then its extrapolations.
  for (int level = 0; level < kMaxLevels; ++level) {
    const double offset = scale / 10 / std::pow(kShrink, level);
    const double above = function(offset);
    const double below = function(-offset);
    std::vector<double> shorter = {(above - below) / (2 * offset)};
    if (!std::isfinite(shorter[0])) {
      longer.clear();
      continue;
    }

    const double size = std::max(std::abs(above), std::abs(below)) + scale * std::abs(shorter[0]);
    const double rounding = std::numeric_limits<double>::epsilon() * size / offset;
    for (size_t order = 0; order < std::min(longer.size(), kMaxExtrapolations); ++order) {
      const double change = shorter[order] - longer[order];
      shorter.push_back(shorter[order] + change / (std::pow(kShrink, 2 * (order + 1)) - 1));
      if (const double error = std::abs(change) + rounding; error < best_error) {
        best_error = error;
        best = shorter.back();
      }
    }
    if (best_error <= kShrink * rounding) break;  // The next level's rounding alone would be worse.
    longer = std::move(shorter);
  }
  return best;
}

}  // namespace plait::optim
