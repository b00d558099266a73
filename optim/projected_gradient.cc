#include "plait/optim/full_batch.h"
#include "plait/optim/require.h"

namespace plait::optim {
namespace {

class ProjectedStepper : public FullBatchStepper {
 public:
  ProjectedStepper(Objective& objective, const ProjectedGradient& method)
      : FullBatchStepper(objective, "projected gradient"),
        project_(method.project),
        first_length_(require_positive("the first step", method.first_step)),
        length_(first_length_) {
    if (!project_) fail("projected gradient descent needs a projection");
  }

  bool step() override {
    if (!started_ && !enter()) return false;
    if (squared_norm_ == 0) return stop(StopReason::converged);
    origin_.copy_from(point_);
    constexpr int kMaxHalvings = 60;
    for (int halvings = 0;; ++halvings) {
      pass_.run(3, [&](const Stretch& stretch) { stretch.set(point_, {{1, &origin_}, {-length_, &gradient_}}); });
      project_(point_);
      const Measurement trial = measure(gradient_);
      if (trial.finite() && trial.loss < summary_.loss) {
        accept(trial, trial_gradient_);
        length_ *= 1.2;
        return true;
      }
      if (halvings == kMaxHalvings || length_ * squared_norm_ <= resolution()) return give_up(trial);
      length_ /= 2;
    }
  }

 private:
  /// Starts from the nearest allowed point, unless that one is not finite.
  bool enter() {
    origin_.copy_from(point_);
    project_(point_);
    if (start()) return true;
    point_.copy_from(origin_);
    return false;
  }

  void forget() override { length_ = first_length_; }
  void list_learned(Ledger& ledger) override {
    ledger.setting("first step", first_length_);
    ledger.number("step length", length_);
  }

  std::function<void(const Tensor&)> project_;
  double first_length_;
  double length_;
};

}  // namespace
}  // namespace plait::optim

std::unique_ptr<plait::Stepper> plait::make_stepper(Objective& objective, const ProjectedGradient& method) {
  return std::make_unique<optim::ProjectedStepper>(objective, method);
}
