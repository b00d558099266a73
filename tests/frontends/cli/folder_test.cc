#include <cmath>
#include <csignal>

#include "plait/graph/io/model_file.h"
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

}  // namespace
}  // namespace plait::cli_test
