#include "plait/optim/descent.h"

#include <algorithm>

#include "plait/optim/line_search.h"
#include "plait/optim/require.h"

namespace plait::optim {

Descent::Descent(Objective& objective, std::string method, double tolerance, double flatness, size_t sum_count)
    : FullBatchStepper(objective, std::move(method), sum_count),
      direction_(zeros_like(point_)),
      tolerance_(require_at_least("the tolerance", tolerance, 0)),
      flatness_(flatness),
      best_gradient_(zeros_like(point_)) {}

bool Descent::step() {
  if (!started_ && !start()) return false;
  const double norm = std::sqrt(squared_norm_);
  if (norm <= tolerance_) return stop(StopReason::converged);

  if (const std::optional<Aim> learned = aim(); learned && learned->slope < 0) {
    if (advance(*learned)) return true;
    point_.copy_from(origin_);
  }
  forget();
  const Term downhill[] = {{-1, &gradient_}};
  return advance({.terms = downhill, .slope = -squared_norm_, .first_step = 1 / std::max(norm, 1.0)}) || give_up(last_);
}

bool Descent::advance(const Aim& aim) {
  set_out(aim);
  const auto probe = [&](double step) {
    go_to(step);
    last_ = measure(direction_);
    return Trial{.step = step, .loss = last_.loss, .slope = last_.finite() ? last_.slope : NAN};
  };
  Measurement best;
  const auto keep = [&] {
    best = last_;
    std::swap(best_gradient_, trial_gradient_);
  };
  const Trial found = search_line({.start = {.loss = summary_.loss, .slope = aim.slope},
                                   .first_step = aim.first_step,
                                   .flatness = flatness_,
                                   .resolution = resolution()},
                                  probe, keep);
  if (found.step == 0) return false;

  go_to(found.step);
  const Move move{found.step, aim.slope, squared_norm_, best, best_gradient_};
  accept(best, best_gradient_);
  learn(move);
  return true;
}

void Descent::set_out(const Aim& aim) {
  pass_.run(std::ssize(aim.terms) + 3, [&](const Stretch& stretch) {
    stretch.set(direction_, aim.terms);
    stretch.set(origin_, {{1, &point_}});
    stretch.set(point_, {{1, &origin_}, {aim.first_step, &direction_}});
  });
  last_step_ = aim.first_step;
}

void Descent::go_to(double step) {
  if (step == last_step_) return;
  pass_.run(3, [&](const Stretch& stretch) { stretch.set(point_, {{1, &origin_}, {step, &direction_}}); });
  last_step_ = step;
}

}  // namespace plait::optim
