#include <csignal>
#include <fstream>

#include "plait/graph/base/random.h"
#include "tests/frontends/cli/program.h"

namespace plait::cli_test {
namespace {

/// A table of random columns, whose last column is a target that follows the first.
void write_wide_table(const std::string& path, int rows, int columns) {
  std::ofstream table(path);
  for (int row = 0; row < rows; ++row) {
    const Random random = Random(1).fork(row);
    for (int column = 0; column < columns; ++column) table << random.normal(column) << ',';
    table << 3 * random.normal(0) + 0.5 << '\n';
  }
}

TEST_F(Cli, ManyClassesTakeMemoryInProportion) {
  shell(R"(awk 'BEGIN { print "x,kind"; for (i = 0; i < 35000; i++) print i % 97 / 97 ",k" i }' >many.csv)");
  shell("head -n 201 many.csv >few.csv");
  Process run(
      "exec plait train --model F --data many.csv --label kind --task classification --test-data few.csv "
      "--examples 200 --iterations 1 --threads 1 --out out");
  const Outcome outcome = run.finish();
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_LT(outcome.peak_bytes, 1e9);  // A confusion matrix would take 9.8e9.
  EXPECT_THAT(outcome.err, HasSubstr("no confusion matrix"));
  EXPECT_EQ(plait_figures("eval out few.csv").at("rows"), 200);
}

TEST_F(Cli, TheClosedFormOfAWideTableIsSolvedOverItsRows) {
  write_wide_table("wide.csv", 30, 10'000);
  const Outcome outcome =
      shell("exec timeout -s KILL 100 plait run linear-regression --data wide.csv --iterations 3 --out out");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_LT(outcome.peak_bytes, 7e8);  // The normal equations alone would take 8e8.
  EXPECT_LT(
      plait_figures("run linear-regression --data wide.csv --iterations 3 --out out --resume").at("closed_form_rmse"),
      1e-6);
}

TEST_F(Cli, ASignalDuringTheScoresEndsTheRunAndLeavesTheModel) {
  // The closed form of this table takes far longer than the signal takes to arrive.
  write_wide_table("square.csv", 1250, 1000);
  Process run("exec plait run linear-regression --data square.csv --iterations 1 --threads 1 --out out --quiet");
  run.wait_for_file("out/model.plait");
  run.send(SIGTERM);
  const Outcome outcome = run.finish();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("the trained model is in out/model.plait"));
  EXPECT_FALSE(std::filesystem::exists("out/metrics.json"));
  EXPECT_THAT(plait_output("show out/model.plait"), HasSubstr("prediction"));
}

}  // namespace
}  // namespace plait::cli_test
