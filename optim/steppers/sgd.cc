#include <algorithm>

#include "plait/optim/steppers/stochastic.h"

namespace plait::optim {
namespace {

class SgdStepper : public StochasticStepper {
 public:
  SgdStepper(Objective& objective, const Sgd& method, int64_t steps_per_epoch)
      : StochasticStepper(objective, method, steps_per_epoch, 1), momentum_(method.momentum) {}

 private:
  double max_gradient(double max_real, double rate) const override { return max_real / std::max(rate, 1.0); }

  bool update(double rate) override {
    const SgdUpdate sgd{.point = objective_.point(),
                        .velocity = moments_[0],
                        .rate = rate,
                        .momentum = momentum_.at(summary_.steps),
                        .weight_decay = weight_decay_};
    return all_pieces([&](const GradientPiece& piece) { return apply_update(sgd, piece); });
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
