#include <cmath>

#include "plait/optim/steppers/stochastic.h"

namespace plait::optim {
namespace {

class AdamStepper : public StochasticStepper {
 public:
  AdamStepper(Objective& objective, const Adam& method, int64_t steps_per_epoch)
      : StochasticStepper(objective, method, steps_per_epoch, 2),
        beta1_(kProbability.check(Setting{"beta1"}, method.beta1)),
        beta2_(kProbability.check(Setting{"beta2"}, method.beta2)),
        epsilon_(kPositive.check(Setting{"epsilon"}, method.epsilon)) {}

 private:
  /// The update squares the gradient.
  double max_gradient(double max_real, double /*rate*/) const override { return std::sqrt(max_real); }

  bool update(double rate) override {
    const int64_t updates = summary_.steps - restart_step_ + 1;
    const AdamUpdate adam{.point = objective_.point(),
                          .mean = moments_[0],
                          .mean_square = moments_[1],
                          .rate = rate / (1 - std::pow(beta1_, updates)),
                          .square_scale = 1 / (1 - std::pow(beta2_, updates)),
                          .beta1 = beta1_,
                          .beta2 = beta2_,
                          .epsilon = epsilon_,
                          .weight_decay = weight_decay_};
    return all_pieces([&](const GradientPiece& piece) { return apply_update(adam, piece); });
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
