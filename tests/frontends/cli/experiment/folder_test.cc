#include <cmath>
#include <csignal>

#include "plait/graph/io/model_file.h"
#include "tests/frontends/cli/commands/saved_models.h"
#include "tests/frontends/cli/program.h"

namespace plait::cli_test {
namespace {

using std::filesystem::exists;

const std::string kBrief = "train --model F --data bars --epochs 1 --quiet ";
const std::string kEndless = "train --model F --data bars --epochs 1000000 --checkpoint-every 0.01 --quiet ";

TEST_F(Cli, ResultsAreOverwrittenOnlyWhenAsked) {
  plait_output(kBrief + "--out out");
  const std::string first = read_file("out/model.plait");
  expect_refusal(kBrief + "--out out --seed 2", 1, "--overwrite");
  expect_refusal(kBrief + "--out out --seed 2 --resume", 1, "seed");
  std::filesystem::remove("out/checkpoint.bin");
  expect_refusal(kBrief + "--out out --seed 2 --resume", 1, "--overwrite");
  EXPECT_TRUE(read_file("out/model.plait") == first);
  plait_output(kBrief + "--out out --seed 2 --overwrite");
  EXPECT_FALSE(read_file("out/model.plait") == first);
}

TEST_F(Cli, EachRunGetsADefaultFolderOfItsOwn) {
  ASSERT_EQ(shell("for i in 1 2 3; do plait " + kBrief + "& done; wait").err, "");
  for (const std::string folder : {"train", "train-2", "train-3"})
    EXPECT_TRUE(exists("runs/" + folder + "/model.plait"));
  std::filesystem::remove_all("runs/train-2");
  EXPECT_THAT(plait_output(kBrief), HasSubstr("runs/train-4"));
  EXPECT_THAT(plait_output(kBrief + "--resume"), HasSubstr("runs/train-4"));
}

TEST_F(Cli, AFolderInUseOrWithAnUnfinishedRunIsRefused) {
  Process first("exec plait " + kEndless + "--out out");
  first.wait_for_file("out/checkpoint.bin");
  expect_refusal(kBrief + "--out out --overwrite", 1, "another run is using out");
  first.send(SIGTERM);
  const Outcome outcome = first.finish();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("--resume"));
  expect_refusal(kBrief + "--out out", 1, "unfinished run");
}

// A handler would corrupt the heap if its signal came within one of oneDNN's matrix products.
TEST_F(Cli, ARunStopsForSignalsWithoutAHandler) {
  Process run("echo $$ >pid; exec plait " + kEndless + "--out out");
  run.wait_for_file("out/checkpoint.bin");
  const uint64_t handled = std::stoull(shell("grep SigCgt /proc/$(<pid)/status | cut -f2").out, nullptr, 16);
  for (const int signal : {SIGINT, SIGTERM}) {
    EXPECT_EQ(handled >> (signal - 1) & 1, 0);
    run.send(signal);
  }
  EXPECT_EQ(run.finish().status, 1);
}

TEST_F(Cli, AnUnwritableFolderIsFoundBeforeTraining) {
  expect_refusal(kEndless + "--out flowers.csv", 1, "flowers.csv");
  expect_refusal(kEndless + "--out flowers.csv/out", 1, "flowers.csv/out");
  std::filesystem::create_directories("out/report.html");
  expect_refusal(kEndless + "--out out --overwrite", 1, "out/report.html");
}

TEST_F(Cli, AFullDiskLeavesTheLastGoodFiles) {
  plait_output(kBrief + "--out out");
  const std::string listing = shell("ls -A out; cksum out/*").out;
  const Outcome outcome = shell("ulimit -f 1; exec plait " + kBrief + "--out out --overwrite --seed 2");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("cannot write out/"));
  EXPECT_EQ(shell("ls -A out; cksum out/*").out, listing);
}

TEST_F(Cli, DivergenceNamesTheOpAndKeepsTheLastGoodWeights) {
  const Outcome outcome = shell("plait train --model 'F:8,relu F' --data bars --rate 1e12 --out out --quiet");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(lines_of(outcome.err), testing::ElementsAre(testing::ContainsRegex("\\.cc:[0-9]+.*out/model.plait")));
  const Model kept = load("out/model.plait");
  for (const float weight : kept.weights().span<float>()) ASSERT_TRUE(std::isfinite(weight));
  EXPECT_FALSE(exists("out/metrics.json"));
}

TEST_F(Cli, AModelIsTrainedFurtherInPlaceOnlyWithOverwrite) {
  train_on_flowers();
  const std::string before = shell("cksum flowers/model.plait").out;
  const std::string call = "train --model flowers --data flowers.csv --epochs 1 --out flowers";
  expect_refusal(call, 1, "add --overwrite");
  EXPECT_EQ(shell("cksum flowers/model.plait").out, before);
  plait_output(call + " --overwrite");
  EXPECT_NE(shell("cksum flowers/model.plait").out, before);
}

TEST_F(Cli, ADivergedRunLeavesAnEarlierModelAndItsResults) {
  // The classes overlap, so that huge weights cannot fit them.
  shell(
      R"(awk 'BEGIN { print "a,b,label"; for (i = 0; i < 400; i++) print i % 3 + i % 11 / 4 "," i % 7 / 2 ",k" i % 3 }' >kinds.csv)");
  plait_output("train --model 'F:8,relu F' --data kinds.csv --epochs 2 --out out");
  const std::string list = "cksum out/{model.plait,metrics.json,report.html,confusion.svg}";
  const std::string before = shell(list).out;
  // SGD overflows. Adam, whose updates are bounded, ruins the model with finite numbers, as does a single step of SGD.
  for (const auto& [method, cause] :
       {std::pair{"", "diverged"}, {"--optimizer adam", "the loss grew"}, {"--iterations 1", "the loss grew"}}) {
    expect_refusal(std::string("train --model out --data kinds.csv --out out --overwrite --quiet --rate 1e6 ") + method,
                   1, cause);
    EXPECT_EQ(shell(list).out, before) << method;
    EXPECT_TRUE(exists("out/diverged.plait"));
  }
  plait_output(kBrief + "--out out --overwrite");
  EXPECT_FALSE(exists("out/diverged.plait"));
}

TEST_F(Cli, AnInterruptedRunLeavesAnEarlierModel) {
  plait_output(kBrief + "--out out");
  const std::string model = read_file("out/model.plait");
  std::filesystem::remove("out/checkpoint.bin");
  Process run("exec plait " + kEndless + "--out out --overwrite");
  run.wait_for_file("out/checkpoint.bin");
  run.send(SIGTERM);
  EXPECT_EQ(run.finish().status, 1);
  EXPECT_TRUE(read_file("out/model.plait") == model);
  EXPECT_THAT(read_file("out/report.html"), Not(HasSubstr("unfinished")));
  EXPECT_THAT(read_file("out/unfinished.html"), HasSubstr("was interrupted"));
  EXPECT_EQ(plait_figures("eval out/unfinished.plait bars").at("rows"), 60);
  plait_output(kBrief + "--out out --overwrite");
  EXPECT_EQ(shell("ls out | grep unfinished").out, "");
}

TEST_F(Cli, ARunCanBeWatchedAndLeavesAModelThatSaysItIsUnfinished) {
  Process run("exec plait " + kEndless + "--out out");
  run.wait_for_file("out/report.html");
  EXPECT_THAT(read_file("out/report.html"), AllOf(HasSubstr("has not finished"), HasSubstr("test accuracy")));
  run.send(SIGINT);
  EXPECT_THAT(run.finish().err, HasSubstr("the model so far is in out/model.plait"));
  EXPECT_THAT(read_file("out/report.html"), HasSubstr("was interrupted at step"));
  EXPECT_FALSE(exists("out/metrics.json"));
  const Outcome scored = shell("plait eval out --quiet");
  EXPECT_THAT(scored.out, testing::ContainsRegex("\nrows +60"));
  EXPECT_THAT(scored.err, HasSubstr("is from an unfinished run"));
  plait_output("train --model out --data bars --epochs 1 --out further");
  EXPECT_EQ(shell("plait eval further --quiet").err, "");
}

TEST_F(Cli, OverwritingRemovesTheEarlierRunsPicturesAndNoOthers) {
  plait_output(kBrief + "--out out");
  std::filesystem::copy_file("out/filters.png", "out/mine.png");
  plait_output("train --model F --data flowers.csv --out out --overwrite");
  EXPECT_FALSE(exists("out/filters.png"));
  EXPECT_TRUE(exists("out/confusion.svg"));
  EXPECT_TRUE(exists("out/mine.png"));
}

TEST_F(Cli, OverwritingNeedsTheFoldersName) {
  plait_output(kBrief);
  expect_refusal(kBrief + "--overwrite --seed 2", 2, "--overwrite needs --out");
}

}  // namespace
}  // namespace plait::cli_test
