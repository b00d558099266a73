#include "plait/optim/range.h"
#include "plait/optim/steppers/full_batch.h"

namespace plait::optim {
namespace {

class ProjectedStepper : public FullBatchStepper {
 public:
  ProjectedStepper(Objective& objective, const ProjectedGradient& method)
      : FullBatchStepper(objective, "projected gradient"),
        project_(method.project),
        first_length_(kPositive.check(Setting{"first_step"}, method.first_step)),
        length_(first_length_) {
    if (!project_) fail("projected gradient descent needs a projection, in ", Setting{"project"});
  }

 private:
  bool search() override {
    if (squared_norm_ == 0) return stop(StopReason::converged);
    origin_.copy_from(point_);
    constexpr int kMaxHalvings = 60;
    constexpr double kGrowth = 1.2;
    for (int halvings = 0;; ++halvings) {
      pass_.run(3, [&](const Block& block) { block.set(point_, {{1, &origin_}, {-length_, &gradient_}}); });
      project_(point_);
      const Measurement trial = measure(gradient_);
      if (trial.finite() && trial.loss < summary_.loss) {
        accept(trial, trial_gradient_);
        length_ *= kGrowth;
        return true;
      }
      if (halvings == kMaxHalvings || length_ * squared_norm_ <= resolution()) return give_up(trial);
      length_ /= 2;
    }
  }

  /// Starts from the nearest allowed point, unless its loss is not finite.
  bool start() override {
    origin_.copy_from(point_);
    project_(point_);
    if (FullBatchStepper::start()) return true;
    point_.copy_from(origin_);
    return false;
  }

  void forget() override { length_ = first_length_; }
  void serialize_history(Serializer& serializer) override {
    serializer.setting("first step", first_length_);
    serializer.number("step length", length_);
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
