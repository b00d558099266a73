#include <numbers>

#include "plait/graph/autodiff.h"
#include "plait/graph/model.h"
#include "plait/graph/runtime/profile.h"
#include "plait/ops/ops.h"
#include "tests/checks.h"

namespace plait {
namespace {

TEST(WrittenGelu, BecomesTheOpOnlyIfItIsThatFormula) {
  Graph g;
  const Value input = g.input("x", {batch, 6});
  const Value x = input * 3;
  const Feeds feeds{{input, uniform_tensor({4, 6}, Random(1))}};
  const auto is_fused = [&](const Value& y) {
    const auto profile = std::make_shared<Profile>();
    const Model model(g, {.execution = {.profile = profile}});
    EXPECT_TRUE(agree(model.eval({y, grad(sum(y), input)}, feeds)[0],
                      Model(g, {.execution = {.plain = true}}).eval(y, feeds), 1e-6));
    return text(*profile).find("erf") == std::string::npos && text(*profile).find("gelu_backward") != std::string::npos;
  };
  const Value sum = erf(x / static_cast<float>(std::numbers::sqrt2)) + 1;
  EXPECT_TRUE(is_fused(x * sum * 0.5));
  EXPECT_TRUE(is_fused(x * (0.5 * sum)));
  EXPECT_TRUE(is_fused(0.5 * x * (1 + erf(x * (1 / std::numbers::sqrt2)))));
  EXPECT_TRUE(is_fused(reshape(x * sum, {batch, 2, 3}) * 0.5));
  EXPECT_FALSE(is_fused(x * sum * 0.4));
  EXPECT_FALSE(is_fused(input * sum * 0.5));
  EXPECT_FALSE(is_fused(x * (erf(x / 1.414) + 1) * 0.5));
}

}  // namespace
}  // namespace plait
