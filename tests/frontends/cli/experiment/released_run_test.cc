// Release 0.1 wrote the files in released_runs/, with the arguments below and on the data of the `Cli` fixture. The
// runs in table/ and images/ were interrupted by SIGINT. NAME-finished.plait is the model of the unbroken run.

#include "plait/frontends/data/arrays.h"
#include "plait/plait.h"
#include "tests/frontends/cli/program.h"

namespace plait::cli_test {
namespace {

const auto kReleasedRuns = std::filesystem::path(PLAIT_SOURCE_DIR) / "tests/frontends/cli/experiment/released_runs";

struct ReleasedRun {
  std::string name;
  std::string arguments;
  int interrupted_at;
  double final_loss;
};

class ResumeReleased : public Cli, public testing::WithParamInterface<ReleasedRun> {};

TEST_P(ResumeReleased, EndsOnThatReleasesWeights) {
  const ReleasedRun& run = GetParam();
  std::filesystem::copy(kReleasedRuns / run.name, "run");
  const auto figures = plait_figures("train " + run.arguments + " --out run --resume --quiet");
  EXPECT_EQ(figures.at("resumed_at_step"), run.interrupted_at);
  EXPECT_NEAR(figures.at("loss"), run.final_loss, 1e-4);

  const Tensor expected = load(kReleasedRuns / (run.name + "-finished.plait")).weights();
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

// That release did not standardize arrays, so the weights in its checkpoint are wrong for a model that does.
TEST_F(Cli, AReleasedRunOnAnArrayKeepsItsScale) {
  const Tensor x({60, 4});
  const Tensor y({60}, DType::int64);
  for (int i = 0; i < 240; ++i) x.set(i, 2 + i % 7 / 4.0 + (i / 4 % 3 == i % 4 ? 1 : 0));
  for (int row = 0; row < 60; ++row) y.set(row, row % 3);
  write_npz("rows.npz", {{"x", x}, {"y", y}});
  std::filesystem::copy(kReleasedRuns / "array", "run");
  const auto logits = [&](const Model& model) { return model.eval(model.graph()["logits"], {{"x", x}}); };
  const Tensor expected = logits(load(kReleasedRuns / "array-finished.plait"));
  // The second time, the run resumes from the checkpoint that the first time wrote.
  for (int time = 0; time < 2; ++time) {
    plait_output("train --model F --data rows.npz --optimizer lbfgs --iterations 10 --out run --resume");
    EXPECT_EQ(logits(load("run/model.plait")), expected);
  }
}

}  // namespace
}  // namespace plait::cli_test
