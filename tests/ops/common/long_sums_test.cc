// Equal terms are the worst case for a running sum in float32, since all their rounding errors have one sign.

#include <cmath>

#include "plait/graph/model.h"
#include "tests/checks.h"
#include "tests/ops/table.h"

namespace plait {
namespace {

class LongSums : public testing::Test {
 protected:
  static constexpr double kTerm = 0.7F;

  /// An input whose elements are all kTerm.
  Value terms(const Dims& dims) { return given(Tensor::full(dims, kTerm)); }

  Value given(const Tensor& data, Kind kind = Kind::real) {
    feeds.emplace_back(text("x", feeds.size()), data);
    return graph.input(feeds.back().name, Shape::batch_like(data), kind);
  }

  testing::AssertionResult peaks_at(const Value& value, double expected, double tolerance = 4e-6) const {
    return agree(Model(graph).eval(max(value), feeds), Tensor::scalar(expected), tolerance);
  }

  Graph graph;
  Feeds feeds;
};

TEST_F(LongSums, KeepTheirDigitsInAMeanPool) {
  EXPECT_TRUE(peaks_at(mean_pool(terms({1, 1000, 1000, 1}), 1000), kTerm));
  EXPECT_TRUE(peaks_at(mean_pool(terms({1, 1, 100000, 3}), {1, 100000}), kTerm));
  EXPECT_TRUE(peaks_at(mean_pool(terms({1, 100000, 1, 3}), {100000, 1}), kTerm));
}

TEST_F(LongSums, KeepTheirDigitsInTheGradientOfOverlappingPools) {
  const Value windows = terms({1, 40, 40, 1});
  Tensor peak({1, 79, 79, 1});
  peak.set(39 * 79 + 39, 1);
  const Value images = given(peak);
  EXPECT_TRUE(peaks_at(pull_back(mean_pool(images, 40, 1), windows, images), kTerm));
  EXPECT_TRUE(peaks_at(pull_back(max_pool(images, 40, 1), windows, images), 1600 * kTerm));
}

TEST_F(LongSums, KeepTheirDigitsInReductions) {
  const Value x = terms({100000, 5});
  EXPECT_TRUE(peaks_at(mean(x), kTerm));
  EXPECT_TRUE(peaks_at(mean(x, {0}), kTerm));
  EXPECT_TRUE(peaks_at(mean(transpose(x), {1}), kTerm));
}

TEST_F(LongSums, KeepTheirDigitsInACyclicSum) {
  EXPECT_TRUE(peaks_at(cyclic_sum(terms({1, 1500}), 1, 0, 1500), 1500 * kTerm));
}

TEST_F(LongSums, KeepTheirDigitsInASoftmax) {
  constexpr int64_t kClasses = 1000000;
  Tensor logits({1, kClasses});
  logits.set(0, 1);
  EXPECT_TRUE(peaks_at(softmax(given(logits)), 1 / (1 + (kClasses - 1) * std::exp(-1))));
}

TEST_F(LongSums, KeepTheirDigitsWhereAnIndexRepeats) {
  constexpr int64_t kRows = 20000;
  const Value indices = given(Tensor({kRows}, DType::int64), Kind::integer);
  const Value upstream = terms({kRows, 2});
  for (const int64_t entries : {3, 40000}) {
    const Value table = graph.parameter(text("table", entries), {entries, 2}, init::zeros);
    EXPECT_TRUE(peaks_at(pull_back(gather(table, indices), upstream, table), kRows * kTerm)) << entries;
  }
}

TEST_F(LongSums, KeepTheirDigitsInProducts) {
  constexpr int64_t kTerms = 1000000;
  const Value x = terms({1, kTerms});
  const Value ones = graph.parameter("ones", {kTerms, 1}, init::constant(1));
  const Value filter = graph.parameter("filter", {1, 1, 1, 1}, init::zeros);
  const Value image = reshape(x, {batch, 1000, 1000, 1});
  const Value pair = concat({image, image}, 3);
  const Value depthwise = graph.parameter("depthwise", {1, 1, 1, 2}, init::zeros);
  // A GEMM adds up blocks of about 1,000 terms, and then the 1,000 blocks. Each addition may be off by 2^-24.
  const double tolerance = 2000 * 0x1p-24;
  EXPECT_TRUE(peaks_at(matmul(x, ones), kTerms * kTerm, tolerance));
  EXPECT_TRUE(peaks_at(conv2d(image, reshape(ones, {1000, 1000, 1, 1})), kTerms * kTerm, tolerance));
  EXPECT_TRUE(peaks_at(grad(sum(conv2d(image, filter)), filter), kTerms * kTerm, tolerance));
  EXPECT_TRUE(peaks_at(grad(sum(conv2d(pair, depthwise, {.groups = 2})), depthwise), kTerms * kTerm, tolerance));
}

}  // namespace
}  // namespace plait
