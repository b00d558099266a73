#include "plait/graph/program.h"
#include "plait/optim/gradient_check.h"
#include "tests/models/fixtures.h"

namespace plait::test {
namespace {

TEST(Signature, ReadsEveryOptionInAnyCase) {
  const Signature signature(" c:12@5X3,RELU,sc:2,Stride:2,pad:1\tP:2x3,max  f:30,tanh,dropout:0.25 F ");
  ASSERT_EQ(signature.layers().size(), 4U);
  const Layer& conv = signature.layers()[0];
  EXPECT_EQ(conv.name, "c1");
  EXPECT_EQ(conv.units, 12);
  EXPECT_EQ(conv.window, Extent(5, 3));
  EXPECT_EQ(conv.activation, Activation::relu);
  EXPECT_EQ((Dims{conv.reads, conv.stride, conv.padding}), (Dims{2, 2, 1}));
  EXPECT_TRUE(signature.layers()[1].max);
  EXPECT_EQ(signature.layers()[2].activation, Activation::tanh);
  EXPECT_EQ(signature.layers()[2].dropout, 0.25);
  EXPECT_TRUE(signature.supervised());

  const Signature stack("A:20,sparsity:0.1 a:10,dropout:0.5");
  EXPECT_FALSE(stack.supervised());
  EXPECT_EQ(stack.encoders()[0].sparsity, 0.1);
  EXPECT_EQ(stack.encoders()[1].dropout, 0.5);
}

TEST(Signature, NamesEachMistakeInOneLine) {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {" ", "is empty"},
      {"X:3 F", "layer 'X:3': a layer is"},
      {",relu F", "a layer is"},
      {"F: F", "'' is not a whole number"},
      {"F:0 F", "from 1 to 1000000"},
      {"F:-3 F", "'-3' is not"},
      {"F:99999999999999999999 F", "is not a whole number"},
      {"F:10x F", "'10x' is not"},
      {"C:12 F", "needs a window"},
      {"C:12@5 F", "HEIGHTxWIDTH"},
      {"C:12@5x5x5 F", "the window's width"},
      {"P:2x2,relu F", "'relu' is not one of its options: mean, max"},
      {"F:10,relu:2 F", "'relu:2' is not one of"},
      {"F:10,dropout F", "dropout:N"},
      {"F:10, F", "'' is not one of"},
      {"F:10,relu,tanh F", "repeats or contradicts"},
      {"C:2@2x2,pad:1,pad:2 F", "repeats or contradicts"},
      {"F:10,dropout:1 F", "from 0 to below 1"},
      {"A:10,sparsity:nan", "above 0 and below 1"},
      {"F,relu", "not one of its options"},
      {"F F", "nothing can follow"},
      {"F:10", "must end in a bare F or an A"},
      {"F:10 C:2@2x2 F", "needs images, but follows 'F:10'"},
      {"F:10,bn,relu,bn F", "repeats or contradicts"},
      {"R F", "the number of maps"},
      {"R:8,relu F", "not one of its options: stride:N"},
      {"G:2 F", "has no size"},
      {"G R:8 F", "needs images, but follows 'G'"},
      {"LSTM:8 P:2x2 F", "needs images, but follows 'LSTM:8'"},
      {"F:10 GRU:8 F", "needs images or sequences, but follows 'F:10'"},
      {"G G F", "needs images or sequences, but follows 'G'"},
      {"LSTM:8", "must end in a bare F or an A"},
      {"F:10 A:5", "autoencoders come first"},
      {std::string(5000, 'F'), "FFF...'"},
  };
  for (const auto& mistake : mistakes) {
    EXPECT_THAT([&] { const Signature signature(mistake.first); }, fails_with(mistake.second)) << mistake.first;
  }
  std::string deep;
  for (size_t i = 0; i < Signature::kMaxLayers; ++i) deep += "F:1 ";
  EXPECT_THAT([&] { const Signature signature(deep + "F"); }, fails_with("at most 1000 layers"));
}

TEST(Signature, NamesTheLayerThatDoesNotFitTheData) {
  EXPECT_THAT(
      [] {
        Signature("C:2@5x5 P:5x5 F").apply(input_of({8, 8, 1}), 2);
      },
      fails_with("layer 'P:5x5': its window is larger than its input, which is 4x4"));
  EXPECT_THAT([] { Signature("C:2@5x5 F").apply(input_of({64}), 2); }, fails_with("needs images"));
  EXPECT_THAT([] { Signature("G F").apply(input_of({64}), 2); }, fails_with("or sequences, but an example is [64]"));
  EXPECT_THAT([] { Signature("C:2@3x3,sc:2 F").apply(input_of({8, 8, 1}), 2); }, fails_with("cannot read 2 of 1"));
  for (const char* text : {"C:551551@2x1,sc:1 F", "C:1000000@1x1 C:2000@1x1,sc:1 F"}) {
    EXPECT_THAT([&] { Signature(text).apply(input_of({8, 8, 1}), 2); }, fails_with("at most 2048 maps"));
  }
}

TEST(Signature, BuildsTheShapesAndNamesThatItSays) {
  const Value x = input_of({28, 28, 1});
  const Value logits = Signature("C:4@5x5,stride:2,pad:2 P:2x2 F:30 F").apply(x, 7);
  EXPECT_EQ(x.graph()["c1"].shape(), (Shape{batch, 14, 14, 4}));
  EXPECT_EQ(x.graph()["f3.weights"].shape(), (Shape{196, 30}));
  EXPECT_EQ(logits.shape(), (Shape{batch, 7}));
}

TEST(Signature, BuildsWhatTheBuildersDo) {
  const auto expect_same = [](const char* text, const Dims& example, const Formula& features, const char* last) {
    Dims dims = example;
    dims.insert(dims.begin(), 3);
    const Tensor rows = normal_tensor(dims);
    EXPECT_EQ(evaluate([&](const Value& x) { return Signature(text).apply(x, 2); }, rows),
              evaluate([&](const Value& x) { return dense(features(x), last, 2); }, rows))
        << text;
  };
  const Formula resnet = [](const Value& x) {
    const Value stem = relu(batch_norm(conv(x, "c1", 2, 3, {.bias = false}), "c1"));
    const Value pooled = max(residual_block(stem, "r2", 3, 2), {1, 2});
    return sigmoid(batch_norm(dense(pooled, "f4", 4, {.bias = false}), "f4"));
  };
  expect_same("C:2@3x3,bn,relu R:3,stride:2 G,max F:4,bn F", {6, 5, 1}, resnet, "f5");
  const Formula both_ways = [](const Value& x) {
    const Value states = lstm(reshape(x, {batch, 4, 6}), "lstm1", 3);
    return concat({gru(states, "gru2", 2).last, gru(states, "gru2.reverse", 2, {.reverse = true}).last}, 1);
  };
  expect_same("LSTM:3,dropout:0.5 GRU:2,bi F", {4, 3, 2}, both_ways, "f3");
  const Formula averaged = [](const Value& x) { return global_mean_pool(gru(reshape(x, {batch, 5, 1}), "gru1", 2)); };
  expect_same("gru:2 G F", {5}, averaged, "f3");
}

TEST(Signature, TrainsNormalizedAndRecurrentLayers) {
  for (const char* text : {"C:2@2x2,stride:2,bn,relu R:3,stride:2 G F", "P:2x2 GRU:4,bi F", "LSTM:4 G F:4,bn F"}) {
    const Settings settings{
        {"model", {text}}, {"optimizer", {"adam"}}, {"rate", {"0.03"}}, {"batch", {"8"}}, {"epochs", {"10"}}};
    EXPECT_GT(run_named("train", striped_images(32), settings).metric("train_accuracy"), 0.9) << text;
  }
}

TEST(Signature, RefusesTheBatchNormOfOneRow) {
  const Settings settings{{"model", {"F:4,bn F"}}, {"batch", {"1"}}};
  EXPECT_THAT([&] { run_named("train", blob_table(), settings); },
              fails_with("at least 2 for the batch norm that keeps f1."));
}

TEST(Signature, DropoutActsOnlyInTraining) {
  const Value x = input_of({50});
  const Value logits = Signature("F,dropout:0.5").apply(x, 2);
  const Model model(x.graph());
  const Value plain = input_of({50});
  const Value plain_logits = Signature("F").apply(plain, 2);
  const Feeds feeds{{"x", normal_tensor({3, 50})}};
  EXPECT_EQ(model.eval(logits, feeds), Model(plain.graph()).eval(plain_logits, feeds));
  EXPECT_FALSE(Program(model, {logits}, {.training = true})(feeds)[0] == model.eval(logits, feeds));
}

TEST(Signature, SmoothNetworksPassTheGradientCheck) {
  for (const char* text : {"C:3@3x3,tanh,stride:2,pad:1 P:2x2 C:4@2x2,sc:2,softplus F:5,dropout:0.3 F", "F",
                           "C:2@2x2,bn,tanh GRU:2,bi LSTM:2,dropout:0.2 G F:3,bn F"}) {
    for (const Problem& problem : signature_problems(text, 1)) {
      EXPECT_LT(check_gradient(problem.model, problem.feeds).relative_error, 1e-9) << text;
    }
  }
}

TEST(Signature, AStackIsCheckedBeforeAndAfterFineTuning) {
  const Dataset table = blob_table();
  const std::vector<Problem> problems = signature_problems("A:4,sparsity:0.2 A:3,dropout:0.2 F", 1, &table);
  ASSERT_EQ(problems.size(), 2U);
  for (const Problem& problem : problems) EXPECT_LT(check_gradient(problem.model, problem.feeds).relative_error, 1e-7);
}

}  // namespace
}  // namespace plait::test
