#include <limits>

#include "plait/optim/steppers/stochastic.h"

namespace plait::optim {
namespace {

double max_finite(DType dtype) {
  return visit_real(dtype, []<class T>(T) { return double{std::numeric_limits<T>::max()}; });
}

class SgdStepper : public StochasticStepper {
 public:
  SgdStepper(Objective& objective, const Sgd& method, int64_t steps_per_epoch)
      : StochasticStepper(objective, method, steps_per_epoch, method.momentum.is_always_zero() ? 0 : 1,
                          max_finite(objective.point().dtype())),
        momentum_(method.momentum),
        nesterov_(method.nesterov),
        rate_outside_(method.rate_outside) {}

 private:
  bool update() override {
    present_momentum_ = momentum_.at(summary_.steps);
    const auto apply = [&](const UpdateFactors& factors, const GradientPiece& piece) {
      return apply_update(update_for(factors, piece), factors, piece);
    };
    return all_pieces(apply) || undo_update();
  }

  SgdUpdate update_for(const UpdateFactors& factors, const GradientPiece& piece) const {
    const Adjustment& adjusted = adjustments_[adjustment_of(piece)];
    const double momentum = adjusted.momentum.value_or(present_momentum_);
    const bool nesterov = adjusted.nesterov.value_or(nesterov_);
    return {.point = objective_.point(),
            .velocity = moments_.empty() ? nullptr : moments_.data(),
            .momentum = momentum,
            .slope_in_velocity = (rate_outside_ ? 1 : factors.rate) * (1 - adjusted.dampening.value_or(0)),
            .velocity_in_move = (rate_outside_ ? factors.rate : 1) * (nesterov ? momentum : 1),
            .slope_in_move = nesterov ? factors.rate : 0};
  }

  Decrease decrease_of(int64_t i, double gradient, const UpdateFactors& factors,
                       const GradientPiece& piece) const override {
    if (moments_.empty()) return {.move = factors.rate * gradient, .share = factors.rate * factors.weight_decay};
    const SgdUpdate sgd = update_for(factors, piece);
    return {.move = sgd.velocity_in_move * moments_[0].at(i) + sgd.slope_in_move * gradient,
            .share = sgd.slope_in_move * factors.weight_decay};
  }

  void restore_moments(int64_t i, double slope, const UpdateFactors& factors,
                       const GradientPiece& piece) const override {
    if (moments_.empty()) return;
    const Tensor& velocity = moments_[0];
    const SgdUpdate sgd = update_for(factors, piece);
    // In a step without momentum the old velocity is lost, but the repeated step does not read it.
    velocity.set(i, sgd.momentum > 0 ? (velocity.at(i) - sgd.slope_in_velocity * slope) / sgd.momentum : 0);
  }

  void check(const Adjustment& adjustment) const override {
    if (adjustment.beta2 || adjustment.epsilon || adjustment.updates) {
      fail(Setting{"beta2"}, ", ", Setting{"epsilon"}, " and ", Setting{"updates"}, " belong to Adam, not to SGD");
    }
    const double momentum = kNotNegative.check(Setting{"momentum"}, adjustment.momentum.value_or(0));
    const double dampening = kFinite.check(Setting{"dampening"}, adjustment.dampening.value_or(0));
    if (moments_.empty() && (momentum != 0 || dampening != 0)) {
      fail("this stepper keeps no velocity: make it with a ", Setting{"momentum"}, " above 0");
    }
  }

  void serialize_settings(Serializer& serializer) override {
    serializer.setting("method", "SGD");
    serializer.setting("momentum", to_string(momentum_));
    serializer.optional_setting("Nesterov", nesterov_ ? "yes" : "");
    serializer.optional_setting("rate outside", rate_outside_ ? "yes" : "");

    // In release 0.1, `Sgd{}` meant a decay of 1e-4. The same call goes on with that decay when it resumes such a run.
    // Checkpoints of all other runs carry a mark, so that for them a decay of 0 is refused like any other change.
    const std::string mark = "weight decay origin";
    if (!serializer.restoring()) {
      if (!inherits_decay_) serializer.setting(mark, "caller");
    } else if (weight_decay_ == 0 && !serializer.has(mark) && serializer.saved("weight decay") == "0.0001") {
      weight_decay_ = 1e-4;
      inherits_decay_ = true;
    }
  }

  Momentum momentum_;
  double present_momentum_ = 0;
  bool nesterov_;
  bool rate_outside_;
  bool inherits_decay_ = false;
};

}  // namespace

std::unique_ptr<StochasticStepper> make_stochastic(Objective& objective, const Sgd& method, int64_t steps_per_epoch) {
  return std::make_unique<SgdStepper>(objective, method, steps_per_epoch);
}

}  // namespace plait::optim

std::unique_ptr<plait::Stepper> plait::make_stepper(Objective& objective, const Sgd& method, int64_t steps_per_epoch) {
  return optim::make_stochastic(objective, method, steps_per_epoch);
}
