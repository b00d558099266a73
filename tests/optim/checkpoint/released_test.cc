// Release 0.1 wrote the files in released/. Each checkpoint is that after step 5 of the run that `resume` describes,
// and answers.archive holds the weights and the loss on which those runs ended.

#include "tests/optim/support.h"

namespace plait {
namespace {

Archive released(const std::string& file) {
  return load_archive(std::filesystem::path(PLAIT_SOURCE_DIR) / "tests/optim/checkpoint/released" / file);
}

const Sgd kReleasedSgd{.epochs = 5, .batch = 10};

class Released : public testing::Test {
 protected:
  void resume(const std::string& name, const Method& method, const Archive& checkpoint) const {
    const Summary summary = minimize(model_, net_.feeds, method, {.resume = checkpoint});
    const Archive answers = released("answers.archive");
    EXPECT_GE(summary.resumed_at_step, 5);
    EXPECT_NEAR(summary.loss, answers.tensor(name + " loss").item(), 1e-5);
    EXPECT_LT(largest_difference(model_.weights(), answers.tensor(name + " weights")), 2e-5);
  }

  SmallNet net_{53, 0.2};
  Model model_{net_.graph, {.seed = 3}};
};

TEST_F(Released, SgdKeepsTheDecayThatWasItsDefault) { resume("sgd", kReleasedSgd, released("sgd.checkpoint")); }

TEST_F(Released, Adam) { resume("adam", Adam{.epochs = 3, .batch = 10, .rate = 0.01}, released("adam.checkpoint")); }

TEST_F(Released, Lbfgs) { resume("lbfgs", Lbfgs{.iterations = 9, .history = 3}, released("lbfgs.checkpoint")); }

TEST_F(Released, Cg) { resume("cg", Cg{.iterations = 8}, released("cg.checkpoint")); }

TEST_F(Released, SgdKeepsThatDecayThroughASecondInterruption) {
  resume("sgd", kReleasedSgd,
         checkpoint_at(9, model_, net_.feeds, kReleasedSgd, {.resume = released("sgd.checkpoint")}));
}

TEST_F(Released, AnyOtherChangeOfDecayIsRefused) {
  const auto refused = [&](double decay, const Archive& checkpoint) {
    return refusal(
        [&] { minimize(model_, net_.feeds, Sgd{.batch = 10, .weight_decay = decay}, {.resume = checkpoint}); });
  };
  const Archive asked_for = checkpoint_at(1, model_, net_.feeds, Sgd{.batch = 10, .weight_decay = 1e-4});
  EXPECT_THAT(refused(0, asked_for), testing::HasSubstr("weight decay 0.0001"));
  EXPECT_THAT(refused(0.01, released("sgd.checkpoint")), testing::HasSubstr("weight decay 0.0001"));
}

}  // namespace
}  // namespace plait
