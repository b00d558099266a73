#include <cmath>

#include "plait/graph/autodiff.h"
#include "plait/models/support/linear_algebra.h"
#include "plait/ops/ops.h"
#include "tests/models/fixtures.h"

namespace plait::test {
namespace {

double logistic(double z) { return 1 / (1 + std::exp(-z)); }

TEST(Layers, WeightDecaySparesBiases) {
  const Value x = input_of({2});
  const Value decay = weight_decay(dense(x, "layer", 3, {.weights = init::constant(2)}), 0.1);
  const Model model(x.graph());
  model["layer.bias"].copy_from(Tensor::full({3}, 100));
  EXPECT_NEAR(model.eval(decay).item(), 0.1 / 2 * 6 * 4, 1e-6);
}

TEST(Layers, EachMapReadsAsManyInputsAsAsked) {
  const Tensor table = random_connections(12, 24, 6, Random(1));
  const Tensor reads = evaluate([](const Value& x) { return sum(x, {0}); }, table);
  EXPECT_EQ(reads, Tensor::full({24}, 6));
  EXPECT_FALSE(table == random_connections(12, 24, 6, Random(2)));
  EXPECT_THAT([] { random_connections(3, 4, 5, Random(1)); }, fails_with("cannot read 5 of 3"));
}

TEST(Layers, AMistakeNamesTheCallersLine) {
  EXPECT_THAT([] { conv(input_of({5}), "c", 2, 3); }, fails_with("builders_test.cc"));
}

TEST(Supervised, OneLogitGivesTwoProbabilities) {
  const Tensor both = evaluate([](const Value& z) { return class_probabilities(z); }, Tensor::of<float>({1, 1}, {2}));
  EXPECT_LT(largest_difference(both, Tensor::of<double>({2}, {logistic(-2), logistic(2)})), 1e-6);
}

TEST(Autoencoder, SparseLossIsItsFormula) {
  const Value x = input_of({1});
  const Autoencoder built = sparse_autoencoder(x, {.hidden = 1, .sparsity = 0.1, .decay = 0.2, .sparsity_weight = 3});
  const Model model(x.graph(), {.precision = DType::float64});
  model.weights().copy_from(Tensor::full({4}, 0.5));
  double error = 0;
  double mean_code = 0;
  for (const double input : {0.0, 1.0}) {
    const double code = logistic(0.5 * input + 0.5);
    error += std::pow(logistic(0.5 * code + 0.5) - input, 2) / 4;
    mean_code += code / 2;
  }
  const double kl = 0.1 * std::log(0.1 / mean_code) + 0.9 * std::log(0.9 / (1 - mean_code));
  EXPECT_NEAR(model.eval(built.loss, {{x, Tensor::of<double>({2, 1}, {0, 1})}}).item(), error + 0.1 * 0.5 + 3 * kl,
              1e-12);
}

TEST(Autoencoder, ARectifiedUnitThatIsOffStillLearns) {
  const Value x = input_of({1});
  const Autoencoder built = rectified_autoencoder(x, {{.hidden = 1}});
  const Value slope = grad(built.loss, x.graph()["encoder.decoder.bias"]);
  const Model model(x.graph());
  model["encoder.decoder.bias"].set(0, -10);
  EXPECT_NEAR(model.eval(slope, {{x, Tensor::full({1, 1}, 0.75)}}).item(), -0.75, 1e-6);
}

TEST(SparseCoding, TheTorusWrapsAround) {
  const Tensor corner({1, 16});
  corner.set(0, 1);
  EXPECT_EQ(evaluate([](const Value& x) { return torus_sum(x, 3); }, corner),
            Tensor::of<float>({1, 16}, {1, 1, 0, 1, 1, 1, 0, 1, 0, 0, 0, 0, 1, 1, 0, 1}));
  EXPECT_THAT([] { torus_sum(input_of({15}), 3); }, fails_with("do not fill a square"));
}

TEST(SparseCoding, LossIsItsFormula) {
  const Value x = input_of({1});
  const SparseCoding built = sparse_coding(x, {.bases = 1, .sparsity_weight = 0.5, .epsilon = 5, .decay = 0.25});
  const Model model(x.graph(), {.rows = 2});
  model.weights().copy_from(Tensor::full({3}, 2));
  EXPECT_NEAR(model.eval(built.loss, {{x, Tensor::of<float>({2, 1}, {1, 3})}}).item(), (9 + 1) / 2.0 + 0.5 * 6 + 1,
              1e-5);
}

TEST(Rica, FiltersHaveUnitLengthWhateverTheWeights) {
  const Value x = input_of({6});
  const Value lengths = sum(square(rica(x, {.features = 9}).filters), {0});
  EXPECT_LT(largest_difference(Model(x.graph()).eval(lengths), Tensor::full({9}, 1)), 1e-6);
}

TEST(Orthonormalizer, GivesThePolarFactor) {
  // The polar factor Q of W is the one orthonormal matrix for which QᵀW is symmetric and positive.
  for (const double scale : {1e-3, 1.0, 1e4}) {
    const Tensor w = evaluate([=](const Value& x) { return scale * x; }, normal_tensor({20, 17}));
    const Tensor q = w.clone();
    Orthonormalizer(20, 17)(q);
    EXPECT_LT(orthonormality_error(q), 1e-6);
    const Value x = input_like(q);
    const Value overlap = matmul(x, x.graph().input("w", x.shape()), {.transpose_a = true}) / scale;
    const auto both = Model(x.graph()).eval({overlap, transpose(overlap)}, {{x, q}, {"w", w}});
    EXPECT_LT(largest_difference(both[0], both[1]), 1e-4);
    EXPECT_GT(symmetric_eigenpairs(both[0]).values.at(16), 0);
  }
}

TEST(Orthonormalizer, RefusesDependentColumns) {
  const Tensor w = Tensor::of<float>({2, 2}, {1, 0, 1, 0});
  EXPECT_THAT([&] { Orthonormalizer(2, 2)(w); }, fails_with("not independent"));
}

TEST(LinearAlgebra, ASingularSystemGetsItsSmallestSolution) {
  const Tensor gram = Tensor::full({2, 2}, 1);
  EXPECT_LT(largest_difference(solve_ridge(gram, 0, Tensor::full({2, 1}, 4)), Tensor::full({2}, 2)), 1e-12);
  EXPECT_LT(largest_difference(solve_ridge(gram, 2, Tensor::full({2, 1}, 4)), Tensor::full({2}, 1)), 1e-12);
}

TEST(Compose, APrependedModelEqualsItsTwoHalves) {
  const Value features = input_of({4});
  const Model head(mark_classifier(softmax_regression(features, labels_for(features), 3)), {.seed = 5});
  head.weights().copy_from(normal_tensor({12}));
  const Formula first = [](const Value& x) { return mean_pool(x, 2); };
  const Tensor raw = normal_tensor({7, 4, 4, 1});
  const Model whole = prepend(first, raw, head);
  EXPECT_LT(largest_difference(output_of(whole, "logits", raw),
                               output_of(head, "logits", evaluate(first, raw).reshaped({7, 4}))),
            1e-6);
  EXPECT_TRUE(whole.graph().loss());
}

TEST(Pictures, FiltersBecomeTiles) {
  const Tensor weights = Tensor::of<float>({2, 3}, {1, 2, 3, 4, 5, 6});
  EXPECT_EQ(mosaic_of_filters(weights, {1, 2, 1}).tiles, Tensor::of<float>({3, 1, 2, 1}, {1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(mosaic_of_rows(weights, {1, 3, 2}).tiles, Tensor::of<float>({2, 1, 3, 1}, {1, 3, 5, 2, 4, 6}));
}

}  // namespace
}  // namespace plait::test
