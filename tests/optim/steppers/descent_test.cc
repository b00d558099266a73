#include <cmath>
#include <numeric>

#include "tests/optim/support.h"

namespace plait {
namespace {

using testing::HasSubstr;

double rosenbrock(const Tensor& point, const Tensor& gradient) {
  double loss = 0;
  for (int64_t i = 0; i < point.size(); i += 2) {
    const double a = point.at(i);
    const double off_valley = point.at(i + 1) - a * a;
    gradient.set(i, -400 * a * off_valley + 2 * (a - 1));
    gradient.set(i + 1, 200 * off_valley);
    loss += 100 * off_valley * off_valley + (1 - a) * (1 - a);
  }
  return loss;
}

/// Σ c·(x - 1)²/2, with curvatures c from 1 to 10.
double bowl(const Tensor& point, const Tensor& gradient) {
  return visit_real(point.dtype(), [&]<class T>(T) {
    const T* x = point.data<T>();
    T* slope = gradient.data<T>();
    double loss = 0;
    for (int64_t i = 0, size = point.size(); i < size; ++i) {
      slope[i] = static_cast<T>(1 + i % 10) * (x[i] - 1);
      loss += slope[i] * (x[i] - 1) / 2;
    }
    return loss;
  });
}

template <class Method>
class LineSearchMethod : public testing::Test {};
using LineSearchMethods = testing::Types<Lbfgs, Cg>;
TYPED_TEST_SUITE(LineSearchMethod, LineSearchMethods);

TYPED_TEST(LineSearchMethod, FollowsRosenbrocksValley) {
  FunctionObjective objective(rosenbrock, Tensor::of<double>({2}, {-1.2, 1}));
  const Summary summary = minimize(objective, TypeParam{.tolerance = 1e-8});
  EXPECT_EQ(summary.stop_reason, StopReason::converged);
  EXPECT_LT(largest_difference(objective.point(), Tensor::full({2}, 1)), 1e-7);
  EXPECT_LT(summary.evaluations, 120);
}

TYPED_TEST(LineSearchMethod, SolvesLargeProblemsRepeatablyOnThreads) {
  for (const DType dtype : {DType::float32, DType::float64}) {
    FunctionObjective first(bowl, Tensor({70001}, dtype), 3);
    FunctionObjective second(bowl, Tensor({70001}, dtype), 3);
    EXPECT_EQ(minimize(first, TypeParam{.iterations = 25, .tolerance = 0.01}).stop_reason, StopReason::converged);
    minimize(second, TypeParam{.iterations = 25, .tolerance = 0.01});
    EXPECT_EQ(first.point(), second.point());
    EXPECT_NEAR(first.point().at(70000), 1, 1e-3);
  }
}

TYPED_TEST(LineSearchMethod, BacksOffFromNonFiniteValues) {
  int bad_trials = 0;
  const auto barrier = [&](const Tensor& point, const Tensor& gradient) {
    bad_trials += point.item() <= 0;
    gradient.set(0, 1000 - 1 / point.item());
    return 1000 * point.item() - std::log(point.item());
  };
  FunctionObjective objective(barrier, Tensor::of<double>({1}, {0.5}));
  EXPECT_NE(minimize(objective, TypeParam{}).stop_reason, StopReason::diverged);
  EXPECT_NEAR(objective.point().item(), 1e-3, 1e-9);
  EXPECT_GT(bad_trials, 0);
}

TYPED_TEST(LineSearchMethod, StaysAtTheBestPointWhenTheGradientMisleads) {
  const auto wrong_sign = [](const Tensor& point, const Tensor& gradient) {
    gradient.set(0, -2 * point.item());
    return point.item() * point.item();
  };
  FunctionObjective objective(wrong_sign, Tensor::of<double>({1}, {3}));
  const Summary summary = minimize(objective, TypeParam{});
  EXPECT_EQ(summary.stop_reason, StopReason::stalled);
  EXPECT_EQ(objective.point().item(), 3);
  EXPECT_EQ(summary.loss, 9);
}

TYPED_TEST(LineSearchMethod, CrossesGroundWithoutCurvature) {
  const auto funnel = [](const Tensor& point, const Tensor& gradient) {
    gradient.set(0, point.item() < 0 ? -1 : 1);
    return std::abs(point.item());
  };
  FunctionObjective objective(funnel, Tensor::of<double>({1}, {1234.5678}));
  EXPECT_LT(minimize(objective, TypeParam{}).loss, 1e-6);
}

TYPED_TEST(LineSearchMethod, SaysWhenItCannotStart) {
  FunctionObjective objective(rosenbrock, Tensor::of<double>({2}, {1e200, 1}));
  EXPECT_THROW(minimize(objective, TypeParam{}), Diverged);
  const Summary summary = minimize(objective, TypeParam{}, OnDivergence::stop);
  EXPECT_EQ(summary.stop_reason, StopReason::diverged);
  EXPECT_EQ(summary.divergence, "the function gave the loss inf");
}

TYPED_TEST(LineSearchMethod, EndsOnAFinitePointOfAnUnboundedLoss) {
  const auto slide = [](const Tensor& point, const Tensor& gradient) {
    gradient.set(0, 1);
    return point.item();
  };
  FunctionObjective objective(slide, Tensor({1}));
  const Summary summary = minimize(objective, TypeParam{}, OnDivergence::stop);
  EXPECT_NE(summary.stop_reason, StopReason::converged);
  EXPECT_TRUE(std::isfinite(summary.loss));
  EXPECT_EQ(summary.loss, objective.point().item());
}

using Numbers = std::vector<double>;

double inner(const Numbers& a, const Numbers& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }

Numbers plus_scaled(Numbers a, double factor, const Numbers& b) {
  for (size_t i = 0; i < a.size(); ++i) a[i] += factor * b[i];
  return a;
}

/// The textbook's recursion on whole vectors, over the last `history` steps between the points.
Numbers two_loop_direction(const std::vector<Numbers>& points, const std::vector<Numbers>& gradients, size_t history) {
  std::vector<Numbers> s;
  std::vector<Numbers> y;
  for (size_t i = points.size() - 1; i > 0 && s.size() < history; --i) {
    s.push_back(plus_scaled(points[i], -1, points[i - 1]));
    y.push_back(plus_scaled(gradients[i], -1, gradients[i - 1]));
  }
  Numbers q = gradients.back();
  Numbers alpha;
  for (size_t i = 0; i < s.size(); ++i) {
    alpha.push_back(inner(s[i], q) / inner(s[i], y[i]));
    q = plus_scaled(q, -alpha[i], y[i]);
  }
  q = plus_scaled(Numbers(q.size()), inner(s[0], y[0]) / inner(y[0], y[0]), q);
  for (size_t i = s.size(); i-- > 0;) q = plus_scaled(q, alpha[i] - inner(y[i], q) / inner(s[i], y[i]), s[i]);
  return q;
}

TEST(Lbfgs, StepsAlongTheTwoLoopRecursionsDirection) {
  FunctionObjective objective(rosenbrock, normal_tensor({22}, 1, DType::float64));
  const auto stepper = make_stepper(objective, Lbfgs{.history = 4});
  const Tensor gradient({22}, DType::float64);
  std::vector<Numbers> points;
  std::vector<Numbers> gradients;
  const auto numbers = [](const Tensor& tensor) { return Numbers(tensor.data<double>(), tensor.data<double>() + 22); };
  for (int iteration = 0; iteration < 15; ++iteration) {
    rosenbrock(objective.point(), gradient);
    points.push_back(numbers(objective.point()));
    gradients.push_back(numbers(gradient));
    ASSERT_TRUE(stepper->step());
    if (iteration == 0) continue;
    const Numbers expected = two_loop_direction(points, gradients, 4);
    const Numbers taken = plus_scaled(points.back(), -1, numbers(objective.point()));
    EXPECT_NEAR(inner(expected, taken) / std::sqrt(inner(expected, expected) * inner(taken, taken)), 1, 1e-12);
  }
}

TEST(ProjectedGradient, FindsTheNearestPointOnASphere) {
  const auto normalize = [](const Tensor& point) {
    const double length = std::hypot(point.at(0), point.at(1));
    for (double& element : point.span<double>()) element /= length;
  };
  const auto distance = [](const Tensor& point, const Tensor& gradient) {
    gradient.set(0, point.at(0) - 3);
    gradient.set(1, point.at(1) - 4);
    return (std::pow(gradient.at(0), 2) + std::pow(gradient.at(1), 2)) / 2;
  };
  FunctionObjective objective(distance, Tensor::of<double>({2}, {5, -5}));
  const Summary summary = minimize(objective, ProjectedGradient{.project = normalize});
  EXPECT_EQ(summary.stop_reason, StopReason::stalled);
  EXPECT_LT(largest_difference(objective.point(), Tensor::of<double>({2}, {0.6, 0.8})), 1e-7);
  EXPECT_DOUBLE_EQ(summary.loss, 8);
}

TEST(FullBatch, RefusesWrongSettings) {
  FunctionObjective objective(bowl, Tensor({3}));
  EXPECT_THAT(refusal([&] { minimize(objective, Lbfgs{.iterations = -1}); }), HasSubstr("iterations"));
  EXPECT_THAT(refusal([&] { minimize(objective, Lbfgs{.history = 0}); }), HasSubstr("history"));
  EXPECT_THAT(refusal([&] { minimize(objective, Lbfgs{.history = 1 << 30}); }), HasSubstr("history"));
  EXPECT_THAT(refusal([&] { minimize(objective, Cg{.tolerance = NAN}); }), HasSubstr("tolerance"));
  EXPECT_THAT(refusal([&] { minimize(objective, ProjectedGradient{}); }), HasSubstr("projection"));
  EXPECT_THAT(refusal([] { FunctionObjective(bowl, Tensor({3}, DType::int64)); }), HasSubstr("reals"));
  EXPECT_THAT(refusal([&] { objective.evaluate_into(Tensor({4})); }), HasSubstr("3 elements"));
}

TEST(FullBatch, NoIterationsGiveTheLossAtTheStart) {
  FunctionObjective objective(bowl, Tensor({3}));
  EXPECT_EQ(minimize(objective, Lbfgs{.iterations = 0}).loss, 3);
}

TEST(Lbfgs, EndsWhenNoElementOfTheGradientIsLarge) {
  const auto half_square = [](const Tensor& point, const Tensor& gradient) {
    gradient.copy_from(point);
    double loss = 0;
    for (const double element : point.span<double>()) loss += element * element / 2;
    return loss;
  };
  for (const double first : {0.4, 0.6}) {
    FunctionObjective objective(half_square, Tensor::of<double>({4}, {first, 0.4, -0.4, 0.4}));
    const Summary summary = minimize(objective, Lbfgs{.element_tolerance = 0.5});
    EXPECT_EQ(summary.stop_reason, StopReason::converged);
    EXPECT_EQ(summary.steps > 0, first > 0.5);
  }
}

}  // namespace
}  // namespace plait
