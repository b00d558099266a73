#include <cmath>
#include <numeric>

#include <gmock/gmock.h>

#include "plait/graph/autodiff.h"
#include "plait/graph/program.h"
#include "plait/graph/runtime/profile.h"
#include "plait/ops/ops.h"
#include "tests/checks.h"

namespace plait {
namespace {

// Products too many or too large for the table. Their elements are small integers, so each result must be exact.

/// A row vector times a matrix.
std::vector<double> times_matrix(const std::vector<double>& vector, const Tensor& matrix) {
  const int64_t rows = matrix.dim(0);
  const int64_t columns = matrix.dim(1);
  std::vector<double> result(columns);
  const Tensor doubles = matrix.to(DType::float64);
  const double* element = doubles.data<double>();
  const double* from = vector.data();
  double* to = result.data();
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) to[j] += from[i] * *element++;
  }
  return result;
}

/// Freivalds's check: v·(A·B + bias) equals (v·A)·B + v·bias for a random v, in quadratic time.
void expect_exact_products(int64_t rows, int64_t steps, int64_t columns, const std::vector<ModelOptions>& settings,
                           bool sparse = false) {
  const Tensor left = integer_tensor({rows, steps}, Random(1), -3, 4);
  for (int64_t i = 0; sparse && i < left.size(); ++i) left.data<int64_t>()[i] *= Random(5).below(20, i) == 0 ? 1 : 0;
  const Tensor right = integer_tensor({steps, columns}, Random(2), -3, 4);
  const Tensor shift = integer_tensor({1, columns}, Random(3), -3, 4);
  const std::vector<double> probe = elements_of(integer_tensor({rows}, Random(4), 1, 1000));
  std::vector<double> expected = times_matrix(times_matrix(probe, left), right);
  for (int64_t j = 0; j < columns; ++j) expected[j] += std::reduce(probe.begin(), probe.end()) * shift.at(j);

  Graph graph;
  const Value a = graph.input("a", {rows, steps});
  const Value b = graph.input("b", {steps, columns});
  const Value bias = graph.input("bias", {columns});
  const Feeds feeds = {{a, left}, {b, right}, {bias, shift}};
  for (const Value& product :
       {matmul(a, b), matmul(transpose(a), b, {.transpose_a = true}), matmul(a, transpose(b), {.transpose_b = true})}) {
    for (const ModelOptions& options : settings) {
      const Tensor result = Model(graph, options).eval(product + bias, feeds);
      EXPECT_TRUE(times_matrix(probe, result) == expected)
          << rows << " x " << steps << " x " << columns << ", node " << product.id();
    }
  }
}

ModelOptions packed(DType precision = DType::float32) {
  return {.precision = precision,
          .execution = {.threads = 1, .disabled = {"gemm", "dots", "swapped", "transpose-to-fill-lanes"}}};
}

TEST(Products, AreExactInEveryRegisterTile) {
  for (int64_t rows = 1; rows <= 13; ++rows) {
    for (const int64_t columns : {1, 2, 3, 4, 5, 8, 11, 16, 21, 32, 45, 64, 70}) {
      expect_exact_products(
          rows, rows + columns % 7 * 3, columns,
          {{.execution = {.plain = true}}, {.precision = DType::float64, .execution = {.threads = 1}}});
    }
  }
}

TEST(Products, AreExactWhenCutIntoBlocksAndSharedAmongThreads) {
  const std::vector<ModelOptions> settings = {{.execution = {.plain = true}}, {.execution = {.threads = 3}}, packed()};
  for (const bool sparse : {false, true}) {
    expect_exact_products(30, 2100, 10, settings, sparse);
    expect_exact_products(1, 1100, 1000, settings, sparse);
    expect_exact_products(150, 20, 470, settings, sparse);
    expect_exact_products(70, 300, 66, settings, sparse);
    expect_exact_products(1100, 1000, 1, settings, sparse);
    expect_exact_products(100, 1, 100, settings, sparse);
    expect_exact_products(100, 1, 15, settings, sparse);
  }
}

TEST(Products, AreExactWithRaggedColumns) {
  for (const int64_t columns : {17, 36, 61, 99}) {
    for (const bool sparse : {false, true})
      expect_exact_products(270, 150, columns,
                            {{.execution = {.threads = 1}}, {.precision = DType::float64, .execution = {.threads = 1}}},
                            sparse);
  }
}

TEST(Products, AreExactWithFoldedColumns) {
  for (int64_t columns = 1; columns <= 31; columns += columns < 25 ? 1 : 3) {
    expect_exact_products(5 + columns, 16 + columns % 5, columns, {packed(), packed(DType::float64)});
  }
}

TEST(Products, KeepAnInfinityThatFoldingLoadsTwice) {
  Graph graph;
  const Value a = graph.input("a", {batch, 17});
  const Value product = matmul(a, graph.parameter("b", {17, 2}, init::constant(1)));
  const Tensor row = Tensor::full({1, 17}, 1);
  row.set(15, HUGE_VAL);
  for (const DType precision : {DType::float32, DType::float64}) {
    EXPECT_EQ(Model(graph, packed(precision)).eval(product, {{a, row}}).at(1), HUGE_VAL);
  }
}

TEST(Products, AreExactWithWeightsPackedOnceForAllTiles) {
  // The larger weights have several blocks of rows, or of columns.
  for (const auto& [depth, columns] : {std::pair<int64_t, int64_t>{150, 35}, {1030, 20}, {21, 468}}) {
    for (const bool transposed : {false, true}) {
      Graph graph;
      const Value a = graph.input("a", {batch, depth});
      const Dims dims = transposed ? Dims{columns, depth} : Dims{depth, columns};
      const Value product =
          matmul(a, graph.parameter("b", {dims[0], dims[1]}, init::zeros), {.transpose_b = transposed});
      const Feeds feeds{{a, integer_tensor({50, depth}, Random(1), -3, 4)}};
      ModelOptions options = packed();
      options.execution.threads = 2;
      options.execution.tile_rows = 11;
      const Model tiled(graph, options);
      const Model plain(graph, {.execution = {.plain = true}});
      for (const uint64_t seed : {2, 3}) {
        const Tensor weights = integer_tensor(dims, Random(seed), -3, 4).to(DType::float32);
        for (const Model& model : {tiled, plain}) model[graph["b"]].copy_from(weights);
        EXPECT_EQ(tiled.eval(product, feeds), plain.eval(product, feeds)) << product;
      }
    }
  }
}

TEST(Products, AreExactWhenTheirSumsOverTilesAreTurned) {
  for (const int64_t columns : {3, 10, 20, 60, 101}) {
    Graph graph;
    const Value a = graph.input("a", {batch, 64});
    const Value b = graph.input("b", {batch, columns});
    const Feeds feeds{{a, integer_tensor({1000, 64}, Random(1), -3, 4)},
                      {b, integer_tensor({1000, columns}, Random(2), -3, 4)}};
    const Tensor expected = Model(graph, {.execution = {.plain = true}}).eval(matmul(transpose(a), b), feeds);
    const Model tiled(graph, {.execution = {.threads = 2, .tile_rows = 96}});
    EXPECT_EQ(tiled.eval(matmul(a, b, {.transpose_a = true}), feeds), expected) << columns;
  }
}

TEST(Products, AreExactWhenMoreThreadsThanRowsShareTheWeights) {
  Graph graph;
  const Value a = graph.input("a", {batch, 4});
  const Value b = graph.parameter("b", {4, 400'000}, init::from(integer_tensor({4, 400'000}, Random(1), -3, 4)));
  const Value product = matmul(a, b) + graph.parameter("bias", {400'000}, init::constant(1));
  const auto profile = std::make_shared<Profile>();
  Program split(Model(graph, {.execution = {.threads = 5, .profile = profile}}), {product}, {.training = true});
  Program by_columns(Model(graph, {.execution = {.threads = 5, .disabled = {"split-k"}}}), {product},
                     {.training = true});
  // The second run finds the first one's numbers in its memory.
  for (const int64_t rows : {4, 3}) {
    const Feeds feeds{{a, integer_tensor({rows, 4}, Random(rows), -3, 4)}};
    const Tensor expected = Model(graph, {.execution = {.plain = true}}).eval(product, feeds);
    EXPECT_EQ(split(feeds)[0], expected);
    EXPECT_EQ(by_columns(feeds)[0], expected);
  }
  EXPECT_THAT(text(*profile), testing::HasSubstr("in 5 parts: by split-k"));
}

TEST(Products, GiveTheSameWhenThreadsShareOutTheWeights) {
  Graph graph;
  const Value images = graph.input("x", {batch, 23, 19});
  const Value x = flatten(images);
  const Value first = graph.parameter("first", {437, 301}, init::glorot);
  const Value second = graph.parameter("second", {301, 330}, init::glorot);
  const Value hidden = matmul(x, first) + graph.parameter("bias", {301}, init::normal(1));
  const Value deep = l2(tanh(matmul(hidden, second)));
  const Value tied = squared_error(matmul(tanh(hidden), first, {.transpose_b = true}), x);
  const Value also_read_whole = deep + sum(max(x, {0}));

  std::vector<int64_t> rows(45);
  for (size_t i = 0; i < rows.size(); ++i) rows[i] = Random(3).below(48, i);
  for (const DType fed : {DType::uint8, DType::float32}) {
    const Tensor data = integer_tensor({48, 23, 19}, Random(1), 0, fed == DType::uint8 ? 256 : 2).to(fed);
    const Feeds feeds{{images, fed == DType::uint8 ? data.as_pixels() : data}};
    for (const Value& loss : {deep, tied, also_read_whole}) {
      std::vector<Value> outputs = grad(loss, graph.parameters());
      outputs.push_back(loss);
      const auto run = [&](const Execution& execution, std::span<const int64_t> listed) {
        Program program(Model(graph, {.execution = execution}), outputs, {.training = true});
        program.bind(feeds);
        return listed.empty() ? program.run() : program.run(listed);
      };
      for (const int threads : {2, 3, 9}) {
        const std::span listed(rows.data(), threads == 3 ? 0 : rows.size());
        EXPECT_TRUE(agree(run({.threads = threads}, listed), run({.plain = true}, listed), rounding_of(DType::float32)))
            << loss << " on " << threads << " threads";
      }
    }
  }
}

}  // namespace
}  // namespace plait
