#include <algorithm>

#include "plait/graph/base/machine.h"
#include "plait/optim/range.h"
#include "plait/optim/steppers/descent.h"

namespace plait::optim {
namespace {

/// L-BFGS needs only a loose line search, so its first trial is usually accepted.
constexpr double kLbfgsWolfeC2 = 0.9;
constexpr int64_t kMaxHistory = 1000;

/// A past step s, the change y of the gradient over it, and their products with the current gradient g.
struct CurvaturePair {
  Tensor s;
  Tensor y;
  double s_g = 0;
  double y_g = 0;
  /// The products of this y with the pair that is 0, 1, 2, ... steps older.
  std::vector<double> older_s_y;
  std::vector<double> older_y_y;
};

int64_t checked_history(int64_t history) {
  if (history > kMaxHistory) fail(Setting{"history"}, " must be at most ", kMaxHistory, ", not ", history);
  return kAtLeastOne.check(Setting{"history"}, history);
}

/// The two-loop recursion runs on the products of the history's vectors, not on the vectors. So an iteration reads the
/// history twice, in two threaded passes: one for the new products, and one to sum the direction.
class LbfgsStepper : public Descent {
 public:
  LbfgsStepper(Objective& objective, const Lbfgs& method)
      : Descent(objective, "L-BFGS", method.tolerance, kLbfgsWolfeC2, 4 * (checked_history(method.history) + 1)),
        history_(method.history),
        pairs_(history_ + 1),
        s_factors_(history_),
        y_factors_(history_) {
    element_tolerance_ = kNotNegative.check(Setting{"element_tolerance"}, method.element_tolerance);
    // The history is one allocation, so that one beyond the machine's memory is refused at once.
    const int64_t size = point_.size();
    const int64_t stride = round_up(size, kCacheLine);
    const Tensor storage = Tensor::uninitialized({2 * std::ssize(pairs_) * stride}, point_.dtype());
    int64_t begin = 0;
    for (CurvaturePair& pair : pairs_) {
      pair.s = storage.slice(begin, begin + size);
      pair.y = storage.slice(begin + stride, begin + stride + size);
      pair.older_s_y.resize(history_ + 1);
      pair.older_y_y.resize(history_ + 1);
      begin += 2 * stride;
    }
    terms_.reserve(2 * history_ + 1);
  }

 private:
  // Pairs are numbered from the oldest.
  double s_y(int64_t older, int64_t newer) const { return pairs_[newer].older_s_y[newer - older]; }
  double y_y(int64_t i, int64_t j) const { return pairs_[std::max(i, j)].older_y_y[std::abs(i - j)]; }

  std::optional<Direction> choose_direction() override {
    if (count_ == 0) return std::nullopt;
    const double scale = s_y(count_ - 1, count_ - 1) / y_y(count_ - 1, count_ - 1);
    find_factors(scale);
    terms_.assign(1, {-scale, &gradient_});
    double slope = -scale * squared_norm_;
    for (int64_t i = 0; i < count_; ++i) {
      terms_.push_back({s_factors_[i], &pairs_[i].s});
      terms_.push_back({scale * y_factors_[i], &pairs_[i].y});
      slope += s_factors_[i] * pairs_[i].s_g + scale * y_factors_[i] * pairs_[i].y_g;
    }
    return Direction{.terms = terms_, .slope = slope, .first_length = 1};
  }

  /// Runs the two loops. The direction is then scale·(Σ y_factor·y - g) + Σ s_factor·s.
  void find_factors(double scale) {
    for (int64_t i = count_ - 1; i >= 0; --i) {
      double product = pairs_[i].s_g;
      for (int64_t j = i + 1; j < count_; ++j) product -= y_factors_[j] * s_y(i, j);
      y_factors_[i] = product / s_y(i, i);
    }
    for (int64_t i = 0; i < count_; ++i) {
      double product = -scale * pairs_[i].y_g;
      for (int64_t j = 0; j < count_; ++j) product += scale * y_factors_[j] * y_y(i, j);
      for (int64_t j = 0; j < i; ++j) product += s_factors_[j] * s_y(j, i);
      s_factors_[i] = -y_factors_[i] - product / s_y(i, i);
    }
  }

  void learn(const Move& move) override {
    CurvaturePair& fresh = pairs_[count_];
    const std::span<const double> sums = pass_.run(2 * count_ + 6, [&](const Block& block) {
      block.set(fresh.s, {{1, &point_}, {-1, &origin_}});
      block.set(fresh.y, {{1, &gradient_}, {-1, &move.old_gradient}});
      for (int64_t i = 0; i <= count_; ++i) block.multiply(pairs_[i].s, pairs_[i].y, gradient_, fresh.y, 4 * i);
    });
    for (int64_t i = 0; i <= count_; ++i) {
      pairs_[i].s_g = sums[4 * i];
      fresh.older_s_y[count_ - i] = sums[4 * i + 1];
      pairs_[i].y_g = sums[4 * i + 2];
      fresh.older_y_y[count_ - i] = sums[4 * i + 3];
    }

    // Where the slope hardly rose along the step, the pair would spoil the estimate of the curvature.
    constexpr double kMinRise = 1e-6;
    if (!(s_y(count_, count_) > kMinRise * std::abs(fresh.s_g))) return;
    if (count_ < history_) {
      ++count_;
    } else {
      std::rotate(pairs_.begin(), pairs_.begin() + 1, pairs_.end());
    }
  }

  void forget() override { count_ = 0; }

  void serialize_history(Serializer& serializer) override {
    serializer.setting("history", std::to_string(history_));
    serializer.count("pairs", count_, history_);
    for (int64_t i = 0; i < count_; ++i) {
      const std::string name = text("pair ", i, " ");
      serializer.tensor(name + "s", pairs_[i].s);
      serializer.tensor(name + "y", pairs_[i].y);
      serializer.number(name + "s.g", pairs_[i].s_g);
      serializer.number(name + "y.g", pairs_[i].y_g);
      serializer.numbers(name + "s.y", std::span(pairs_[i].older_s_y).first(i + 1));
      serializer.numbers(name + "y.y", std::span(pairs_[i].older_y_y).first(i + 1));
    }
  }

  int64_t history_;
  int64_t count_ = 0;
  std::vector<CurvaturePair> pairs_;  ///< The first `count_` are in use, and the next holds a candidate.
  std::vector<double> s_factors_;
  std::vector<double> y_factors_;
  std::vector<Term> terms_;
};

}  // namespace
}  // namespace plait::optim

std::unique_ptr<plait::Stepper> plait::make_stepper(Objective& objective, const Lbfgs& method) {
  return std::make_unique<optim::LbfgsStepper>(objective, method);
}
