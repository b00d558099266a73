#include "plait/graph/planner/tiling.h"

#include "tests/checks.h"

namespace plait {
namespace {

constexpr StageCost kLongStage{.cycles = 1e9, .row_bytes = 4096, .weight_bytes = 1 << 18, .sum_bytes = 1 << 17};

TEST(Tilings, FollowTheMachinesCache) {
  const auto rows = [](int64_t cache_bytes) {
    return choose_tiling(kLongStage, {.batch = 60'000, .machine = {.cache_bytes = cache_bytes}}, {}).max_rows;
  };
  EXPECT_LT(rows(512 << 10) * kLongStage.row_bytes, 512 << 10);
  EXPECT_GT(rows(2 << 20), 2 * rows(512 << 10));
}

TEST(Tilings, GrowForOpsThatAskAsFarAsTheCacheOrTheBudgetAllows) {
  const auto rows = [](TileRows wanted, int64_t row_bytes, int64_t budget) {
    const StageCost cost{.cycles = 1e9, .row_bytes = row_bytes, .wanted_rows = wanted};
    return choose_tiling(cost, {.batch = 1200, .machine = {}}, {.memory_budget = budget}).max_rows;
  };
  EXPECT_EQ(rows({}, 80 << 10, 1 << 30), 5);
  EXPECT_EQ(rows({.within_cache = 8}, 80 << 10, 1 << 30), 8);
  EXPECT_EQ(rows({.within_cache = 8}, 1 << 20, 1 << 30), 1);
  EXPECT_EQ(rows({.beyond_cache = 8}, 1 << 20, 1 << 30), 8);
  EXPECT_EQ(rows({.beyond_cache = 8}, 1 << 20, 3 << 20), 3);
}

TEST(Tilings, GrowWhenTheirLaunchesAreShortOrTheirSumsLeaveTheCache) {
  const auto rows = [](const StageCost& cost) {
    return choose_tiling(cost, {.batch = 60'000, .machine = {.cache_bytes = 1 << 20}}, {}).max_rows;
  };
  const int64_t usual = rows({.cycles = 1e9, .row_bytes = 16 << 10, .launches = 10});
  const int64_t many_launches = rows({.cycles = 1e9, .row_bytes = 16 << 10, .launches = 100'000});
  EXPECT_GT(many_launches, 2 * usual);
  EXPECT_LT(many_launches, 300);  // Four caches hold 256 rows, which are then rounded.

  EXPECT_EQ(rows({.cycles = 1e9, .row_bytes = 1 << 20, .sum_bytes = 1 << 18, .sum_flops = 1 << 23}), 1);
  EXPECT_EQ(rows({.cycles = 1e9, .row_bytes = 1 << 20, .sum_bytes = 1 << 20, .sum_flops = 1 << 25}), 4);
}

TEST(Tilings, LeaveShortWorkToOneThread) {
  const Tiling tiling = choose_tiling({.cycles = 1e4, .row_bytes = 64}, {.batch = 64, .threads = 8}, {});
  EXPECT_EQ(tiling.groups * tiling.group_size, 1);
}

TEST(Tilings, GroupTheThreadsWhenTheRowsOrTheMemoryForSumsRunOut) {
  const auto shape = [](int64_t batch_size, int64_t sum_bytes) {
    StageCost cost = kLongStage;
    cost.sum_bytes = sum_bytes;
    const Tiling tiling = choose_tiling(cost, {.batch = batch_size, .threads = 64}, {});
    return std::pair(tiling.groups, tiling.group_size);
  };
  EXPECT_EQ(shape(1024, 1 << 20), std::pair(64, 1));
  EXPECT_EQ(shape(1024, 16 << 20), std::pair(8, 8));
  EXPECT_EQ(shape(1024, 200 << 20), std::pair(2, 32));
  EXPECT_EQ(shape(4, 1 << 20), std::pair(4, 16));
  EXPECT_EQ(shape(1, 1 << 20), std::pair(1, 64));
}

TEST(Tilings, LeaveNoSliverForTheLastTile) {
  for (int64_t rows = 25; rows < 400; ++rows) {
    const StageCost cost{.cycles = 1e9, .row_bytes = (400 << 10) / (rows - 1)};
    const int64_t tile = choose_tiling(cost, {.batch = rows, .machine = {}}, {}).max_rows;
    EXPECT_TRUE(rows % tile == 0 || 2 * (rows % tile) >= tile) << rows << " rows in tiles of " << tile;
  }
}

TEST(Tilings, NeverExceedTheirPlannedRows) {
  const Tiling tiling{.max_rows = 50, .groups = 3};
  for (int64_t rows = 0; rows < 1000; ++rows) {
    EXPECT_GE(tiling.tile_rows(rows), 1);
    EXPECT_LE(tiling.tile_rows(rows), 50);
  }
}

}  // namespace
}  // namespace plait
