#include <cmath>

#include "plait/frontends/data/arrays.h"
#include "tests/frontends/cli/commands/saved_models.h"

namespace plait::cli_test {
namespace {

TEST_F(Cli, PredictSpellsLabelsAsTheDataDidAndMatchesColumnsByName) {
  train_on_flowers();
  shell(R"(printf 'length,width\n350,1.5\n350,5.5\n950,1.5\n' >new.csv)");
  EXPECT_EQ(plait_output("predict flowers/model.plait --data new.csv"), "rose\n'=iris\n\"lily, white\"\n");
  EXPECT_THAT(lines_of(plait_output("predict flowers new.csv --probabilities")).at(0),
              testing::MatchesRegex("rose,[-e.0-9]+,[-e.0-9]+,(1|0\\.9[0-9]*)"));
  EXPECT_EQ(lines_of(plait_output("predict flowers flowers.csv")).size(), 90);
}

TEST_F(Cli, PredictWritesATableWithPlacesAndKeptColumns) {
  train_on_flowers();
  shell(R"(printf 'id,length,width,species\n007,350,1.5,x\n\n"a,b",350,5.5,\n' >new.csv)");
  plait_output("predict flowers new.csv --keep ID species --output answers.csv");
  EXPECT_EQ(shell("cat answers.csv").out, "line,id,species,predicted_species\n2,007,x,rose\n3,,,\n4,\"a,b\",,'=iris\n");
  plait_output("predict flowers flowers.csv --part test --probabilities --output answers.csv");
  const auto lines = lines_of(shell("cat answers.csv").out);
  EXPECT_EQ(lines.size(), 19);
  EXPECT_EQ(lines.at(0), "line,species,probability_=iris,\"probability_lily, white\",probability_rose");
  expect_refusal("predict flowers new.csv --keep name --quiet", 1, "names no column");
  expect_refusal("predict flowers new.csv --output new.csv", 1, "would destroy");
}

TEST_F(Cli, ATableWithWordsDatesAndGapsGivesOneModelHoweverItIsSaved) {
  const std::string rows =
      R"(for (i = 0; i < 200; i++) printf F, i % 20, D(i % 28 + 1, i % 12 + 1), i % 9 ? i % 7 : G, i % 3 ? Y : N, i % 20 < 9 ? "a" : "b")";
  shell(R"(awk 'function D(d, m) { return sprintf("2024-%02d-%02d", m, d) } BEGIN { print "town,day,size,new,label";)"
        R"( F = "t%d,%s,%s,%s,%s\n"; G = ""; Y = 1; N = 0; )" +
        rows + " }' >one.csv");
  shell(R"(awk 'function D(d, m) { return d "." m ".2024" } BEGIN { print "town;day;size;new;label";)"
        R"( F = "T%d; %s;%s;%s;%s\r\n"; G = "NA"; Y = "Yes"; N = "FALSE"; )" +
        rows + " }' >two.csv");
  for (const std::string name : {"one", "two"}) {
    plait_output(text("train --model 'F:4,relu F' --epochs 2 --threads 1 --data ", name, ".csv --out ", name));
  }
  shell("cmp one/model.plait two/model.plait >same.txt 2>&1");
  EXPECT_EQ(shell("cat same.txt").out, "");
  shell(R"(printf 'size,new,town,day\n?,,elsewhere,\n3,no,t4,5 May 2031\n' >new.csv)");
  plait_output("convert one one.onnx");
  EXPECT_THAT(lines_of(plait_output("predict one new.csv")), testing::SizeIs(2));
  EXPECT_EQ(plait_output("predict one.onnx new.csv"), plait_output("predict two new.csv"));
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

TEST_F(Cli, PredictGivesALineToEachRowOfATable) {
  train_on_flowers();
  shell(R"(printf 'length,width\n350,1.5\n,\n350,5.5\n"",""\n950,1.5\nTotal,8.5\n' >new.csv)");
  EXPECT_EQ(plait_output("predict flowers new.csv"), "rose\n\"\"\n'=iris\n\"\"\n\"lily, white\"\n\"\"\n");
  EXPECT_EQ(lines_of(plait_output("predict flowers new.csv --probabilities")).at(1), ",,,");
  plait_output("predict flowers new.csv --output logits.npy");
  const Tensor logits = read_array("logits.npy");
  ASSERT_EQ(logits.dims(), (Dims{6, 3}));
  for (int64_t row = 0; row < 6; ++row) EXPECT_EQ(std::isnan(logits.at(3 * row)), row % 2 == 1);
}

TEST_F(Cli, PredictHoldsOnlyABatchOfProbabilitiesAtATime) {
  constexpr int64_t kRows = 100'000;
  constexpr int64_t kClasses = 1000;
  // The largest logit is that of the class whose number is the example.
  const Tensor numbers({kClasses});
  for (int64_t i = 0; i < kClasses; ++i) numbers.set(i, static_cast<double>(i));
  Graph g;
  g.output("probabilities", softmax(-abs(g.input("x", {batch, 1}) - g.constant(numbers))));
  save(Model(g), "nearest.plait");
  const Tensor x({kRows, 1});
  std::string labels;
  for (int64_t row = 0; row < kRows; ++row) {
    x.set(row, static_cast<double>(row % 997));
    labels += std::to_string(row % 997) + "\n";
  }
  write_npy("x.npy", x);
  const Outcome outcome = shell("exec plait predict nearest.plait x.npy --threads 1");
  EXPECT_TRUE(outcome.out == labels) << outcome.err;
  EXPECT_LT(outcome.peak_bytes, 3e8);  // All the probabilities would take 4e8.
}

TEST_F(Cli, PredictFeedsIntegerInputsWithoutTakingThemForLabels) {
  Graph g;
  const Value table = g.constant(Tensor::of<float>({2, 1}, {4, -4.5}));
  g.output("y", gather(table, g.labels("x")));
  save(Model(g), "embedding.plait");
  write_npy("x.npy", Tensor::of<int64_t>({2}, {0, 1}));
  EXPECT_EQ(plait_output("predict embedding.plait --input x=x.npy"), "4\n-4.5\n");
}

TEST_F(Cli, PredictKeepsThePlaceOfABlankLine) {
  train_on_flowers();
  shell(R"(printf 'width,length\n1,2\n\n3,4\n\n' >new.csv)");
  EXPECT_THAT(lines_of(plait_output("predict flowers new.csv")),
              testing::ElementsAre(Not("\"\""), "\"\"", Not("\"\"")));
}

TEST_F(Cli, NoCommandWritesOverAFileThatItReads) {
  train_on_flowers();
  save_weighted_sum();
  write_npz("x.npz", {{"x", Tensor({3, 2})}});
  shell("ln -s x.npz link.npz; ln -s flowers/model.plait model.npy; mkdir folder; cp x.npz folder");
  const std::string before = shell("cksum x.npz folder/* flowers/* sum.plait").out;
  for (const char* call : {"predict flowers x.npz --output x.npz", "predict flowers x.npz:x --output link.npz",
                           "predict flowers x.npz --output model.npy", "predict flowers folder --output folder/x.npz",
                           "predict sum.plait --input a=link.npz b=link.npz --output x.npz",
                           "convert sum.plait ./sum.plait --overwrite", "convert flowers flowers/model.plait",
                           "train --model F --data flowers/model.plait --out flowers --overwrite"}) {
    expect_refusal(call, 1, "would destroy");
  }
  EXPECT_EQ(shell("cksum x.npz folder/* flowers/* sum.plait").out, before);
}

TEST_F(Cli, PredictSaysWhichPartItTakesAndCanTakeTheOthers) {
  plait_output("train --model F --data bars --epochs 1 --out out");
  EXPECT_THAT(shell("plait predict out bars").err, HasSubstr("only the test part, with 60 rows; --part"));
  const std::string train = plait_output("predict out bars --part train");
  EXPECT_EQ(lines_of(train).size(), 240);
  EXPECT_EQ(plait_output("predict out bars --part all"), train + plait_output("predict out bars"));
}

TEST_F(Cli, AnOnnxFileGetsItsOpenSizesFromTheData) {
  Graph g;
  const Value x = g.input("x", {batch, 1, 77, 77});
  g.output("y", relu(g.name("inner", -x)));
  save(Model(g), "fixed.plait");
  plait_output("convert fixed.plait fixed.onnx");
  // This turns each size of 77 into one with an empty name, which is open.
  shell(R"(LC_ALL=C sed 's/\x02\x08\x4d/\x02\x12\x00/g' fixed.onnx >open.onnx)");
  write_npy("x.npy", Tensor::of<float>({1, 1, 1, 2}, {-2, 3}));
  EXPECT_EQ(plait_output("predict open.onnx --input x=x.npy"), "2,0\n");
  EXPECT_EQ(plait_output("predict open.onnx --input x=x.npy --node inner"), "2,-3\n");
  plait_output("predict open.onnx bars --output y.npy");
  plait_output("convert bars/t10k-images-idx3-ubyte images.npy");
  const Dims images = read_array("images.npy").dims();
  EXPECT_EQ(read_array("y.npy").dims(), (Dims{images[0], 1, images[1], images[2]}));
  expect_refusal("convert open.onnx open.plait", 1, "no data is at hand");
}

TEST_F(Cli, PredictStatesThePixelRangeEvenWhenQuiet) {
  export_brightest_pixel();
  write_npy("x.npy", Tensor::of<uint8_t>({1, 1, 2, 2}, {0, 51, 204, 255}));
  const Outcome outcome = shell("plait predict brightest.onnx x.npy --node scores --quiet");
  EXPECT_THAT(outcome.out, testing::MatchesRegex("0,0.2[0-9]*,0.8[0-9]*,1\n"));
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("fed from 0 to 1"), HasSubstr("--pixel-range")));
  EXPECT_EQ(plait_output("predict brightest.onnx x.npy --node scores --pixel-range 0,255"), "0,51,204,255\n");
}

}  // namespace
}  // namespace plait::cli_test
