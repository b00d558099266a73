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
      : StochasticStepper(objective, method, steps_per_epoch, 1, max_finite(objective.point().dtype())),
        momentum_(method.momentum) {}

 private:
  bool update(double rate) override {
    const SgdUpdate sgd{.point = objective_.point(),
                        .velocity = moments_[0],
                        .rate = rate,
                        .momentum = momentum_.at(summary_.steps),
                        .weight_decay = weight_decay_,
                        .max_gradient = max_gradient_};
    if (all_pieces([&](const GradientPiece& piece) { return apply_update(sgd, piece); })) return true;

    const auto restore_velocity = [&](int64_t i, double slope) {
      // Without momentum the old velocity is lost, but the repeated step does not read it.
      sgd.velocity.set(i, sgd.momentum > 0 ? (sgd.velocity.at(i) - rate * slope) / sgd.momentum : 0);
    };
    return undo_update([&](int64_t i) { return sgd.velocity.at(i); }, restore_velocity);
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
