// These tests check that plait works inside a program that uses TBB or forks. ThreadSanitizer can follow neither.

#include <dlfcn.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <sys/wait.h>
#include <unistd.h>

#include <optional>

#include "plait/graph/model.h"
#include "plait/ops/ops.h"
#include "tests/checks.h"
#include "tests/graph/threads.h"

namespace plait {
namespace {

class HostProgram : public testing::Test {
 protected:
  bool predicts() const { return model->eval(y, feeds) == expected; }

  /// Whether `job` returns true in a forked child, within a time limit.
  static bool holds_in_child(const std::function<bool()>& job) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(30);
      _exit(job() ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    return status == 0;
  }

  const tbb::global_control limit{tbb::global_control::max_allowed_parallelism, 2};
  Graph graph;
  Value x = graph.input("x", {batch, 16});
  Value y = tanh(matmul(x, graph.parameter("w", {16, 16}, init::glorot)));
  std::optional<Model> model = Model(graph, {.execution = {.threads = 2, .tile_rows = 8}});
  Feeds feeds = {{x, uniform_tensor({64, 16}, Random(1))}};
  Tensor expected = model->clone().eval(y, feeds);
};

TEST_F(HostProgram, MayRunAModelInsideItsTasksAndCancelOthersLater) {
  tbb::parallel_for(0, 8, [&](int) { EXPECT_TRUE(predicts()); });
  const auto cancel = [] { tbb::parallel_for(0, 4, [](int) { tbb::parallel_for(0, 4, [](int) { fail("stop"); }); }); };
  EXPECT_REFUSED(cancel(), "stop");
  EXPECT_TRUE(predicts());
  EXPECT_TRUE(runs_all_parts_at_once(model->team()));
}

TEST_F(HostProgram, MayRunAModelInATaskThatIsCancelled) {
  tbb::task_group_context context;
  const auto task = [&](int) {
    context.cancel_group_execution();
    EXPECT_TRUE(predicts());
    EXPECT_TRUE(runs_all_parts_at_once(model->team()));
  };
  tbb::parallel_for(0, 1, task, context);
}

TEST_F(HostProgram, KeepsDenormalsInItsOwnTasks) {
  ASSERT_TRUE(runs_all_parts_at_once(model->team()));
  std::atomic<int> flushing = 0;
  tbb::parallel_for(0, 100, [&](int) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    flushing += flushes_denormals() ? 1 : 0;
  });
  EXPECT_EQ(flushing, 0);
}

TEST_F(HostProgram, MayDestroyAModelInAForkedChild) {
  for (int repeat = 0; repeat < 10; ++repeat) {
    ASSERT_TRUE(runs_all_parts_at_once(model->team()));
    ASSERT_TRUE(holds_in_child([&] {
      model.reset();
      return true;
    }));
  }
}

TEST_F(HostProgram, MayUseAModelInAChildThatWasForkedInMidRun) {
  if (dlsym(RTLD_DEFAULT, "__asan_init") != nullptr) GTEST_SKIP() << "AddressSanitizer's malloc can hang after a fork";
  // The child cannot wait for an initialization that the parent's other thread had begun, so all happen first.
  ASSERT_TRUE(predicts());
  const auto builds_and_predicts = [&] { return model->eval(-(-y), feeds) == expected; };
  ASSERT_TRUE(builds_and_predicts());
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) EXPECT_TRUE(builds_and_predicts());
  });
  for (int repeat = 0; repeat < 10; ++repeat) {
    ASSERT_TRUE(holds_in_child([&] { return builds_and_predicts() && runs_all_parts_at_once(model->team()); }));
  }
}

}  // namespace
}  // namespace plait
