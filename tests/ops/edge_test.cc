#include <cmath>
#include <limits>
#include <numbers>

#include "plait/graph/model.h"
#include "tests/checks.h"
#include "tests/ops/elementwise/formulas.h"

namespace plait {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

class Edges : public testing::TestWithParam<DType> {
 protected:
  /// An input that holds these numbers, as rows of the given sizes.
  Value given(const std::vector<double>& numbers, Dims row = {}) {
    row.insert(row.begin(), std::ssize(numbers) / element_count(row));
    const Tensor data = Tensor::of(row, numbers);
    feeds.emplace_back(text("x", feeds.size()), data);
    return graph.input(feeds.back().name, Shape::batch_like(data));
  }

  Value given_labels(const std::vector<int64_t>& labels) {
    feeds.emplace_back(text("x", feeds.size()), Tensor::of({std::ssize(labels)}, labels));
    return graph.labels(feeds.back().name);
  }

  Tensor eval(const Value& value) const { return Model(graph, {.precision = GetParam()}).eval(value, feeds); }

  testing::AssertionResult gives(const Value& value, const std::vector<double>& numbers) const {
    return agree(eval(value).reshaped({-1}), Tensor::of({std::ssize(numbers)}, numbers), rounding_of(GetParam()));
  }

  /// Compares each element with the standard library's, relative to its own size.
  void expect_like_library(const Formula& formula, const std::vector<std::vector<double>>& operands) {
    Values inputs;
    for (const std::vector<double>& numbers : operands) inputs.push_back(given(numbers));
    const Tensor results = eval(formula.build(inputs));
    const bool narrow = GetParam() == DType::float32;
    for (int64_t i = 0; i < results.size(); ++i) {
      std::vector<double> x(operands.size());
      for (size_t operand = 0; operand < x.size(); ++operand) x[operand] = operands[operand][i];
      const double exact = formula.expect(x.data());
      const bool overflows = narrow && std::abs(exact) > std::numeric_limits<float>::max();
      // Numbers near the denormal ones may be flushed to zero.
      ASSERT_TRUE(agree(Tensor::scalar(results.at(i)), Tensor::scalar(overflows ? exact * kInfinity : exact),
                        rounding_of(GetParam()), narrow ? 1e-32 : 1e-290))
          << formula.op << testing::PrintToString(x);
    }
  }

  Graph graph;
  Feeds feeds;
};

TEST_P(Edges, ElementwiseOpsTreatSpecialNumbersAsTheStandardLibraryDoes) {
  std::vector<double> special = {0, kNan};
  for (const double size :
       {0x1p-100, 0x1p-20, 0.5, 1.0, 2.0, 3.0, 20.0, 88.5, 100.0, 709.5, 1000.0, 0x1p100, kInfinity}) {
    special.insert(special.end(), {size, -size});
  }
  for (const Formula& formula : formulas()) {
    // These only ever get an activation's output.
    if (formula.op.ends_with("_backward") || formula.op == "tanh_curvature") continue;
    std::vector<std::vector<double>> operands(formula.arity);
    for_each_index(Dims(std::min<size_t>(formula.arity, 2), std::ssize(special)), [&](const Dims& index) {
      for (size_t i = 0; i < formula.arity; ++i) operands[i].push_back(special[index[i % index.size()]]);
    });
    expect_like_library(formula, operands);
  }
}

TEST_P(Edges, FunctionsOfOneNumberAreAccurateOverTheirRange) {
  std::vector<double> sweep;
  for (int step = -500; step < 170; ++step) {
    const double size = static_cast<float>(std::exp(step / 25.0));
    sweep.insert(sweep.end(), {size, -size});
  }
  for (const Formula& formula : formulas()) {
    if (formula.arity == 1) expect_like_library(formula, {sweep});
  }
}

TEST_P(Edges, SinesAreAccurateForLargeAnglesAndNearTheirZeros) {
  std::vector<double> angles;
  for (int step = 0; step < 1500; ++step) {
    const double size = std::exp(step / (step % 3 == 0 ? 20.0 : 120.0));
    const double near_zero = std::round(size) * std::numbers::pi / 2;
    angles.insert(angles.end(), {static_cast<float>(-size), static_cast<float>(near_zero)});
  }
  for (const char* op : {"sin", "cos"}) expect_like_library(*std::ranges::find(formulas(), op, &Formula::op), {angles});
}

TEST_P(Edges, GatedActivationsBecomeReluFarOut) {
  const Value x = given({-1e10, -1000, 0, 1000});
  for (const Value& y : {gelu(x), gelu(x, Gelu::tanh), silu(x)}) {
    EXPECT_TRUE(gives(y, {0, 0, 0, 1000}));
    EXPECT_TRUE(gives(grad(sum(y), x), {0, 0, 0.5, 1}));
  }
  EXPECT_TRUE(gives(grad(sum(leaky_relu(x, 0.2)), x), {0.2, 0.2, 0.2, 1}));
}

TEST_P(Edges, GeluErfAndExpAreAccurateToTheLastBits) {
  std::vector<double> numbers;
  for (int step = -2560; step <= 2560; ++step) numbers.push_back(step / 256.0);
  const Value x = given(numbers);
  const Tensor values = eval(gelu(x));
  const Tensor slopes = eval(grad(sum(gelu(x)), x));
  const Tensor erfs = eval(erf(x));
  const Tensor exps = eval(exp(x));
  const double unit = GetParam() == DType::float32 ? 0x1p-23 : 0x1p-52;
  for (int64_t i = 0; i < std::ssize(numbers); ++i) {
    const double at = numbers[i];
    const double distribution = std::erfc(-at / std::numbers::sqrt2) / 2;
    const double density = std::exp(-at * at / 2) / std::sqrt(2 * std::numbers::pi);
    ASSERT_NEAR(values.at(i), at * distribution, 3 * unit * std::abs(at)) << at;
    ASSERT_NEAR(slopes.at(i), distribution + at * density, 3 * unit) << at;
    ASSERT_NEAR(erfs.at(i), std::erf(at), 4 * unit * std::abs(std::erf(at))) << at;
    ASSERT_NEAR(exps.at(i), std::exp(at), 2 * unit * std::exp(at)) << at;
  }
}

TEST_P(Edges, GeluKeepsNanAndInfinity) {
  EXPECT_TRUE(gives(gelu(given({kNan, kInfinity, -kInfinity})), {kNan, kInfinity, 0}));
}

TEST_P(Edges, LogSumExpTakesHugeAndInfiniteTerms) {
  const Value x = given({1000, 1000, /**/ -1000, -kInfinity, /**/ -kInfinity, -kInfinity}, {2});
  EXPECT_TRUE(gives(logsumexp(x, {1}), {1000 + std::log(2), -1000, -kInfinity}));
  EXPECT_TRUE(gives(grad(sum(logsumexp(x, {1})), x), {0.5, 0.5, 1, 0, 0, 0}));
  const Value y = given({kInfinity, 1, /**/ kInfinity, -kInfinity, /**/ 1, kNan}, {2});
  EXPECT_TRUE(gives(logsumexp(y, {1}), {kInfinity, kInfinity, kNan}));
}

TEST_P(Edges, ARunningSumKeepsItsSmallTerms) {
  std::vector<double> terms(4001, 0x1p-25);
  terms[0] = 1;
  EXPECT_TRUE(gives(slice(cumsum(given(terms, {4001}), 1), 1, -1), {1 + 4000 * 0x1p-25}));
}

TEST_P(Edges, IgnoredPositionsCountForNothing) {
  const Value logits = given({-kInfinity, 0, /**/ 3, 3}, {2});
  const CrossEntropyOptions options{.label_smoothing = 0.1, .ignored_label = -100};
  const Value loss = cross_entropy(logits, given_labels({-100, 1}), options);
  EXPECT_TRUE(gives(loss, {std::log(2)}));
  EXPECT_TRUE(gives(grad(loss, logits), {0, 0, 0.45, -0.45}));
  const Value nothing = cross_entropy(logits, given_labels({-100, -100}), options);
  EXPECT_TRUE(gives(nothing, {0}));
  EXPECT_TRUE(gives(grad(nothing, logits), {0, 0, 0, 0}));
  const Value wrong = cross_entropy(logits, given_labels({-100, -1}), {.class_weights = {1, 2}, .ignored_label = -100});
  EXPECT_REFUSED(eval(wrong), "the label -1 is not one of the classes");
}

TEST_P(Edges, SigmoidReachesTheLeastNormalNumbers) {
  const double x = GetParam() == DType::float32 ? -86.5 : -707;
  EXPECT_TRUE(gives(log(sigmoid(given({x}))), {x}));
}

TEST_P(Edges, ActivationsHaveFiniteGradientsFarOut) {
  const Value x = given({-1e30, -1000, 1000, 1e30});
  EXPECT_TRUE(gives(grad(sum(sigmoid(x)), x), {0, 0, 0, 0}));
  EXPECT_TRUE(gives(grad(sum(tanh(x)), x), {0, 0, 0, 0}));
  EXPECT_TRUE(gives(grad(sum(erf(x)), x), {0, 0, 0, 0}));
  EXPECT_TRUE(gives(grad(sum(softplus(x)), x), {0, 0, 1, 1}));
  EXPECT_TRUE(gives(grad(sum(relu(x)), x), {0, 0, 1, 1}));
}

TEST_P(Edges, PowersHaveGradientsAtZeroAndNegativeBases) {
  const Value base = given({0, 0, 0, -2});
  const Value exponent = given({0, 1, 2, 3});
  const Value total = sum(pow(base, exponent));
  EXPECT_TRUE(gives(grad(total, base), {0, 1, 0, 12}));
  EXPECT_EQ(eval(grad(total, exponent)).at(2), 0);
}

TEST_P(Edges, TiesGoWhereTheHeadersSay) {
  const Value a = given({1, 1, 0, 1}, {2, 2, 1});
  const Value b = given({1, 1, 0, 1}, {2, 2, 1});
  EXPECT_TRUE(gives(grad(sum(maximum(a, b) + minimum(a, b)), a), {2, 2, 2, 2}));
  EXPECT_TRUE(gives(grad(sum(maximum(a, b) + minimum(a, b)), b), {0, 0, 0, 0}));
  EXPECT_TRUE(gives(grad(3 * max(a), a), {1, 1, 0, 1}));
  EXPECT_TRUE(gives(grad(sum(max_pool(a, 2)), a), {1, 0, 0, 0}));
  EXPECT_TRUE(gives(argmax(flatten(a)), {0}));
}

TEST_P(Edges, MaximaKeepNan) {
  const Value x = given(
      {kNan, 1, 2, 3, /**/ 1, 2, kNan, 3, /**/ 1, 2, 3, kNan, /**/ -kInfinity, -kInfinity, -kInfinity, -kInfinity},
      {2, 2, 1});
  EXPECT_TRUE(gives(max(x, {1, 2}), {kNan, kNan, kNan, -kInfinity}));
  EXPECT_TRUE(gives(max_pool(x, 2), {kNan, kNan, kNan, -kInfinity}));
  EXPECT_TRUE(gives(argmax(flatten(x)), {0, 2, 3, 0}));
}

TEST_P(Edges, SoftmaxIsStableForHugeLogits) {
  const Value logits = given({1e4, 0, -1e4, /**/ 1e30, 1e30, -kInfinity}, {3});
  const Value loss = softmax_cross_entropy(logits, given_labels({1, 0}));
  EXPECT_TRUE(gives(softmax(logits), {1, 0, 0, 0.5, 0.5, 0}));
  EXPECT_TRUE(gives(log_softmax(logits), {0, -1e4, -2e4, -std::log(2), -std::log(2), -kInfinity}));
  EXPECT_TRUE(gives(loss, {(1e4 + std::log(2)) / 2}));
  EXPECT_TRUE(gives(grad(loss, logits), {0.5, -0.5, 0, -0.25, 0.25, 0}));
}

TEST_P(Edges, ANanLogitSpoilsOnlyItsOwnRow) {
  EXPECT_TRUE(gives(softmax(given({0, kNan, 1, 1}, {2})), {kNan, kNan, 0.5, 0.5}));
}

TEST_P(Edges, BinaryCrossEntropyIsStableForHugeLogits) {
  const Value logits = given({1e30, -1e30, 1e4, -1e4});
  const Value loss = binary_cross_entropy(logits, given_labels({1, 0, 0, 1}));
  EXPECT_TRUE(gives(loss, {5e3}));
  EXPECT_TRUE(gives(grad(loss, logits), {0, 0, 0.25, -0.25}));
}

TEST_P(Edges, SparsityPullsSaturatedUnitsBack) {
  const Value activations = given({0, 1, 0.25, 0, 1, 0.25}, {3});
  const Value penalty = kl_sparsity(activations, 0.25);
  EXPECT_TRUE(std::isfinite(eval(penalty).item()));
  const Tensor slopes = eval(grad(penalty, activations));
  EXPECT_TRUE(std::isfinite(slopes.at(0)) && slopes.at(0) < -1) << slopes;
  EXPECT_TRUE(std::isfinite(slopes.at(1)) && slopes.at(1) > 1) << slopes;
  EXPECT_NEAR(slopes.at(2), 0, 1e-6);
}

TEST_P(Edges, LabelsAndIndicesOutOfRangeAreRefused) {
  const Value logits = given({1, 2, 3, 4}, {2});
  for (const int64_t wrong : {int64_t{2}, int64_t{-3}, std::numeric_limits<int64_t>::min()}) {
    const Value labels = given_labels({0, wrong});
    EXPECT_REFUSED(eval(softmax_cross_entropy(logits, labels)), text(wrong));
    EXPECT_REFUSED(eval(grad(softmax_cross_entropy(logits, labels), logits)), text(wrong));
    EXPECT_REFUSED(eval(one_hot(labels, 2)), text(wrong));
    EXPECT_BLAMED(eval(gather(logits, labels)), text("gather: the index ", wrong));
  }
  EXPECT_REFUSED(eval(binary_cross_entropy(slice(logits, 1, 1), given_labels({1, -1}))), "-1");
}

TEST_P(Edges, StopGradientStopsOnlyItsOwnPath) {
  const Value x = given({2, 3});
  EXPECT_TRUE(gives(grad(sum(x * stop_gradient(x)), x), {2, 3}));
}

INSTANTIATE_TEST_SUITE_P(, Edges, testing::Values(DType::float32, DType::float64), testing::PrintToStringParamName());

}  // namespace
}  // namespace plait
