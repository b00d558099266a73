#include <algorithm>
#include <atomic>
#include <optional>

#include "plait/optim/ledger.h"
#include "plait/optim/require.h"
#include "plait/optim/stepper.h"
#include "plait/optim/vector_pass.h"

namespace plait::optim {
namespace {

/// A method that updates the point after every evaluation, in one pass with the gradient's reduction. That overwrites
/// the point before anyone knows whether the next is good, so now and then it keeps a copy to go back to.
class StochasticStepper : public Stepper {
 public:
  bool step() final {
    objective_.set_step(summary_.steps);
    summary_.loss = objective_.evaluate();
    ++summary_.evaluations;
    if (!std::isfinite(summary_.loss)) {
      diverge();
      return go_back();
    }

    constexpr int64_t kStepsBetweenCopies = 256;
    if (!copied_step_ || summary_.steps - *copied_step_ >= kStepsBetweenCopies) keep_copy();
    if (!update(rate_.at(summary_.steps, steps_per_epoch_, epochs_))) {
      stop(StopReason::diverged, "an update gave non-finite weights");
      return go_back();
    }
    ++summary_.steps;
    return true;
  }

  void restart() final {
    for (const Tensor& moment : moments_) std::fill_n(moment.bytes(), moment.byte_size(), std::byte{0});
    restart_step_ = summary_.steps;
    copied_step_.reset();
  }

  void list_state(Ledger& ledger) final {
    list_settings(ledger);
    ledger.setting("rate", to_string(rate_));
    ledger.setting("weight decay", weight_decay_);
    ledger.setting("steps per epoch", std::to_string(steps_per_epoch_));
    for (size_t i = 0; i < moments_.size(); ++i) ledger.tensor(text("moment ", i + 1), moments_[i]);
    ledger.summary("stepper", summary_);
    ledger.count("restart step", restart_step_, summary_.steps);
    if (ledger.restoring()) copied_step_.reset();
  }

 protected:
  template <class Method>
  StochasticStepper(Objective& objective, const Method& method, int64_t steps_per_epoch, int moment_count)
      : Stepper(objective),
        weight_decay_(require_at_least("the weight decay", method.weight_decay, 0)),
        rate_(method.rate),
        epochs_(method.epochs),
        steps_per_epoch_(require_at_least("the steps of an epoch", steps_per_epoch, 1)),
        point_copy_(zeros_like(objective.point())) {
    for (int i = 0; i < moment_count; ++i) {
      moments_.push_back(zeros_like(point_copy_));
      moment_copies_.push_back(zeros_like(point_copy_));
    }
  }

  /// Whether the new point is finite.
  virtual bool update(double rate) = 0;
  virtual void list_settings(Ledger& ledger) = 0;

  template <class Update>
  bool stream(const Update& update) {
    std::atomic<bool> finite = true;
    objective_.stream_gradient([&](const GradientPiece& piece) {
      if (!apply_update(update, piece)) finite = false;
    });
    return finite;
  }

  std::vector<Tensor> moments_;
  double weight_decay_;
  int64_t restart_step_ = 0;

 private:
  void keep_copy() {
    point_copy_.copy_from(objective_.point());
    for (size_t i = 0; i < moments_.size(); ++i) moment_copies_[i].copy_from(moments_[i]);
    copied_step_ = summary_.steps;
  }

  /// Returns false, as the failed step does.
  bool go_back() {
    if (!copied_step_) return false;
    objective_.point().copy_from(point_copy_);
    for (size_t i = 0; i < moments_.size(); ++i) moments_[i].copy_from(moment_copies_[i]);
    summary_.steps = *copied_step_;
    return false;
  }

  Rate rate_;
  int64_t epochs_;
  int64_t steps_per_epoch_;
  Tensor point_copy_;
  std::vector<Tensor> moment_copies_;
  std::optional<int64_t> copied_step_;
};

class SgdStepper : public StochasticStepper {
 public:
  SgdStepper(Objective& objective, const Sgd& method, int64_t steps_per_epoch)
      : StochasticStepper(objective, method, steps_per_epoch, 1), momentum_(method.momentum) {}

 private:
  bool update(double rate) override {
    return stream(SgdUpdate{.point = objective_.point(),
                            .velocity = moments_[0],
                            .rate = rate,
                            .momentum = momentum_.at(summary_.steps),
                            .weight_decay = weight_decay_});
  }

  void list_settings(Ledger& ledger) override {
    ledger.setting("method", "SGD");
    ledger.setting("momentum", to_string(momentum_));
  }

  Momentum momentum_;
};

class AdamStepper : public StochasticStepper {
 public:
  AdamStepper(Objective& objective, const Adam& method, int64_t steps_per_epoch)
      : StochasticStepper(objective, method, steps_per_epoch, 2),
        beta1_(require_fraction("beta1", method.beta1)),
        beta2_(require_fraction("beta2", method.beta2)),
        epsilon_(require_positive("epsilon", method.epsilon)) {}

 private:
  bool update(double rate) override {
    const int64_t updates = summary_.steps - restart_step_ + 1;
    return stream(AdamUpdate{.point = objective_.point(),
                             .mean = moments_[0],
                             .mean_square = moments_[1],
                             .rate = rate / (1 - std::pow(beta1_, updates)),
                             .square_scale = 1 / (1 - std::pow(beta2_, updates)),
                             .beta1 = beta1_,
                             .beta2 = beta2_,
                             .epsilon = epsilon_,
                             .weight_decay = weight_decay_});
  }

  void list_settings(Ledger& ledger) override {
    ledger.setting("method", "Adam");
    ledger.setting("beta1", beta1_);
    ledger.setting("beta2", beta2_);
    ledger.setting("epsilon", epsilon_);
  }

  double beta1_;
  double beta2_;
  double epsilon_;
};

}  // namespace
}  // namespace plait::optim

std::unique_ptr<plait::Stepper> plait::make_stepper(Objective& objective, const Sgd& method, int64_t steps_per_epoch) {
  return std::make_unique<optim::SgdStepper>(objective, method, steps_per_epoch);
}

std::unique_ptr<plait::Stepper> plait::make_stepper(Objective& objective, const Adam& method, int64_t steps_per_epoch) {
  return std::make_unique<optim::AdamStepper>(objective, method, steps_per_epoch);
}
