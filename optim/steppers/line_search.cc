#include "plait/optim/steppers/line_search.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace plait::optim {
namespace {

constexpr int kMaxTrials = 30;
/// The sufficient-decrease condition: the loss must fall by this share of what the starting slope promises.
constexpr double kWolfeC1 = 1e-4;

/// Where the cubic through two trials has its minimum: 0 at `from` and 1 at `to`. It is not finite if there is none.
double cubic_minimum(const Trial& from, const Trial& to) {
  const double width = to.length - from.length;
  const double rise = to.loss - from.loss;
  const double linear = from.slope * width;
  const double quadratic = 3 * rise - (2 * from.slope + to.slope) * width;
  const double cubic = rise - quadratic - linear;
  return -linear / (quadratic + std::sqrt(quadratic * quadratic - 3 * cubic * linear));
}

double length_between(const Trial& best, const Trial& bound) {
  // Keeping off the ends makes the bracket shrink, however badly a cubic fits.
  constexpr double kMargin = 0.05;
  double share = kMargin;
  if (bound.finite()) {
    const double minimum = cubic_minimum(best, bound);
    share = std::isfinite(minimum) ? std::clamp(minimum, kMargin, 1 - kMargin) : 0.5;
  }
  return best.length + share * (bound.length - best.length);
}

/// Extrapolates from the slopes alone. Far beyond its two trials, a cubic would magnify the last bit of their losses.
double length_beyond(const Trial& previous, const Trial& best) {
  constexpr double kMin = 1.1;
  constexpr double kMax = 10;
  const double flattening = 1 - best.slope / previous.slope;
  const double share = flattening > 0 ? std::clamp(1 / flattening, kMin, kMax) : kMax;
  return previous.length + share * (best.length - previous.length);
}

}  // namespace

Trial search_line(const LineSearch& search, FunctionRef<Trial(double length)> probe, FunctionRef<void()> keep) {
  const Trial& start = search.start;
  Trial best = start;
  Trial previous = start;
  std::optional<Trial> bound;  // Once this is known, a good length lies between it and `best`.
  double length = search.first_length;
  for (int trials = 0; trials < kMaxTrials; ++trials) {
    const Trial trial = probe(length);
    if (trial.finite() && trial.loss < best.loss && trial.loss <= start.loss + kWolfeC1 * length * start.slope) {
      keep();
      if (std::abs(trial.slope) <= -search.wolfe_c2 * start.slope) return trial;
      if (trial.slope * (length - best.length) > 0) bound = best;
      previous = best;
      best = trial;
    } else if (!bound && trial.finite() && trial.slope < 0 && trial.loss <= best.loss + search.resolution) {
      // The line still goes down, but by less than rounding shows, so this length is too short and not too long.
      length *= 10;
      continue;
    } else {
      bound = trial;
    }
    if (bound && std::abs((bound->length - best.length) * start.slope) <= search.resolution) break;
    length = bound ? length_between(best, *bound) : length_beyond(previous, best);
  }
  return best;
}

}  // namespace plait::optim
