#include <numeric>
#include <set>

#include "tests/optim/support.h"

namespace plait {
namespace {

using testing::HasSubstr;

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
