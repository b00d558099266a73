#include <algorithm>
#include <array>

#include "plait/optim/steppers/descent.h"

namespace plait::optim {
namespace {

/// Conjugacy needs nearly exact line searches.
constexpr double kCgWolfeC2 = 0.1;

class CgStepper : public Descent {
 public:
  CgStepper(Objective& objective, const Cg& method) : Descent(objective, "CG", method.tolerance, kCgWolfeC2) {}

 private:
  std::optional<Direction> choose_direction() override {
    if (next_length_ == 0) return std::nullopt;
    terms_ = {{{beta_, &direction_}, {-1, &gradient_}}};
    return Direction{.terms = terms_, .slope = next_slope_, .first_length = next_length_};
  }

  void learn(const Move& move) override {
    constexpr double kMaxGrowth = 10;
    const Measurement& reached = move.reached;
    beta_ = std::max(0.0, (reached.squared_norm - reached.overlap) / move.old_squared_norm);
    next_slope_ = beta_ * reached.slope - reached.squared_norm;
    // The next search first tries for the same decrease as this one made.
    next_length_ = move.length * std::min(kMaxGrowth, move.old_slope / next_slope_);
  }

  void forget() override { next_length_ = 0; }

  void serialize_history(Serializer& serializer) override {
    serializer.tensor("direction", direction_);
    serializer.number("beta", beta_);
    serializer.number("next slope", next_slope_);
    serializer.number("next step", next_length_);
  }

  std::array<Term, 2> terms_{};
  double beta_ = 0;
  double next_slope_ = 0;
  double next_length_ = 0;
};

}  // namespace
}  // namespace plait::optim

std::unique_ptr<plait::Stepper> plait::make_stepper(Objective& objective, const Cg& method) {
  return std::make_unique<optim::CgStepper>(objective, method);
}
