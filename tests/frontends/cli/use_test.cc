#include "plait/frontends/data/arrays.h"
#include "plait/graph/io/model_file.h"
#include "plait/ops/ops.h"
#include "tests/frontends/cli/program.h"

namespace plait::cli_test {
namespace {

/// Leaves a classifier of flowers.csv in flowers/.
void train_on_flowers() {
  plait_output("train --model 'F:5,tanh F' --data flowers.csv --optimizer lbfgs --out flowers");
}

/// Leaves sum.plait, whose output is a + 2·b.
void save_weighted_sum() {
  Graph g;
  const Value a = g.input("a", {batch, 2});
  g.output("sum", a + g.name("twice", 2 * g.input("b", {batch, 2})));
  save(Model(g), "sum.plait");
}

TEST_F(Cli, EvalRepeatsTheTestFigureInEachFormatAndBatchSize) {
  const double accuracy = plait_figures("train --model 'F:6 F' --data bars --epochs 2 --out out").at("test_accuracy");
  plait_output("convert out/model.plait net.txtpb");
  plait_output("convert net.txtpb net.onnx");
  for (const std::string model : {"out/model.plait", "out --batch 7", "net.txtpb", "net.onnx"}) {
    const auto figures = plait_figures("eval " + model + " --data bars");
    EXPECT_EQ(figures.at("accuracy"), accuracy) << model;
    EXPECT_EQ(figures.at("rows"), 60);
    EXPECT_GT(figures.at("loss"), 0);
  }
}

TEST_F(Cli, EvalTabulatesTheClasses) {
  train_on_flowers();
  EXPECT_THAT(plait_output("eval flowers flowers.csv"), testing::ContainsRegex("\nrose +30 +100.00% +0 +0 +30\n"));
  expect_refusal("eval flowers", 1, "--data");
}

TEST_F(Cli, PredictSpellsLabelsAsTheDataDidAndMatchesColumnsByName) {
  train_on_flowers();
  shell(R"(printf 'length,width\n350,1.5\n350,5.5\n950,1.5\n' >new.csv)");
  EXPECT_EQ(plait_output("predict flowers/model.plait --data new.csv"), "rose\n'=iris\n\"lily, white\"\n");
  EXPECT_THAT(lines_of(plait_output("predict flowers new.csv --probabilities")).at(0),
              testing::MatchesRegex("rose,[-e.0-9]+,[-e.0-9]+,(1|0\\.9[0-9]*)"));
  EXPECT_EQ(lines_of(plait_output("predict flowers flowers.csv")).size(), 90);
}

TEST_F(Cli, PredictWritesTensors) {
  train_on_flowers();
  plait_output("predict flowers flowers.csv --output first.npy");
  plait_output("predict flowers flowers.csv --output all.npz");
  plait_output("predict flowers flowers.csv --output hidden.npy --node f1");
  EXPECT_EQ(read_array("first.npy"), read_array("all.npz:logits"));
  EXPECT_EQ(read_array("all.npz:probabilities").dims(), (Dims{90, 3}));
  EXPECT_EQ(read_array("hidden.npy").dims(), (Dims{90, 5}));
  expect_refusal("predict flowers flowers.csv --node nothing --quiet", 1, "nothing");
}

TEST_F(Cli, PredictFeedsNamedInputsAsTheyAre) {
  save_weighted_sum();
  write_npy("a.npy", Tensor::of<float>({2, 2}, {0.5, 0, 0, -1}));
  write_npy("b.npy", Tensor::of<uint8_t>({2, 2}, {1, 2, 3, 255}));
  EXPECT_EQ(plait_output("predict sum.plait --input a=a.npy --input b=b.npy"), "2.5,4\n6,509\n");
  EXPECT_EQ(plait_output("predict sum.plait --input b=b.npy --node twice"), "2,4\n6,510\n");
  expect_refusal("predict sum.plait --input c=a.npy", 2, "no input 'c'; it has a, b");
  expect_refusal("predict sum.plait --input a=a.npy a=b.npy", 2, "given twice");
  expect_refusal("predict sum.plait --input a=a.npy", 1, "b");
}

TEST_F(Cli, ARegressionAndAnAutoencoderPredictNumbers) {
  plait_output("train --model F --data flowers.csv --label length --ignore species --optimizer lbfgs --out length");
  EXPECT_NEAR(std::stod(lines_of(plait_output("predict length flowers.csv --ignore species")).at(0)), 600, 300);
  EXPECT_GT(plait_figures("eval length flowers.csv --ignore species").at("rmse"), 0);
  expect_refusal("predict length flowers.csv --probabilities", 2, "needs a model with classes");

  const double rmse = plait_figures("train --model A:2 --data bars --epochs 1 --out codes").at("test_rmse");
  EXPECT_DOUBLE_EQ(plait_figures("eval codes bars").at("rmse"), rmse);
  EXPECT_THAT(lines_of(plait_output("predict codes bars")),
              testing::Each(testing::MatchesRegex("[-e.0-9]+,[-e.0-9]+")));
}

TEST_F(Cli, GradcheckTakesRecipesSignaturesAndFiles) {
  train_on_flowers();
  for (const std::string model : {"digit-autoencoder", "'C:2@3x3,tanh P:2x2 F'", "flowers/model.plait"}) {
    EXPECT_LT(plait_figures("gradcheck --model " + model).at("relative_error"), 1e-9) << model;
  }
  EXPECT_EQ(shell("plait gradcheck --model softmax --tolerance 0").status, 1);
}

TEST_F(Cli, ShowDescribesModelsAndData) {
  train_on_flowers();
  EXPECT_THAT(plait_output("show flowers/model.plait"), AllOf(HasSubstr("[batch, 5]"), HasSubstr("rose")));
  EXPECT_EQ(plait_figures("show flowers/model.plait").at("parameters"), 2 * 5 + 5 + 5 * 3 + 3);
  EXPECT_THAT(plait_output("show flowers.csv"), AllOf(HasSubstr("species"), HasSubstr("90")));
  EXPECT_EQ(plait_figures("show bars").at("test_rows"), 60);
}

TEST_F(Cli, ConvertDrawsGraphsAndCopiesArraysUnscaled) {
  save_weighted_sum();
  plait_output("convert sum.plait sum.dot");
  EXPECT_THAT(read_file("sum.dot"), AllOf(HasSubstr("digraph"), HasSubstr("twice")));
  plait_output("convert bars/t10k-images-idx3-ubyte pixels.npy");
  EXPECT_EQ(read_array("pixels.npy").dims(), (Dims{60, 12, 12}));
  EXPECT_EQ(read_array("pixels.npy").dtype(), DType::uint8);
}

}  // namespace
}  // namespace plait::cli_test
