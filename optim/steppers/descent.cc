#include "plait/optim/steppers/descent.h"

#include <algorithm>
#include <cmath>

#include "plait/optim/range.h"
#include "plait/optim/steppers/line_search.h"

namespace plait::optim {

Descent::Descent(Objective& objective, std::string method, double tolerance, double wolfe_c2, size_t sum_count)
    : FullBatchStepper(objective, std::move(method), sum_count),
      direction_(zeros_like(point_)),
      tolerance_(kNotNegative.check(Setting{"tolerance"}, tolerance)),
      wolfe_c2_(wolfe_c2),
      best_gradient_(zeros_like(point_)) {}

bool Descent::search() {
  const double norm = std::sqrt(squared_norm_);
  if (norm <= tolerance_ || elements_are_within_tolerance()) return stop(StopReason::converged);

  if (const std::optional<Direction> learned = choose_direction(); learned && learned->slope < 0) {
    if (search_along(*learned)) return true;
    point_.copy_from(origin_);
  }
  forget();
  const Term downhill[] = {{-1, &gradient_}};
  return search_along({.terms = downhill, .slope = -squared_norm_, .first_length = 1 / std::max(norm, 1.0)}) ||
         give_up(last_);
}

bool Descent::elements_are_within_tolerance() const {
  // The norm rules out most gradients without a pass over them.
  if (squared_norm_ > element_tolerance_ * element_tolerance_ * static_cast<double>(gradient_.size())) return false;
  return visit_real(gradient_.dtype(), [&]<class T>(T) {
    return std::ranges::all_of(gradient_.span<T>(), [&](T element) { return std::abs(element) <= element_tolerance_; });
  });
}

bool Descent::search_along(const Direction& direction) {
  begin_line(direction);
  const auto probe = [&](double length) {
    move_along_line(length);
    last_ = measure(direction_);
    return Trial{.length = length, .loss = last_.loss, .slope = last_.finite() ? last_.slope : NAN};
  };
  Measurement best;
  const auto keep = [&] {
    best = last_;
    std::swap(best_gradient_, trial_gradient_);
  };
  const Trial found = search_line({.start = {.loss = summary_.loss, .slope = direction.slope},
                                   .first_length = direction.first_length,
                                   .wolfe_c2 = wolfe_c2_,
                                   .resolution = resolution()},
                                  probe, keep);
  if (found.length == 0) return false;

  move_along_line(found.length);
  const Move move{found.length, direction.slope, squared_norm_, best, best_gradient_};
  accept(best, best_gradient_);
  learn(move);
  return true;
}

void Descent::begin_line(const Direction& direction) {
  pass_.run(std::ssize(direction.terms) + 3, [&](const Block& block) {
    block.set(direction_, direction.terms);
    block.set(origin_, {{1, &point_}});
    block.set(point_, {{1, &origin_}, {direction.first_length, &direction_}});
  });
  last_length_ = direction.first_length;
}

void Descent::move_along_line(double length) {
  if (length == last_length_) return;
  pass_.run(3, [&](const Block& block) { block.set(point_, {{1, &origin_}, {length, &direction_}}); });
  last_length_ = length;
}

}  // namespace plait::optim
