#include <cmath>
#include <limits>

#include "plait/optim/steppers/stochastic.h"

namespace plait::optim {
namespace {

/// A power of two whose square is still finite.
double max_squarable(DType dtype) {
  return visit_real(dtype, []<class T>(T) { return std::ldexp(1.0, std::numeric_limits<T>::max_exponent / 2 - 1); });
}

class AdamStepper : public StochasticStepper {
 public:
  AdamStepper(Objective& objective, const Adam& method, int64_t steps_per_epoch)
      : StochasticStepper(objective, method, steps_per_epoch, 2, max_squarable(objective.point().dtype())),
        beta1_(kProbability.check(Setting{"beta1"}, method.beta1)),
        beta2_(kProbability.check(Setting{"beta2"}, method.beta2)),
        epsilon_(kPositive.check(Setting{"epsilon"}, method.epsilon)),
        uncorrected_epsilon_(method.uncorrected_epsilon) {
    updates_.reserve(1);
  }

 private:
  bool update() override {
    updates_.clear();
    for (const Adjustment& adjusted : adjustments_) updates_.push_back(present_update(adjusted));
    const auto apply = [&](const UpdateFactors& factors, const GradientPiece& piece) {
      return apply_update(updates_[adjustment_of(piece)], factors, piece);
    };
    return all_pieces(apply) || undo_update();
  }

  AdamUpdate present_update(const Adjustment& adjusted) const {
    const int64_t updates = summary_.steps + adjusted.updates.value_or(-restart_step_) + 1;
    const double beta1 = adjusted.momentum.value_or(beta1_);
    const double beta2 = adjusted.beta2.value_or(beta2_);
    const double square_scale = 1 / (1 - std::pow(beta2, updates));
    return {.point = objective_.point(),
            .mean = moments_[0],
            .mean_square = moments_[1],
            .mean_correction = 1 - std::pow(beta1, updates),
            .square_scale = square_scale,
            .beta1 = beta1,
            .beta2 = beta2,
            .epsilon = adjusted.epsilon.value_or(epsilon_) * (uncorrected_epsilon_ ? std::sqrt(square_scale) : 1)};
  }

  Decrease decrease_of(int64_t i, double /*gradient*/, const UpdateFactors& factors,
                       const GradientPiece& piece) const override {
    const AdamUpdate& adam = updates_[adjustment_of(piece)];
    const double denominator = std::sqrt(adam.square_scale * adam.mean_square.at(i)) + adam.epsilon;
    return {.move = factors.rate / adam.mean_correction * adam.mean.at(i) / denominator};
  }

  void restore_moments(int64_t i, double slope, const UpdateFactors& /*factors*/,
                       const GradientPiece& piece) const override {
    const AdamUpdate& adam = updates_[adjustment_of(piece)];
    const double old_square_share = adam.mean_square.at(i) - (1 - adam.beta2) * slope * slope;
    // Where the slope has swamped the old moments, only rounding is left of them, and the weight starts afresh.
    constexpr double kMinShare = 1e-6;
    const bool is_known = old_square_share > kMinShare * adam.mean_square.at(i);
    adam.mean.set(i, is_known && adam.beta1 > 0 ? (adam.mean.at(i) - (1 - adam.beta1) * slope) / adam.beta1 : 0);
    adam.mean_square.set(i, is_known && adam.beta2 > 0 ? old_square_share / adam.beta2 : 0);
  }

  void check(const Adjustment& adjustment) const override {
    if (adjustment.dampening || adjustment.nesterov) {
      fail(Setting{"dampening"}, " and ", Setting{"nesterov"}, " belong to SGD, not to Adam");
    }
    kProbability.check(Setting{"momentum"}, adjustment.momentum.value_or(beta1_));
    kProbability.check(Setting{"beta2"}, adjustment.beta2.value_or(beta2_));
    kPositive.check(Setting{"epsilon"}, adjustment.epsilon.value_or(epsilon_));
    kNotNegative.check(Setting{"updates"}, adjustment.updates.value_or(0));
  }

  void serialize_settings(Serializer& serializer) override {
    serializer.setting("method", "Adam");
    serializer.setting("beta1", beta1_);
    serializer.setting("beta2", beta2_);
    serializer.setting("epsilon", epsilon_);
    serializer.optional_setting("uncorrected epsilon", uncorrected_epsilon_ ? "yes" : "");
  }

  double beta1_;
  double beta2_;
  double epsilon_;
  bool uncorrected_epsilon_;
  std::vector<AdamUpdate> updates_;  ///< The numbers of this step, for each of `adjustments_`.
};

}  // namespace

std::unique_ptr<StochasticStepper> make_stochastic(Objective& objective, const Adam& method, int64_t steps_per_epoch) {
  return std::make_unique<AdamStepper>(objective, method, steps_per_epoch);
}

}  // namespace plait::optim

std::unique_ptr<plait::Stepper> plait::make_stepper(Objective& objective, const Adam& method, int64_t steps_per_epoch) {
  return optim::make_stochastic(objective, method, steps_per_epoch);
}
