#include "plait/graph/autodiff.h"
#include "plait/graph/model.h"
#include "plait/graph/runtime/profile.h"
#include "plait/ops/ops.h"
#include "tests/checks.h"

namespace plait {
namespace {

TEST(RowNorm, IsAccurateOnLongRowsWhoseMeanDwarfsTheirDeviation) {
  for (const int64_t width : {7, 100, 5000}) {
    Graph g;
    const Value x = g.input("x", {batch, 3, width});
    const Value scale = g.parameter("scale", {width}, init::uniform(1, 2));
    const Value y = layer_norm(x, scale, g.parameter("shift", {width}, init::normal(1)));
    std::vector<Value> outputs = grad(sum(sin(y)), {x, scale});
    outputs.push_back(y);
    const Feeds feeds{{x, uniform_tensor({2, 3, width}, Random(1), 99'999, 100'001).to(DType::float32)}};
    const Model model(g);
    EXPECT_TRUE(
        agree(model.eval(outputs, feeds), model.clone({.precision = DType::float64}).eval(outputs, feeds), 4e-6));
  }
}

class WrittenNorms : public testing::Test {
 protected:
  static Value row_mean(const Value& value) { return mean(value, {-1}, true); }

  /// Checks `y` and its gradients against the formula's own, and says whether the plan is left with no root. Asking for
  /// the gradient of the mean square too keeps autodiff from passing it by.
  bool is_fused(const Value& y, const Value& mean_square) {
    std::vector<Value> fast = grad(sum(sin(y)), {x, scale, shift});
    std::vector<Value> written = grad(sum(sin(y)), {x, scale, shift, mean_square});
    fast.push_back(y);
    written.back() = y;
    const Feeds feeds{{x, uniform_tensor({4, 3, 5}, Random(1), -1, 2)}};
    const auto profile = std::make_shared<Profile>();
    const auto run = [&](const std::vector<Value>& outputs, const Execution& execution) {
      return Model(g, {.precision = DType::float64, .execution = execution}).eval(outputs, feeds);
    };
    EXPECT_TRUE(agree(run(fast, {.profile = profile}), run(written, {.plain = true}), 1e-12));
    const std::string plan = text(*profile);
    return plan.find("_norm_backward") != std::string::npos && plan.find("sqrt") == std::string::npos;
  }

  Graph g;
  Value x = g.input("x", {batch, 3, 5});
  Value scale = g.parameter("scale", {5}, init::normal(1));
  Value shift = g.parameter("shift", {1, 5}, init::normal(1));
};

TEST_F(WrittenNorms, AreFused) {
  const Value variance = row_mean(pow(x - row_mean(x), 2.0));
  EXPECT_TRUE(is_fused((x - row_mean(x)) / sqrt(variance + 0.1) * scale + shift, variance));
  EXPECT_TRUE(is_fused(pow(0.1 + variance, -0.5) * (x - row_mean(x)), variance));
  const Value mean_square = row_mean(x * x);
  EXPECT_TRUE(is_fused(scale * (x * (1 / sqrt(mean_square + 0.1))) + shift, mean_square));
}

TEST_F(WrittenNorms, AreLeftAloneIfTheyAreOtherFormulas) {
  const Value deviations = x - row_mean(x);
  const Value variance = row_mean(square(deviations));
  EXPECT_FALSE(is_fused(x / sqrt(variance + 0.1), variance));
  EXPECT_FALSE(is_fused(deviations / (sqrt(variance) + 0.1), variance));
  const Value unbiased = sum(square(deviations), {-1}, true) / 4;
  EXPECT_FALSE(is_fused(deviations / sqrt(unbiased + 0.1), unbiased));
  const Value over_time = mean(square(x), {1}, true);
  EXPECT_FALSE(is_fused(x / sqrt(over_time + 0.1) * scale, over_time));
}

}  // namespace
}  // namespace plait
