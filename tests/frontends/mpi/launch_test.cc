#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <nlohmann/json.hpp>

#include "plait/frontends/mpi/cores.h"
#include "plait/graph/base/error.h"
#include "plait/graph/base/machine.h"
#include "tests/frontends/cli/program.h"

namespace plait::cli_test {
namespace {

using Launch = Cli;

const std::string kConvolutionalNet = "train --model 'C:4@3x3,relu P:2x2,max F:8,dropout:0.2 F' --data bars --batch 25";

/// Runs the command that follows, and leaves each rank's process number in pid0, pid1, ...
const std::string kNotingPids = R"(bash -c 'echo $$ > pid$OMPI_COMM_WORLD_RANK; exec "$@"' - )";

/// Ranks on this host alone, however few its cores. Open MPI leaks, so a sanitizer must not look for that.
std::string mpirun(int ranks, const std::string& options = "--bind-to none --mca btl vader,self") {
  return text("ASAN_OPTIONS=detect_leaks=0 exec ", PLAIT_MPIRUN, " --allow-run-as-root --oversubscribe --timeout 200",
              " --mca pml ob1 --mca btl_tcp_if_include lo --mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1",
              " --mca odls_base_sigkill_timeout 0 ", options, " -n ", ranks, " ");
}

/// What a launch prints, which must be one JSON object however many ranks there are.
nlohmann::json figures_of(const std::string& command) {
  const Outcome outcome = shell(command + " --json");
  if (outcome.status != 0) fail(command, " ended with ", outcome.status, ": ", outcome.err);
  return nlohmann::json::parse(outcome.out);
}

void expect_same_loss(const nlohmann::json& figures, const nlohmann::json& alone) {
  EXPECT_NEAR(figures["loss"].get<double>() / alone["loss"].get<double>(), 1, 1e-4);
  EXPECT_EQ(figures["train_rows"], alone["train_rows"]);
  EXPECT_EQ(figures["steps"], alone["steps"]);
}

/// The launch must fail, and of all its ranks one must say why.
void expect_one_complaint(const std::string& command, const std::string& cause) {
  const Outcome outcome = shell(command);
  EXPECT_GT(outcome.status, 0);
  std::vector<std::string> lines = lines_of(outcome.err);
  std::erase_if(lines, [](const std::string& line) { return !line.starts_with("plait: "); });
  EXPECT_THAT(lines, testing::ElementsAre(HasSubstr(cause))) << outcome.err;
}

TEST_F(Launch, OneTwoAndThreeRanksAgreeWithOneProcess) {
  for (const std::string& job : {std::string("run sparse-autoencoder --data bars --patches 1001"), kConvolutionalNet}) {
    const std::string command = text("plait ", job, " --iterations 10 --threads 1");
    const nlohmann::json alone = figures_of(command);
    for (const int ranks : {1, 2, 3}) {
      const nlohmann::json figures = figures_of(mpirun(ranks) + command);
      expect_same_loss(figures, alone);
      EXPECT_EQ(figures.value("ranks", 1), ranks);
    }
  }
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator("runs"), {}), 8);
}

TEST_F(Launch, AKilledRankEndsThemAllAndAnotherNumberResumes) {
  const std::string command = "plait " + kConvolutionalNet + " --rate 0.01 --momentum 0 --epochs 15 --threads 1";
  // Rank 1 is killed as soon as there is a checkpoint, and the others cannot finish without it.
  Process broken(mpirun(3) + kNotingPids + command + " --out broken --checkpoint-every 0");
  broken.wait_for_file("broken/checkpoint.bin");
  ASSERT_EQ(kill(std::stoi(read_file("pid1")), SIGKILL), 0);
  EXPECT_GT(broken.finish().status, 0);
  ASSERT_FALSE(std::filesystem::exists("broken/model.plait"));

  const nlohmann::json resumed =
      figures_of(mpirun(2, "--bind-to none --mca btl tcp,self") + command + " --out broken --resume");
  EXPECT_GT(resumed["resumed_at_step"], 0);
  expect_same_loss(resumed, figures_of(command));
}

TEST_F(Launch, AStopSignalToOneRankSavesACheckpointAndStopsAll) {
  Process launch(mpirun(2) + kNotingPids + "plait " + kConvolutionalNet +
                 " --epochs 1000000 --out run --checkpoint-every 0.1");
  launch.wait_for_file("run/checkpoint.bin");
  ASSERT_EQ(kill(std::stoi(read_file("pid1")), SIGTERM), 0);
  const Outcome outcome = launch.finish();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("plait: interrupted; run holds a checkpoint"));
}

TEST_F(Launch, AnErrorEndsAllRanksAndIsToldOnce) {
  expect_one_complaint(mpirun(2) + "plait run sparse-coding", "the rows of sparse-coding cannot be split among ranks");
  expect_one_complaint(mpirun(1) + "plait run softmax --data bars : -n 1 plait run softmax --data absent",
                       "plait: rank 1: absent");
}

TEST_F(Launch, PinnedRanksSayHowToUndoThat) {
  if (available_threads() == 1) GTEST_SKIP() << "there is no other core";
  const std::string job = "plait run softmax --data bars --iterations 1";
  const std::vector<int> allowed = mpi::allowed_cores();
  const auto core = std::ranges::find(allowed, 1) - allowed.begin();
  EXPECT_THAT(shell(text(mpirun(1), "taskset -c ", core, " ", job)).err, HasSubstr("--bind-to none"));
}

TEST_F(Launch, TheExampleRunsOnTwoRanks) {
  const Outcome outcome = shell(mpirun(2) + PLAIT_CLUSTER_EXAMPLE);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(lines_of(outcome.out).size(), 1);
}

TEST(Cores, AreSharedAmongTheRanksThatMayUseThem) {
  const std::vector<int> all(available_threads(), 1);
  const auto threads_for = [&](int ranks) { return mpi::fair_threads(all, std::vector(all.size(), ranks), ranks); };
  EXPECT_EQ(threads_for(1), available_threads());
  EXPECT_EQ(threads_for(2), std::max(available_threads() / 2, 1));
  EXPECT_EQ(threads_for(5000), 1);
}

TEST_F(Launch, ASingleRankDoesNotStartMpi) {
  const std::string job = "plait train --model F --data bars --epochs 1 --quiet";
  const Outcome twice = shell(mpirun(1) + "sh -c '" + job + " && " + job + "'");
  EXPECT_EQ(twice.status, 0) << twice.err;
  // These are the variables that Slurm sets for one task, under PMI-2 and under PMIx.
  for (const std::string variables : {"PMI_SIZE=1 PMI_RANK=0", "PMIX_RANK=0 SLURM_STEP_NUM_TASKS=1"}) {
    const Outcome outcome = shell(text(variables, " LD_DEBUG=files ", job));
    EXPECT_EQ(outcome.status, 0) << variables;
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("libplait"), Not(HasSubstr("libplait-mpi")))) << variables;
  }
}

TEST_F(Launch, AStepTooLongForTheLaunchersGraceGetsACheckpoint) {
  Process run("OMPI_COMM_WORLD_SIZE=1 exec plait train --model F --data bars --batch 1 --epochs 1000000 --out out");
  // Pausing the process makes a step last half a second. No checkpoint is otherwise due in the first two seconds.
  run.wait_for_error_text("epoch 1/");
  run.send(SIGSTOP);
  usleep(500'000);
  run.send(SIGCONT);
  const auto resumed = std::chrono::steady_clock::now();
  run.wait_for_file("out/checkpoint.bin");
  EXPECT_LT(std::chrono::steady_clock::now() - resumed, std::chrono::seconds(1));
}

}  // namespace
}  // namespace plait::cli_test
