// The edge cases in which bench/onnx_peers/operators.py found differences. The expected numbers are ONNX Runtime's.

#include <cmath>
#include <limits>

#include "tests/frontends/onnx/models.h"

namespace plait {
namespace {

using Numbers = std::vector<double>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kLargestFloat = std::numeric_limits<float>::max();

/// Runs a graph that computes "y" from "x". `input` is the type of "x", and `body` holds the constants and nodes.
Numbers run_graph(const std::string& input, const std::string& body, const Numbers& x, int opset = 18) {
  const Model model = imported(onnx_model("(" + input + " x) => (float y) " + body, {}, opset));
  const Shape shape = model.graph()["x"].shape();
  return elements_of(outputs_of(model, {{"x", Tensor::of(shape.at(std::ssize(x) / shape.count()), x)}})[0]);
}

testing::AssertionResult near(const Numbers& actual, const Numbers& expected) {
  return agree(Tensor::of({-1}, actual), Tensor::of({-1}, expected), 1e-6);
}

TEST(OnnxRules, FmodIsExact) {
  EXPECT_EQ(run_graph("float[3]", "<float b = {0.1}> { y = Mod <fmod = 1> (x, b) }", {1, -1, 1e20F}),
            (Numbers{std::fmod(1.0F, 0.1F), std::fmod(-1.0F, 0.1F), std::fmod(1e20F, 0.1F)}));
}

TEST(OnnxRules, CastLikeTakesTheExactTypeOfItsModel) {
  EXPECT_EQ(run_graph("float[3]", "{ b = Equal(x, x) y = CastLike(x, b) }", {0, 0.5, -3}), (Numbers{0, 1, 1}));
  EXPECT_EQ(run_graph("int64[1]", "<uint8 b = {0}> { y = CastLike(x, b) }", {-5}), Numbers{251});
}

TEST(OnnxRules, AReductionOverNoAxesStillTransformsEachElement) {
  const auto reduced = [](const std::string& op, const Numbers& x) {
    return run_graph("float[2]", "{ y = " + op + " <noop_with_empty_axes = 1> (x) }", x);
  };
  EXPECT_EQ(reduced("ReduceL1", {-2, 3}), (Numbers{2, 3}));
  EXPECT_EQ(reduced("ReduceL2", {-2, 3}), (Numbers{2, 3}));
  EXPECT_EQ(reduced("ReduceSumSquare", {-2, 3}), (Numbers{4, 9}));
  EXPECT_TRUE(near(reduced("ReduceLogSum", {1, 3}), {0, std::log(3)}));
  for (const char* op : {"ReduceSum", "ReduceMean", "ReduceMin", "ReduceMax", "ReduceProd", "ReduceLogSumExp"}) {
    EXPECT_EQ(reduced(op, {-2, 3}), (Numbers{-2, 3})) << op;
  }
}

TEST(OnnxRules, LogSumExpOfTheLargestFloatsIsFinite) {
  EXPECT_EQ(run_graph("float[2]", "{ y = ReduceLogSumExp(x) }", {3e38F, 1}), Numbers{3e38F});
}

TEST(OnnxRules, ClipLimitsInfinitiesByDefault) {
  EXPECT_EQ(run_graph("float[2]", "{ y = Clip(x) }", {kInfinity, -kInfinity}),
            (Numbers{kLargestFloat, -kLargestFloat}));
}

TEST(OnnxRules, GemmDoesNotReadAnAddendWhoseFactorIsZero) {
  EXPECT_EQ(run_graph("float[1, 1]", "{ nan = Sqrt(x) y = Gemm <beta = 0.0> (x, x, nan) }", {-2}), Numbers{4});
}

TEST(OnnxRules, ARangeHasTheLengthThatFloat32Gives) {
  const auto range = "<float a = {0.1}, float b = {8.1}, float c = {1}> { y = Range(a, b, c) }";
  EXPECT_EQ(run_graph("float[1]", range, {0}).size(), 8);
}

TEST(OnnxRules, SizesAreComputedInFloat32) {
  const auto body = R"(<float[1] share = {0.7}> {
    size = Shape(x)
    real = Cast <to = 1> (size)
    part = Mul(real, share)
    whole = Cast <to = 7> (part)
    y = ConstantOfShape(whole)
  })";
  EXPECT_EQ(run_graph("float[10]", body, Numbers(10)).size(), 7);
}

TEST(OnnxRules, PadCropsBeforeItReflects) {
  EXPECT_EQ(run_graph("float[4]", R"(<int64[2] p = {-2, 2}> { y = Pad <mode = "wrap"> (x, p) })", {1, 2, 3, 4}, 19),
            (Numbers{3, 4, 3, 4}));
}

// ONNX Runtime 1.24 is wrong in the next two cases, so their numbers come from ONNX's definition.

TEST(OnnxRules, PadReflectsAgainAtTheFarEnd) {
  EXPECT_EQ(run_graph("float[1, 3]", R"(<int64[4] p = {0, 5, 0, 0}> { y = Pad <mode = "reflect"> (x, p) })", {1, 2, 3}),
            (Numbers{2, 1, 2, 3, 2, 1, 2, 3}));
}

TEST(OnnxRules, AMeanCountsUnevenPadding) {
  const auto body = "{ y = AveragePool <kernel_shape = [4, 1], pads = [1, 0, 2, 0], count_include_pad = 1> (x) }";
  EXPECT_EQ(run_graph("float[1, 1, 1, 1]", body, {8}, 19), Numbers{2});
}

/// Resizes the last axis of [1, 1, n] by a scale.
Numbers resized(const std::string& attributes, double scale, const Numbers& x, const std::string& type = "float") {
  return run_graph(text(type, "[1, 1, ", x.size(), "]"),
                   text("<float[3] s = {1, 1, ", scale, "}> { y = Resize <", attributes, "> (x, s, s) }"), x);
}

TEST(OnnxRules, ResizeAlignsTheCornersOfTheRoundedSize) {
  const auto attributes = R"(mode = "linear", coordinate_transformation_mode = "align_corners")";
  EXPECT_TRUE(near(resized(attributes, 1.5, {0, 3, 6}), {0, 2, 4, 6}));
}

TEST(OnnxRules, ResizePicksIntegersButDoesNotInterpolateThem) {
  EXPECT_EQ(resized(R"(mode = "nearest")", 2, {0, 255}, "uint8"), (Numbers{0, 0, 255, 255}));
  EXPECT_REFUSED(resized(R"(mode = "linear")", 2, {0, 255}, "uint8"), "cast its input to float first");
}

TEST(OnnxRules, AResizeThatChangesNoSizeCopies) {
  EXPECT_EQ(resized(R"(mode = "linear")", 1.3, {1, 2, 4}), (Numbers{1, 2, 4}));
}

TEST(OnnxRules, ResizeOfOpset10RoundsUpWhenItShrinks) {
  EXPECT_EQ(run_graph("float[1, 1, 5]", "<float[3] s = {1, 1, 0.6}> { y = Resize(x, s) }", {0, 1, 2, 3, 4}, 10),
            (Numbers{0, 2, 4}));
}

TEST(OnnxRules, APoolWhoseStrideExceedsItsWindowIsCentred) {
  for (const char* op : {"MaxPool", "AveragePool"}) {
    const std::string body =
        text("{ y = ", op, R"( <kernel_shape = [1], strides = [3], auto_pad = "SAME_UPPER"> (x) })");
    EXPECT_EQ(run_graph("float[1, 1, 6]", body, {0, 1, 2, 3, 4, 5}), (Numbers{1, 4})) << op;
  }
}

TEST(OnnxRules, AConvolutionWhoseStrideExceedsItsWindowStartsAtTheEdge) {
  const auto body = R"(<float[1, 1, 1] w = {1}> { y = Conv <strides = [3], auto_pad = "SAME_UPPER"> (x, w) })";
  EXPECT_EQ(run_graph("float[1, 1, 6]", body, {0, 1, 2, 3, 4, 5}), (Numbers{0, 3}));
}

TEST(OnnxRules, AResponseNormalizationMayReachPastAllChannels) {
  const auto body = "{ y = LRN <size = 1000001, alpha = 1000001.0, beta = 1.0> (x) }";
  EXPECT_TRUE(near(run_graph("float[1, 2, 1, 1]", body, {1, 2}), {1.0 / 6, 2.0 / 6}));
}

TEST(OnnxRules, WindowsOnWhichOnnxAndOnnxRuntimeDisagreeAreRefused) {
  const auto run_node = [](const std::string& node) {
    run_graph("float[1, 1, 4]", "<float[1, 1, 1] w = {1}> { y = " + node + " }", {0, 1, 2, 3});
  };
  EXPECT_REFUSED(run_node(R"(MaxPool <kernel_shape = [2], dilations = [2], auto_pad = "SAME_UPPER"> (x))"),
                 "auto_pad for a dilated pool");
  EXPECT_REFUSED(run_node(R"(Conv <strides = [4], auto_pad = "SAME_UPPER"> (x, w))"), "so far above the window");
  EXPECT_REFUSED(run_node(R"(ConvTranspose <strides = [3], auto_pad = "SAME_UPPER"> (x, w))"), "do not fill");
  EXPECT_REFUSED(run_node("ConvTranspose <output_shape = [6]> (x, w)"), "do not fill");
}

}  // namespace
}  // namespace plait
