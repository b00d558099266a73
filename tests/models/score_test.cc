#include <cmath>

#include "plait/ops/ops.h"
#include "tests/models/fixtures.h"

namespace plait::test {
namespace {

/// A model with no loss, as an imported one is.
Model model_of(const Dims& example, const Formula& output) {
  const Value x = input_of(example);
  x.graph().output("y", output(x));
  return Model(x.graph());
}

Examples three_class_rows() {
  return {Tensor::of<float>({4, 3}, {1, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1}), Tensor::of<int64_t>({4}, {0, 1, 1, 1})};
}

TEST(Score, CountsEachClass) {
  const Score scored = score(model_of({3}, [](const Value& x) { return 1 * x; }), three_class_rows());
  EXPECT_EQ(scored.rows, 4);
  EXPECT_EQ(scored.accuracy, 0.5);
  EXPECT_NEAR(scored.loss, std::log(std::exp(1) + 2) - 0.5, 1e-6);
  EXPECT_EQ(scored.confusion, Tensor::of<int64_t>({3, 3}, {1, 0, 0, 1, 1, 1, 0, 0, 0}));
  EXPECT_THAT(scored.class_accuracy, testing::ElementsAre(1, testing::DoubleEq(1.0 / 3), testing::IsNan()));
}

TEST(Score, AveragesPrecisionRecallAndF1OverTheClassesThatOccur) {
  const Score scored = score(model_of({3}, [](const Value& x) { return pad(x, {0, 0}, {0, 1}); }), three_class_rows());
  EXPECT_THAT(scored.class_precision, testing::ElementsAre(0.5, 1, 0, testing::IsNan()));
  EXPECT_DOUBLE_EQ(scored.precision.value(), 0.5);
  EXPECT_DOUBLE_EQ(scored.recall.value(), (1 + 1.0 / 3) / 3);
  EXPECT_DOUBLE_EQ(scored.f1.value(), (2.0 / 3 + 0.5) / 3);
  EXPECT_FALSE(scored.auc);
}

TEST(Score, TheAucCountsATieAsHalfAndRanksSaturatedAnswers) {
  const Model model = model_of({1}, [](const Value& x) { return sigmoid(x); });
  const Examples rows{Tensor::of<float>({5, 1}, {-1, 50, 50, 60, 40}), Tensor::of<int64_t>({5}, {0, 0, 1, 1, 1})};
  EXPECT_DOUBLE_EQ(score(model, rows).auc.value(), 4.5 / 6);
  EXPECT_FALSE(score(model, rows.slice(2, 5)).auc);
}

TEST(Score, KeepsTheWorstMistakesInOrder) {
  const Examples rows{Tensor({100, 1}), Tensor({100, 1})};
  for (int row = 0; row < 100; ++row) rows.y.set(row, row * 37 % 100);
  const Score scored = score(model_of({1}, [](const Value& x) { return 1 * x; }), rows, 7);
  ASSERT_EQ(scored.mistakes.size(), 12);
  for (int i = 0; i < 12; ++i) EXPECT_EQ(scored.mistakes[i].row * 37 % 100, 99 - i);
}

TEST(Score, TheBaselineAnswersWhatTrainingWouldGuess) {
  const Schema schema{.classes = {"a", "b", "c"}, .baseline = {.commonest = "a", .means = {1}}};
  const Tensor labels = three_class_rows().y;
  EXPECT_EQ(baseline_score(schema, labels).accuracy, 0.25);
  EXPECT_EQ(baseline_score({}, labels).accuracy, 0.75);
  const Tensor amounts = Tensor::of<float>({2, 1}, {2, 8});
  const Score guessed = baseline_score(schema, amounts);
  EXPECT_EQ(guessed.rmse, 5);
  EXPECT_EQ(guessed.mae, 4);
  EXPECT_DOUBLE_EQ(guessed.r2.value(), 1 - 50.0 / 18);
  EXPECT_TRUE(beats(baseline_score({}, amounts), guessed));
  EXPECT_FALSE(beats(guessed, guessed));
}

TEST(Score, ALastSoftmaxIsNotAppliedTwice) {
  const double expected = std::log(std::exp(1) + 2) - 0.5;
  for (const Formula& last :
       {Formula([](const Value& x) { return softmax(x); }), Formula([](const Value& x) { return log_softmax(x); })}) {
    const Model model = model_of({3}, last);
    EXPECT_TRUE(classifies(model.graph()));
    EXPECT_NEAR(score(model, three_class_rows()).loss, expected, 1e-6);
    const Model trainable = with_loss(model);
    EXPECT_NEAR(trainable.eval(trainable.graph().loss(), feeds_for(trainable.graph(), three_class_rows())).item(),
                expected, 1e-6);
    EXPECT_FALSE(model.graph().loss());
  }
}

TEST(Score, OneLogitMeansTwoClasses) {
  const Examples rows{Tensor::of<float>({3, 1}, {-2, 2, 2}), Tensor::of<int64_t>({3}, {0, 1, 0})};
  const Score scored = score(model_of({1}, [](const Value& x) { return sigmoid(x); }), rows);
  EXPECT_EQ(scored.confusion, Tensor::of<int64_t>({2, 2}, {1, 1, 0, 1}));
  EXPECT_NEAR(scored.loss, std::log1p(std::exp(-2)) + 2.0 / 3, 1e-6);
}

TEST(Score, IsTheSameAtAnyBatchSize) {
  const Model model = model_of({14, 14, 1}, [](const Value& x) { return dense(x, "layer", 10); });
  const Score whole = score(model, small_fashion().test);
  for (const int64_t batch_rows : {1, 7, 499, 100'000}) {
    const Score cut = score(model, small_fashion().test, batch_rows);
    EXPECT_EQ(cut.confusion, whole.confusion);
    EXPECT_NEAR(cut.loss, whole.loss, 1e-6);
  }
}

TEST(Score, ARegressionHasAnRmse) {
  const Examples rows{Tensor::of<float>({2, 2}, {1, 2, 3, 4}), Tensor::of<float>({2, 2}, {2, 4, 6, 4})};
  const Model model = model_of({2}, [](const Value& x) { return 2 * x; });
  EXPECT_EQ(score(model, rows).rmse, 2);
  EXPECT_EQ(score(model, rows).loss, 4);
  EXPECT_THAT([&] { score(model, {rows.x, Tensor({2, 1})}); }, fails_with("predicts 2 numbers"));
}

TEST(Score, RefusesLabelsThatTheModelCannotGive) {
  const Model model = model_of({3}, [](const Value& x) { return slice(x, 1, 0, 2); });
  const Examples rows = three_class_rows();
  EXPECT_THROW(score(model, {rows.x, Tensor::of<int64_t>({4}, {0, 1, 2, 0})}), Error);
  EXPECT_THAT([&] { score(model, {rows.x}); }, fails_with("no labels"));
}

TEST(Roles, ALossOnOneHotTargetsIsFedThem) {
  const Value x = input_of({3});
  Graph graph = x.graph();
  graph.loss(softmax_cross_entropy(x, graph.input("targets", {batch, 3})));
  EXPECT_EQ(feeds_for(graph, three_class_rows()).at(1).tensor,
            Tensor::of<float>({4, 3}, {1, 0, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0}));
}

TEST(Score, AConstantGuessAtLargeTargetsHasItsTrueError) {
  const Model model = model_of({1}, [](const Value& x) { return 0 * x + 1.7e9; });
  const Examples rows{Tensor({2, 1}), Tensor::of<double>({2, 1}, {1.7e9 - 30, 1.7e9 + 30})};
  EXPECT_EQ(score(model, rows).rmse, 30);
}

TEST(Score, ManyClassesAreCountedWithoutAConfusionMatrix) {
  constexpr int64_t kClasses = 100'000;
  const Model model = model_of({3}, [](const Value& x) { return pad(x, {0, 0}, {0, kClasses - 3}); });
  const Score scored = score(model, three_class_rows());
  EXPECT_FALSE(scored.confusion.defined());
  EXPECT_EQ(scored.accuracy, 0.5);
  EXPECT_EQ(scored.class_rows[1], 3);
  EXPECT_EQ(scored.class_accuracy[0], 1);
}

TEST(Roles, AnIntegerInputThatTheOutputReadsTakesExamples) {
  Graph graph;
  const Value tokens = graph.labels("tokens");
  graph.output("y", gather(graph.parameter("table", {5, 1}, init::glorot), tokens));
  EXPECT_EQ(examples_input(graph), tokens);
  EXPECT_FALSE(classifies(graph));
}

TEST(Roles, ARecordedTaskDecidesOverTheGraphsLooks) {
  const Model model = model_of({3}, [](const Value& x) { return dense(x, "layer", 2); });
  EXPECT_TRUE(classifies(model));
  set_schema(model, {.example = {3}, .regression = true});
  EXPECT_FALSE(classifies(model));
}

TEST(Roles, NormalizingTheWeightsIsNoPenalty) {
  const Value x = input_of({3});
  Graph graph = x.graph();
  const Value w = graph.parameter("w", {3, 3}, init::glorot);
  const Value y = matmul(x, w / sqrt(sum(square(w))));
  graph.output("y", y);
  Graph penalized = graph.clone();
  graph.loss(squared_error(y, x));
  penalized.loss(squared_error(penalized["y"], penalized["x"]) + l2(penalized["w"]));
  EXPECT_FALSE(has_weight_penalty(graph));
  EXPECT_TRUE(has_weight_penalty(penalized));
}

}  // namespace
}  // namespace plait::test
