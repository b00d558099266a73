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
        epsilon_(kPositive.check(Setting{"epsilon"}, method.epsilon)) {}

 private:
  bool update() override {
    const AdamUpdate adam = present_update();
    const auto apply = [&](const UpdateFactors& factors, const GradientPiece& piece) {
      return apply_update(adam, factors, piece);
    };
    return all_pieces(apply) || undo_update();
  }

  AdamUpdate present_update() const {
    const int64_t updates = summary_.steps - restart_step_ + 1;
    return {.point = objective_.point(),
            .mean = moments_[0],
            .mean_square = moments_[1],
            .mean_correction = 1 - std::pow(beta1_, updates),
            .square_scale = 1 / (1 - std::pow(beta2_, updates)),
            .beta1 = beta1_,
            .beta2 = beta2_,
            .epsilon = epsilon_};
  }

  Decrease decrease_of(int64_t i, double /*gradient*/, const UpdateFactors& factors) const override {
    const AdamUpdate adam = present_update();
    const double denominator = std::sqrt(adam.square_scale * adam.mean_square.at(i)) + epsilon_;
    return {.move = factors.rate / adam.mean_correction * adam.mean.at(i) / denominator};
  }

  void restore_moments(int64_t i, double slope, double /*rate*/) const override {
    const Tensor& mean = moments_[0];
    const Tensor& mean_square = moments_[1];
    const double old_square_share = mean_square.at(i) - (1 - beta2_) * slope * slope;
    // Where the slope has swamped the old moments, only rounding is left of them, and the weight starts afresh.
    constexpr double kMinShare = 1e-6;
    const bool is_known = old_square_share > kMinShare * mean_square.at(i);
    mean.set(i, is_known && beta1_ > 0 ? (mean.at(i) - (1 - beta1_) * slope) / beta1_ : 0);
    mean_square.set(i, is_known && beta2_ > 0 ? old_square_share / beta2_ : 0);
  }

  void serialize_settings(Serializer& serializer) override {
    serializer.setting("method", "Adam");
    serializer.setting("beta1", beta1_);
    serializer.setting("beta2", beta2_);
    serializer.setting("epsilon", epsilon_);
  }

  double beta1_;
  double beta2_;
  double epsilon_;
};

}  // namespace

std::unique_ptr<StochasticStepper> make_stochastic(Objective& objective, const Adam& method, int64_t steps_per_epoch) {
  return std::make_unique<AdamStepper>(objective, method, steps_per_epoch);
}

}  // namespace plait::optim

std::unique_ptr<plait::Stepper> plait::make_stepper(Objective& objective, const Adam& method, int64_t steps_per_epoch) {
  return optim::make_stochastic(objective, method, steps_per_epoch);
}
