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
        momentum_(method.momentum) {}

 private:
  bool update() override {
    const SgdUpdate sgd{.point = objective_.point(),
                        .velocity = moments_.empty() ? nullptr : moments_.data(),
                        .momentum = momentum_.at(summary_.steps)};
    const auto apply = [&](const UpdateFactors& factors, const GradientPiece& piece) {
      return apply_update(sgd, factors, piece);
    };
    return all_pieces(apply) || undo_update();
  }

  Decrease decrease_of(int64_t i, double gradient, const UpdateFactors& factors) const override {
    if (moments_.empty()) return {.move = factors.rate * gradient, .share = factors.rate * factors.weight_decay};
    return {.move = moments_[0].at(i)};
  }

  void restore_moments(int64_t i, double slope, double rate) const override {
    if (moments_.empty()) return;
    const Tensor& velocity = moments_[0];
    const double momentum = momentum_.at(summary_.steps);
    // In a step without momentum the old velocity is lost, but the repeated step does not read it.
    velocity.set(i, momentum > 0 ? (velocity.at(i) - rate * slope) / momentum : 0);
  }

  void serialize_settings(Serializer& serializer) override {
    serializer.setting("method", "SGD");
    serializer.setting("momentum", to_string(momentum_));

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
