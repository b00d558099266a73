#include <fstream>

#include "plait/graph/io/model_file.h"
#include "tests/frontends/cli/program.h"

namespace plait::cli_test {
namespace {

using testing::Contains;
using testing::Key;

constexpr const char* kTrainBars = "train --model 'C:3@5x5,relu P:2x2,max F' --data bars --epochs 3 --batch 20 ";

TEST_F(Cli, TrainFillsItsFolder) {
  const std::string json = plait_output(kTrainBars + std::string("--out out --json"));
  EXPECT_EQ(read_file("out/metrics.json"), json);
  EXPECT_THAT(read_file("out/filters.png"), testing::StartsWith("\x89PNG"));
  EXPECT_THAT(read_file("out/confusion.svg"), testing::StartsWith("<svg"));
  EXPECT_THAT(read_file("out/report.html"), AllOf(HasSubstr("test accuracy"), HasSubstr("C:3@5x5,relu P:2x2,max F")));
  EXPECT_GT(load("out/model.plait").weights().size(), 0);
}

TEST_F(Cli, TrainGivesItsFigures) {
  const auto figures = plait_figures(kTrainBars + std::string("--threads 2"));
  for (const char* key : {"loss", "train_accuracy", "train_seconds", "seconds"})
    EXPECT_THAT(figures, Contains(Key(key)));
  EXPECT_GT(figures.at("test_accuracy"), 0.9);
  EXPECT_EQ(figures.at("train_rows"), 240);
  EXPECT_EQ(figures.at("test_rows"), 60);
  EXPECT_EQ(figures.at("steps"), 36);
  EXPECT_EQ(figures.at("threads"), 2);
}

TEST_F(Cli, TheSeedDecidesTheModelFile) {
  for (const char* rest : {"--out a", "--out b", "--out c --seed 2"}) plait_output(kTrainBars + std::string(rest));
  EXPECT_TRUE(read_file("a/model.plait") == read_file("b/model.plait"));
  EXPECT_NE(load("a/model.plait").weights(), load("c/model.plait").weights());
}

TEST_F(Cli, ProgressIsPlainLinesWithTheTestFigureOfEachEpoch) {
  const Outcome outcome = shell(std::string("plait ") + kTrainBars);
  EXPECT_THAT(lines_of(outcome.err), Contains(testing::ContainsRegex("epoch [123]/3 .* test accuracy")).Times(3));
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("Data: bars"), Not(HasSubstr("\r"))));
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("test accuracy"), HasSubstr("runs/train/report.html")));
  EXPECT_EQ(shell(std::string("plait ") + kTrainBars + "--quiet").err, "");
}

TEST_F(Cli, ProgressIsABarOnATerminal) {
  const Outcome outcome = shell(std::string("TERM=xterm script -qec \"plait ") + kTrainBars + "\" /dev/null");
  EXPECT_THAT(outcome.out, testing::ContainsRegex("\r[a-z-]+ \\[=* *\\] step [0-9]+/36  loss"));
}

TEST_F(Cli, ARunOutlivesItsStandardError) { plait_output(kTrainBars + std::string("2>/dev/full")); }

TEST_F(Cli, ProfilePrintsItsTable) {
  EXPECT_THAT(shell(std::string("plait ") + kTrainBars + "--quiet --profile").err, HasSubstr("GFLOP/s"));
}

TEST_F(Cli, TrainingGoesOnFromEachModelFormat) {
  const double first_loss = plait_figures(kTrainBars + std::string("--rate 0.01 --out out")).at("loss");
  plait_output("convert out/model.plait net.txtpb");
  plait_output("convert out/model.plait net.onnx");
  for (const std::string file : {"out/model.plait", "net.txtpb", "net.onnx"}) {
    const auto figures = plait_figures("train --data bars --epochs 1 --batch 20 --rate 0.01 --model " + file);
    EXPECT_LT(figures.at("loss"), first_loss) << file;
  }
}

TEST_F(Cli, WithoutAModelTrainChoosesOne) {
  const auto figures = plait_figures("train --data flowers.csv --label species --patience 2 --threads 1");
  EXPECT_GT(figures.at("test_accuracy"), 0.9);
  for (const char* key : {"validation_accuracy", "validation_loss", "test_loss", "best_epoch"})
    EXPECT_THAT(figures, Contains(Key(key)));
}

TEST_F(Cli, FineTuningOnOtherClassesGivesANewHead) {
  plait_output("train --model 'F:8,tanh F' --data bars --epochs 3 --out out");
  plait_output("convert out/model.plait net.onnx");
  std::string labels;
  for (int row = 0; row < 60; ++row) labels += text("kind", row % 5, "\n");
  std::ofstream("kinds.txt") << labels;
  for (const std::string file : {"out/model.plait", "net.onnx"}) {
    plait_output(
        "train --data bars/t10k-images-idx3-ubyte --labels kinds.txt --epochs 1 --freeze body --out new --overwrite "
        "--model " +
        file);
    const Model model = load("new/model.plait");
    EXPECT_EQ(model["head.weights"].dims(), (Dims{8, 5})) << file;
    EXPECT_EQ(model.metadata().at("classes").back(), "kind4");
  }
}

TEST_F(Cli, LabelsAndTestDataMayLieInFilesOfTheirOwn) {
  const auto figures = plait_figures(
      "train --model F --epochs 1 --data bars/t10k-images-idx3-ubyte --labels bars/t10k-labels-idx1-ubyte "
      "--test-data bars/train-images-idx3-ubyte --test-labels bars/train-labels-idx1-ubyte");
  EXPECT_EQ(figures.at("train_rows"), 60);
  EXPECT_EQ(figures.at("test_rows"), 240);
}

TEST_F(Cli, WithoutTestDataTheOutputSaysWhatIsHeldOut) {
  EXPECT_THAT(shell("plait train --model F --epochs 1 --data flowers.csv").err, HasSubstr("Held out 18 of the 90"));
}

TEST_F(Cli, TheOutputNamesTheDefaultData) {
  EXPECT_THAT(plait_output("run softmax --iterations 1 --json"), HasSubstr("Fashion-MNIST"));
  EXPECT_THAT(plait_output("run pca-2d"), testing::ContainsRegex("\ndata +[a-zA-Z0-9]"));
}

TEST_F(Cli, SeveralValuesMakeASweep) {
  const std::string table = plait_output("run softmax --data bars --iterations 5 --decay 1e-2 1e-4 --out out");
  EXPECT_THAT(table, testing::ContainsRegex("^decay +validation accuracy\n0.01 .*\n0.0001 .*%"));
  EXPECT_THAT(read_file("out/report.html"), HasSubstr("<td>0.01</td>"));

  const auto figures = plait_figures("train --data bars --model F 'F:4 F' --epochs 1 2");
  EXPECT_THAT(figures, Contains(Key(testing::StartsWith("validation_accuracy["))).Times(4));
}

TEST_F(Cli, AModelThatDoesNotBeatTheBaselineIsCalledThat) {
  // The commonest class of the training rows is the rarer one of the test rows, and the column says nothing.
  shell(
      R"(awk 'BEGIN { print "a,label"; for (i = 0; i < 80; i++) print i % 5 "," (i % 4 ? "no" : "yes") }' >train.csv)");
  shell(R"(printf 'a,label\n1,yes\n1,yes\n1,yes\n1,no\n' >test.csv)");
  const std::string printed =
      plait_output("train --model F --optimizer lbfgs --data train.csv --test-data test.csv --out out");
  EXPECT_THAT(printed, testing::ContainsRegex("test accuracy +25.00% +\\(baseline 25.00%\\)"));
  for (const std::string& shown : {printed, read_file("out/report.html"), plait_output("eval out")}) {
    EXPECT_THAT(shown, HasSubstr("does not beat the baseline"));
  }
  EXPECT_THAT(read_file("out/metrics.json"),
              AllOf(HasSubstr("\"beats_baseline\": false"), HasSubstr("\"baseline_accuracy\": 0.25"),
                    HasSubstr("\"test_auc\": 0.5")));
  EXPECT_THAT(plait_output(kTrainBars), Not(HasSubstr("does not beat")));
}

TEST_F(Cli, TheReportShowsTheWorstRowsAndTheColumnsThatMattered) {
  shell(
      R"(awk 'BEGIN { print "noise,<u>,label"; for (i = 0; i < 60; i++) print i * 7 % 11 "," (i % 2 ? "<i>,up" : "plain,down") }' >train.csv)");
  shell(R"((head -21 train.csv; echo; echo 3.25,\<i\>,down) >test.csv)");
  const auto figures =
      plait_figures("train --model F --optimizer lbfgs --data train.csv --test-data test.csv --out out");
  EXPECT_GT(figures.at("importance[<u>]"), 1 + figures.at("importance[noise]"));
  const std::string html = read_file("out/report.html");
  EXPECT_THAT(html, testing::ContainsRegex(
                        "<td>line 23</td><td>down</td><td>up</td><td>[^<]*</td><td>3.25</td><td>&#60;i&#62;</td>"));
  EXPECT_THAT(html, AllOf(Not(HasSubstr("<u>")), Not(HasSubstr("<i>"))));
  EXPECT_THAT(html, testing::ContainsRegex("'headlines'>\n[^\n]*test accuracy</div>\n[^\n]*baseline"));
}

}  // namespace
}  // namespace plait::cli_test
