#include "plait/optim/line_search.h"

#include <algorithm>
#include <optional>

namespace plait::optim {
namespace {

constexpr int kMaxTrials = 30;
constexpr double kEnoughDecrease = 1e-4;

/// Where the cubic through two trials has its minimum: 0 at `from` and 1 at `to`. Not finite if it has none.
double cubic_minimum(const Trial& from, const Trial& to) {
  const double width = to.step - from.step;
  const double rise = to.loss - from.loss;
  const double linear = from.slope * width;
  const double quadratic = 3 * rise - (2 * from.slope + to.slope) * width;
  const double cubic = rise - quadratic - linear;
  return -linear / (quadratic + std::sqrt(quadratic * quadratic - 3 * cubic * linear));
}

double step_between(const Trial& best, const Trial& bound) {
  // Keeping off the ends makes the bracket shrink, however badly a cubic fits.
  constexpr double kMargin = 0.05;
  double share = kMargin;
  if (bound.finite()) {
    const double minimum = cubic_minimum(best, bound);
    share = std::isfinite(minimum) ? std::clamp(minimum, kMargin, 1 - kMargin) : 0.5;
  }
  return best.step + share * (bound.step - best.step);
}

/// Goes by the slopes alone. Far beyond its two trials, a cubic would magnify the last bit of their losses.
double step_beyond(const Trial& previous, const Trial& best) {
  constexpr double kMin = 1.1;
  constexpr double kMax = 10;
  const double flattening = 1 - best.slope / previous.slope;
  const double share = flattening > 0 ? std::clamp(1 / flattening, kMin, kMax) : kMax;
  return previous.step + share * (best.step - previous.step);
}

}  // namespace

Trial search_line(const LineSearch& search, FunctionRef<Trial(double step)> probe, FunctionRef<void()> keep) {
  const Trial& start = search.start;
  Trial best = start;
  Trial previous = start;
  std::optional<Trial> bound;  // Once it is known, a good step lies between it and `best`.
  double step = search.first_step;
  for (int trials = 0; trials < kMaxTrials; ++trials) {
    const Trial trial = probe(step);
    if (trial.finite() && trial.loss < best.loss && trial.loss <= start.loss + kEnoughDecrease * step * start.slope) {
      keep();
      if (std::abs(trial.slope) <= -search.flatness * start.slope) return trial;
      if (trial.slope * (step - best.step) > 0) bound = best;
      previous = best;
      best = trial;
    } else if (!bound && trial.finite() && trial.slope < 0 && trial.loss <= best.loss + search.resolution) {
      // Still downhill, by less than rounding shows: the step is too short, not too long.
      step *= 10;
      continue;
    } else {
      bound = trial;
    }
    if (bound && std::abs((bound->step - best.step) * start.slope) <= search.resolution) break;
    step = bound ? step_between(best, *bound) : step_beyond(previous, best);
  }
  return best;
}

}  // namespace plait::optim
