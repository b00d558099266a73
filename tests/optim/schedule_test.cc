#include <numeric>
#include <set>

#include "tests/optim/support.h"

namespace plait {
namespace {

using testing::HasSubstr;

TEST(Rate, StepsDownAtTheStartOfAnEpoch) {
  const Rate rate = "0.1,0.5@3";
  EXPECT_EQ(rate.at(0, 10, 20), 0.1);
  EXPECT_EQ(rate.at(29, 10, 20), 0.1);
  EXPECT_EQ(rate.at(30, 10, 20), 0.05);
  EXPECT_EQ(rate.at(60, 10, 20), 0.025);
}

TEST(Rate, CosineFallsToZeroAndStaysThere) {
  const Rate rate = "2e-3, cosine";
  EXPECT_EQ(rate.at(0, 10, 4), 2e-3);
  EXPECT_DOUBLE_EQ(rate.at(20, 10, 4), 1e-3);
  EXPECT_GT(rate.at(39, 10, 4), 0);
  EXPECT_EQ(rate.at(55, 10, 4), 0);
}

TEST(Momentum, CountsStepsFromOne) {
  const Momentum momentum = "0.9,0.95@3001,0.99@6001";
  EXPECT_EQ(momentum.at(2999), 0.9);
  EXPECT_EQ(momentum.at(3000), 0.95);
  EXPECT_EQ(momentum.at(6000), 0.99);
}

TEST(Schedules, PrintAsTheyAreWritten) {
  for (const std::string form : {"0.1", "0.1,0.316@5", "0.002,cosine"}) EXPECT_EQ(to_string(Rate(form)), form);
  for (const std::string form : {"0", "0.5,0.95@20"}) EXPECT_EQ(to_string(Momentum(form)), form);
}

TEST(Schedules, RefuseWrongText) {
  for (const std::string form :
       {"", "fast", "0.1,", "0.1,0.5", "0.1,0.5@", "0.1,0.5@2.5", "0.1,0.5@0", "-1", "nan", "inf", "0.1,cosine,0.5@2",
        "0.1 0.2", "0.1,-2@1", "1e999", "0.1,0.5@99999999999999999999"}) {
    EXPECT_THAT(refusal([&] { Rate{form}; }), HasSubstr("rate")) << form;
  }
  for (const std::string form :
       {"", "1", "-0.1", "0.5,1.5@2", "0.5,0.9", "0.5,0.9@0", "0.5,0.9@5,0.8@5", "0.5,cosine"}) {
    EXPECT_THAT(refusal([&] { Momentum{form}; }), HasSubstr("momentum")) << form;
  }
}

std::vector<int64_t> epoch_of(Sampler& sampler, int64_t epoch) {
  std::vector<int64_t> rows;
  for (int64_t step = 0; step < sampler.steps_per_epoch(); ++step) {
    std::ranges::copy(sampler.rows_of(epoch * sampler.steps_per_epoch() + step), std::back_inserter(rows));
  }
  return rows;
}

TEST(Sampler, ShufflesEveryRowIntoEachEpochAnew) {
  Sampler ordered(23, 5, 1, Sampling::in_order);
  Sampler shuffled(23, 5);
  std::vector<int64_t> all(23);
  std::iota(all.begin(), all.end(), 0);
  EXPECT_EQ(epoch_of(ordered, 1), all);
  EXPECT_TRUE(std::ranges::is_permutation(epoch_of(shuffled, 0), all));
  EXPECT_NE(epoch_of(shuffled, 0), epoch_of(shuffled, 1));
  EXPECT_EQ(shuffled.steps_per_epoch(), 5);
  EXPECT_EQ(shuffled.rows_of(4).size(), 3);
}

TEST(Sampler, MakesEveryOrderEquallyOften) {
  Sampler sampler(3, 100);
  std::map<std::vector<int64_t>, int> counts;
  for (int epoch = 0; epoch < 6000; ++epoch) ++counts[epoch_of(sampler, epoch)];
  EXPECT_EQ(counts.size(), 6);
  for (const auto& [order, count] : counts) EXPECT_NEAR(count, 1000, 120);
}

TEST(Sampler, WithReplacementMissesAboutOneRowInE) {
  Sampler sampler(10000, 64, 1, Sampling::with_replacement);
  const std::vector<int64_t> rows = epoch_of(sampler, 0);
  EXPECT_EQ(rows.size(), 10000);
  EXPECT_NEAR(std::set(rows.begin(), rows.end()).size(), 6321, 150);
}

TEST(Sampler, DependsOnTheSeedAndTheStepAlone) {
  Sampler fresh(50, 7, 3);
  Sampler used(50, 7, 3);
  Sampler other(50, 7, 4);
  used.rows_of(1000);
  EXPECT_EQ(epoch_of(used, 2), epoch_of(fresh, 2));
  EXPECT_NE(epoch_of(other, 2), epoch_of(fresh, 2));
}

TEST(Sampler, RefusesWhatHasNoBatches) {
  EXPECT_THAT(refusal([] { Sampler(0, 5); }), HasSubstr("no rows"));
  EXPECT_THAT(refusal([] { Sampler(5, 0); }), HasSubstr("`batch`"));
  EXPECT_THAT(refusal([] { Sampler(5, 2).rows_of(-1); }), HasSubstr("step"));
}

}  // namespace
}  // namespace plait
