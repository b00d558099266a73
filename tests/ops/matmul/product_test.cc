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

/// Small integers, of which all but about one in `spacing` are made zero.
Tensor thinned_integers(const Dims& dims, int64_t spacing) {
  const Tensor tensor = integer_tensor(dims, Random(1), -3, 4);
  for (int64_t i = 0; spacing > 1 && i < tensor.size(); ++i) {
    if (Random(5).below(spacing, i) != 0) tensor.data<int64_t>()[i] = 0;
  }
  return tensor;
}

/// Freivalds's check: v·(A·B + bias) equals (v·A)·B + v·bias for a random v, in quadratic time.
void expect_exact_products(int64_t rows, int64_t steps, int64_t columns, const std::vector<ModelOptions>& settings,
                           bool sparse = false) {
  const Tensor left = thinned_integers({rows, steps}, sparse ? 20 : 1);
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
    for (const int64_t columns : {1, 2, 3, 4, 5, 8, 11, 16, 21, 24, 32, 40, 45, 64, 70}) {
      expect_exact_products(
          rows, rows + columns % 7 * 3, columns,
          {{.execution = {.plain = true}}, {.precision = DType::float64, .execution = {.threads = 1}}});
    }
  }
}

TEST(Products, OfOneRowAreExactInEveryWidth) {
  for (int64_t columns = 33; columns <= 290; columns += columns < 130 ? 7 : 15) {
    for (const bool sparse : {false, true}) {
      expect_exact_products(
          1, 20 + columns % 50, columns,
          {{.execution = {.plain = true}}, {.precision = DType::float64, .execution = {.threads = 1}}}, sparse);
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

TEST(Products, OfAColumnAndARowAreExact) {
  for (const int64_t columns : {1, 3, 8, 15, 16, 21, 100}) {
    Graph graph;
    const Value a = graph.input("a", {37, 1});
    const Value b = graph.input("b", {1, columns});
    const Feeds feeds{{a, integer_tensor({37, 1}, Random(1), -3, 4)},
                      {b, integer_tensor({1, columns}, Random(2), -3, 4)}};
    for (const DType precision : {DType::float32, DType::float64}) {
      const Model model(graph, {.precision = precision});
      EXPECT_EQ(elements_of(model.eval(matmul(a, b), feeds)), elements_of(model.eval(a * b, feeds))) << columns;
    }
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

TEST(Products, AreExactInEveryWidthOfTheSparseKernel) {
  for (int64_t columns = 19; columns <= 340; columns += 15) {
    expect_exact_products(16 + columns % 23, 40 + columns % 97, columns, {{.execution = {.threads = 1}}}, true);
  }
  expect_exact_products(1030, 65, 50, {{.execution = {.plain = true}}}, true);
}

TEST(Products, KeepANanAmongZeros) {
  Graph graph;
  const Value a = graph.input("a", {70, 70});
  const Value ones = graph.parameter("b", {70, 64}, init::constant(1));
  const Tensor lone = Tensor::full({70, 70}, 0);
  lone.set(37 * 70 + 37, NAN);
  for (const bool transposed : {false, true}) {
    const Tensor result = Model(graph).eval(matmul(a, ones, {.transpose_a = transposed}), {{a, lone}});
    for (int64_t i = 0; i < result.size(); ++i)
      ASSERT_TRUE(i / 64 == 37 ? std::isnan(result.at(i)) : result.at(i) == 0) << i;
  }
}

TEST(Products, AreExactWhenOnlySomeTilesAreSparse) {
  constexpr int64_t kTile = 48;
  Graph graph;
  const Value a = graph.input("a", {batch, 70});
  const Value b = graph.parameter("b", {70, 90}, init::zeros);
  const Value product = matmul(a, b);
  const Value summed = matmul(a, product, {.transpose_a = true});
  ModelOptions options = packed();
  options.execution.tile_rows = kTile;
  const Model tiled(graph, options);
  const Model plain(graph, {.precision = DType::float64, .execution = {.plain = true}});
  for (int sparse_tiles = 0; sparse_tiles < 8; ++sparse_tiles) {
    const Tensor left = thinned_integers({3 * kTile, 70}, 1);
    for (int tile = 0; tile < 3; ++tile) {
      if ((sparse_tiles >> tile & 1) != 0)
        left.slice(tile * kTile, (tile + 1) * kTile).copy_from(thinned_integers({kTile, 70}, 9));
    }
    // New weights show a copy that was kept from the run before.
    const Tensor weights = integer_tensor({70, 90}, Random(sparse_tiles), -3, 4);
    for (const Model& model : {tiled, plain}) model[b].copy_from(weights);
    for (const Value& result : {product, summed}) {
      EXPECT_EQ(tiled.eval(result, {{a, left}}).to(DType::float64), plain.eval(result, {{a, left}})) << sparse_tiles;
    }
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
