// Release 0.1 wrote the files in released_runs/, with the arguments below and on the data of the `Cli` fixture. Each
// folder holds a run that SIGINT interrupted, and NAME-finished.plait is the model of the same run when unbroken.

#include "plait/plait.h"
#include "tests/frontends/cli/program.h"

namespace plait::cli_test {
namespace {

struct ReleasedRun {
  std::string name;
  std::string arguments;
  int interrupted_at;
  double final_loss;
};

class ResumeReleased : public Cli, public testing::WithParamInterface<ReleasedRun> {};

TEST_P(ResumeReleased, EndsOnThatReleasesWeights) {
  const ReleasedRun& run = GetParam();
  const auto files = std::filesystem::path(PLAIT_SOURCE_DIR) / "tests/frontends/cli/experiment/released_runs";
  std::filesystem::copy(files / run.name, "run");
  const auto figures = plait_figures("train " + run.arguments + " --out run --resume --quiet");
  EXPECT_EQ(figures.at("resumed_at_step"), run.interrupted_at);
  EXPECT_NEAR(figures.at("loss"), run.final_loss, 1e-4);

  const Tensor expected = load(files / (run.name + "-finished.plait")).weights();
  const Tensor weights = load("run/model.plait").weights();
  ASSERT_EQ(weights.size(), expected.size());
  for (int64_t i = 0; i < weights.size(); ++i) EXPECT_NEAR(weights.at(i), expected.at(i), 1e-4) << i;
}

INSTANTIATE_TEST_SUITE_P(
    Each, ResumeReleased,
    testing::Values(ReleasedRun{"table",
                                "--model 'F:4,dropout:0.2 F' --data flowers.csv --batch 4 --epochs 15 --rate 0.02", 20,
                                0.2320235},
                    ReleasedRun{"images", "--model 'C:2@5x5 P:2x2 F' --data bars --optimizer adam --batch 4 --epochs 5",
                                21, 0.9085876}),
    [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace plait::cli_test
