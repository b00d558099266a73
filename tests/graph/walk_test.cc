#include "plait/graph/autodiff.h"
#include "plait/graph/program.h"
#include "plait/ops/ops.h"
#include "tests/checks.h"

namespace plait {
namespace {

class CopyInto : public testing::Test {
 protected:
  Graph source;
  Graph target;
  Value x = source.input("x", {batch, 4});
  Value w = source.parameter("w", {4, 3}, init::glorot);
};

TEST_F(CopyInto, TakesShapesFromTheReplacements) {
  const Value stack = target.input("stack", {batch * 2, 4});
  const Value copy = copy_into(target, {relu(matmul(x, w))}, {{x, stack}})[0];
  EXPECT_EQ(copy.shape(), Shape({batch * 2, 3}));
  EXPECT_FALSE(target.find("x"));
}

TEST_F(CopyInto, SharesAParameterOnlyWithACopyOfItself) {
  const Value copy = copy_into(target, {w})[0];
  EXPECT_EQ(copy_into(target, {w})[0], copy);
  EXPECT_EQ(copy_into(target, {source.clone()["w"]})[0], copy);

  const Value namesake = Graph().parameter("w", {4, 3}, init::zeros);
  EXPECT_REFUSED(copy_into(target, {namesake}), "the target has another parameter named w");
  EXPECT_EQ(copy_into(target, {-namesake}, {{namesake, copy}})[0].input(0), copy);
}

TEST_F(CopyInto, GivesEachCopyItsOwnNoiseWhichItsGradientShares) {
  const Value noisy = dropout(x, 0.5);
  const std::vector<Value> pair = {noisy, grad(sum(noisy), x)};
  const std::vector<Value> first = copy_into(target, pair);
  const std::vector<Value> second = copy_into(target, pair);
  const Feeds ones = {{"x", Tensor::full({50, 4}, 1)}};
  const auto masks = Program(Model(target), {first[0], first[1], second[0], second[1]}, {.training = true})(ones);
  EXPECT_EQ(masks[0], masks[1]);
  EXPECT_EQ(masks[2], masks[3]);
  EXPECT_NE(masks[0], masks[2]);
  EXPECT_EQ(masks[0], Program(Model(source), {noisy}, {.training = true})(ones)[0]);
}

TEST_F(CopyInto, LeavesLaterNoiseItsOwnStream) {
  // The copy keeps its stream, 2, which is also the size of the target after the copy.
  const Value copy = copy_into(target, {dropout(x, 0.5)})[0];
  const auto masks =
      Program(Model(target), {copy, dropout(target["x"], 0.5)}, {.training = true})({{"x", Tensor::full({50, 4}, 1)}});
  EXPECT_NE(masks[0], masks[1]);
}

}  // namespace
}  // namespace plait
