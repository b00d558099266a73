#include "tests/models/fixtures.h"
#include "tests/thread_workers.h"

namespace plait::test {
namespace {

// The runs are short, since line searches soon amplify any rounding, also that of another tile size in one process.
TEST(Workers, TrainGivesTheAnswerOfOneProcessWithEveryOptimizer) {
  for (const char* optimizer : {"sgd", "adam", "lbfgs", "cg"}) {
    SCOPED_TRACE(optimizer);
    expect_same_on_workers(training_recipe(), striped_images(40),
                           {{"model", {"C:3@5x5,relu P:2x2,max F:8,dropout:0.3 F"}},
                            {"optimizer", {optimizer}},
                            {"shift", {"1"}},
                            {"batch", {"5"}},
                            {"iterations", {"3"}}});
  }
}

TEST(Workers, TablesAreStandardizedHeldOutAndSweptAsOne) {
  expect_same_on_workers(training_recipe(), blob_table(),
                         {{"model", {"A:4,sparsity:0.1 A:3 F"}}, {"rate", {"0.001", "0.1"}}, {"iterations", {"5"}}});
  expect_same_on_workers(training_recipe(), generated_data(DataKind::regression, 1).value(),
                         {{"model", {"F:4 F"}}, {"iterations", {"5"}}});
}

TEST(Workers, MayOutnumberTheRows) {
  expect_same_on_workers(*find_recipe("softmax"), small_fashion(), {{"examples", {"2"}}, {"iterations", {"3"}}});
}

TEST(Workers, AllStopWhenOneIsInterruptedAndOneProcessCanGoOn) {
  const Settings settings{{"model", {"F:4 F"}}, {"batch", {"7"}}, {"iterations", {"10"}}};
  Session alone = test_session();
  ThreadWorkers::run(3, alone.execution, [&](const Execution& execution) {
    Session session{.execution = execution};
    if (execution.workers->rank() == 0) session.save_checkpoint = [&](const Archive& state) { alone.resume = state; };
    if (execution.workers->rank() == 2) session.interrupted = [steps = 0]() mutable { return ++steps == 4; };
    EXPECT_THROW(run_named("train", blob_table(), settings, session), Interrupted);
  });
  const Result resumed = run_named("train", blob_table(), settings, alone);
  EXPECT_EQ(resumed.metric("resumed_at_step"), 4);
  EXPECT_LT(largest_difference(resumed.model.weights(), run_named("train", blob_table(), settings).model.weights()),
            1e-5);
}

TEST(Workers, AllDivergeTogether) {
  const Settings settings{{"model", {"F:8,relu F:8,relu F"}}, {"rate", {"1e20"}}};
  ThreadWorkers::run(2, {.threads = 1}, [&](const Execution& execution) {
    EXPECT_THROW(run_named("train", blob_table(), settings, {.execution = execution}), TrainingDiverged);
  });
}

TEST(Workers, ThatWereToldDifferentThingsAreRefused) {
  ThreadWorkers::run(2, {.threads = 1}, [](const Execution& execution) {
    const Settings settings{{"model", {"F"}}, {"batch", {text(5 + execution.workers->rank())}}};
    EXPECT_THAT([&] { run_named("train", blob_table(), settings, {.execution = execution}); },
                fails_with("ranks 0 and 1 have different values of `batch`"));
  });
}

}  // namespace
}  // namespace plait::test
