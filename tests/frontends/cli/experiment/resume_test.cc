#include <unistd.h>

#include <array>
#include <csignal>
#include <nlohmann/json.hpp>

#include "plait/graph/base/random.h"
#include "plait/graph/io/model_file.h"
#include "tests/frontends/cli/program.h"

namespace plait::cli_test {
namespace {

struct BrokenRun {
  std::string name;
  std::string arguments;
};

class Resume : public Cli, public testing::WithParamInterface<BrokenRun> {};

/// Starts or resumes a run, lets it save some checkpoints, and signals it a moment later. False if it finished first.
bool break_run(const std::string& arguments, int signal, const Random& random) {
  const auto last_saved = [] {
    std::error_code absent;
    return std::filesystem::last_write_time("broken/checkpoint.bin", absent);
  };
  auto seen = last_saved();
  Process process("exec plait " + arguments + " --out broken --resume --checkpoint-every 0");
  for (int64_t left = 1 + random.below(4, 0); left > 0 && process.running(); usleep(100)) {
    if (const auto now = last_saved(); std::exchange(seen, now) != now) --left;
  }
  usleep(random.below(2000, 1));
  process.send(signal);
  const Outcome outcome = process.finish();
  if (outcome.status != 0 && signal != SIGKILL) {
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("interrupted"));
  }
  return !std::filesystem::exists("broken/metrics.json");
}

TEST_P(Resume, GivesTheBitsOfAnUnbrokenRun) {
  const std::string arguments = GetParam().arguments + " --data bars --threads 2 --quiet";
  const auto unbroken = plait_figures(arguments + " --out unbroken");
  constexpr std::array kSignals = {SIGKILL, SIGINT, SIGKILL, SIGTERM};
  size_t breaks = 0;
  for (int attempt = 0; breaks < kSignals.size(); ++attempt) {
    ASSERT_LT(attempt, 100) << "the run always finished before its signal";
    const bool broke = break_run(arguments, kSignals[breaks], Random(attempt).fork(arguments));
    if (broke && ++breaks < kSignals.size()) continue;

    const auto resumed = plait_figures(arguments + " --out broken --resume");
    EXPECT_GT(resumed.at("resumed_at_step"), 0);
    EXPECT_EQ(resumed.at("loss"), unbroken.at("loss"));
    EXPECT_EQ(load("broken/model.plait").weights(), load("unbroken/model.plait").weights());
    EXPECT_EQ(shell("ls -A broken").out, shell("ls -A unbroken").out);
    std::filesystem::remove_all("broken");
  }
}

INSTANTIATE_TEST_SUITE_P(
    Each, Resume,
    testing::Values(BrokenRun{"SgdWithDropout",
                              "train --model 'F:9,dropout:0.3 F' --batch 7 --epochs 4 --rate 0.1,0.5@1"},
                    BrokenRun{"Adam", "train --model 'C:2@5x5 P:2x2 F' --optimizer adam --batch 9 --epochs 4"},
                    BrokenRun{"Lbfgs", "train --model 'F:9 F' --optimizer lbfgs --iterations 80"},
                    BrokenRun{"Cg", "train --model 'F:9 F' --optimizer cg --iterations 80"},
                    BrokenRun{"BatchNorm", "run resnet --maps 2 --examples 40 --batch 4 --epochs 3"},
                    BrokenRun{"Phases", "run stacked-autoencoder --hidden 6 --iterations 12"},
                    BrokenRun{"Sweep", "run softmax --decay 1e-3 1e-4 1e-5 --iterations 15"}),
    [](const auto& info) { return info.param.name; });

TEST_F(Cli, ResumeStartsFromTheBeginningWithoutACheckpoint) {
  plait_output("train --model F --data bars --out plain");
  EXPECT_THAT(shell("plait train --model F --data bars --out out --resume").err, HasSubstr("has no checkpoint"));
  EXPECT_EQ(load("out/model.plait").weights(), load("plain/model.plait").weights());
}

TEST_F(Cli, ResumeNamesWhatDiffers) {
  const std::string resume = "train --out out --resume --quiet ";
  plait_output(resume + "--model F --data flowers.csv");
  shell("sed '2s/^1/2/' flowers.csv >edited.csv");
  expect_refusal(resume + "--model F --data edited.csv", 1, "data");
  expect_refusal(resume + "--model F --data flowers.csv --rate 0.2", 1, "--rate was");
  expect_refusal(resume + "--model 'F:3 F' --data flowers.csv", 1, "model");
  expect_refusal("run softmax --data bars --out out --resume --quiet", 1, "softmax");
  shell("truncate -s -9 out/checkpoint.bin");
  expect_refusal(resume + "--model F --data flowers.csv", 1, "checkpoint.bin");
}

// The first release wrote released_runs/sweep/ with this command. Its trials share their autoencoder.
TEST_F(Cli, ThePhasesOfAReleasedSweepAreNotTrainedAgain) {
  shell(
      R"(awk 'BEGIN { print "a,b,c,kind"; for (i = 0; i < 120; i++) print i % 4 + i % 7 / 8 "," i % 2 + i % 5 / 8 "," i % 11 ",k" i % 4 }' >kinds.csv)");
  std::filesystem::copy(PLAIT_SOURCE_DIR "/tests/frontends/cli/experiment/released_runs/sweep", "out");
  const auto released = nlohmann::json::parse(read_file("out/metrics.json"));
  const auto resumed = plait_figures(
      "run self-taught --data kinds.csv --hidden 3 --iterations 8 --decay 0.1 0.001 --threads 1 --out out --resume");
  for (const char* key :
       {"train_seconds", "loss", "autoencoder_loss", "test_accuracy", "validation_accuracy[decay=0.1]"}) {
    EXPECT_EQ(resumed.at(key), released.at(key).get<double>()) << key;
  }
}

}  // namespace
}  // namespace plait::cli_test
