#include "plait/graph/base/team.h"

#include <oneapi/tbb/global_control.h>

#include <atomic>
#include <cfenv>
#include <future>

#include "tests/checks.h"
#include "tests/graph/threads.h"

namespace plait {
namespace {

using tbb::global_control;

TEST(Teams, RunEachPartOnceEvenFromWithinAJob) {
  Team team(3);
  std::atomic<int> total = 0;
  for (int repeat = 0; repeat < 200; ++repeat) {
    team.run(3, [&](int outer) { team.run(2, [&](int inner) { total += 1 << (2 * outer + inner); }); });
  }
  EXPECT_EQ(total, 200 * 63);
}

// A pool thread that touched the team afterwards would be reported by the sanitizers.
TEST(Teams, MayEndRightAfterAJob) {
  std::atomic<int> total = 0;
  for (int repeat = 0; repeat < 50; ++repeat) Team(2).run(2, [&](int part) { total += part; });
  EXPECT_EQ(total, 50);
}

TEST(Teams, RethrowWhatTheLowestFailingPartThrew) {
  Team team(3);
  const auto job = [](int part) {
    if (part > 0) fail("part ", part);
  };
  for (int repeat = 0; repeat < 20; ++repeat) EXPECT_REFUSED(team.run(3, job), "part 1");
  EXPECT_NO_THROW(team.run(3, [](int) {}));
}

TEST(Teams, RunPartsAtTheSameTimeAlsoAfterTheirThreadsSlept) {
  const global_control limit(global_control::max_allowed_parallelism, 4);
  Team team(4);
  for (int repeat = 0; repeat < 3; ++repeat) {
    EXPECT_TRUE(runs_all_parts_at_once(team));
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

// The counts are plain numbers, so ThreadSanitizer checks that each job happens before the next.
TEST(Teams, MayHaveManyMoreThreadsThanCores) {
  for (const int allowed : {2, 64}) {
    const global_control limit(global_control::max_allowed_parallelism, allowed);
    Team team(64);
    std::vector<int> counts(64);
    for (int job = 0; job < 20; ++job) team.run(64, [&](int part) { ++counts[(part + job) % 64]; });
    EXPECT_EQ(counts, std::vector(64, 20));
  }
}

TEST(Teams, ShareThePoolWithOtherTeams) {
  const auto count = [] {
    Team team(3);
    std::vector<int> counts(3);
    for (int job = 0; job < 300; ++job) team.run(3, [&](int part) { ++counts[(part + job) % 3]; });
    return counts;
  };
  std::vector<std::future<std::vector<int>>> results(4);
  for (auto& result : results) result = std::async(std::launch::async, count);
  for (auto& result : results) EXPECT_EQ(result.get(), std::vector(3, 300));
}

TEST(Teams, ObeyTheHostsLimitOnThreads) {
  const global_control limit(global_control::max_allowed_parallelism, 1);
  std::vector<std::thread::id> threads(4);
  Team(4).run(4, [&](int part) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    threads[part] = std::this_thread::get_id();
  });
  EXPECT_EQ(threads, std::vector(4, std::this_thread::get_id()));
}

TEST(Teams, ComputeInOneModeOnAllThreadsAndRestoreTheCallers) {
  const global_control limit(global_control::max_allowed_parallelism, 3);
  const auto rounds_up = [] {
    const volatile float one = 1;
    return one + 1e-10F > one;
  };
  std::fesetround(FE_UPWARD);
  Team team(3);
  std::atomic<int> in_our_mode = 0;
  EXPECT_TRUE(runs_all_parts_at_once(team, [&] { in_our_mode += flushes_denormals() && !rounds_up() ? 1 : 0; }));
  EXPECT_EQ(in_our_mode, 3);
  EXPECT_FALSE(flushes_denormals());
  EXPECT_TRUE(rounds_up());
  std::fesetround(FE_TONEAREST);
}

TEST(Teams, CoverARangeExactlyOnce) {
  Team team(3);
  for (const int64_t count : {0, 1, 40'000, 100'001}) {
    std::vector<int> visits(count);
    team.run_ranges(count, [&](int /*part*/, int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) ++visits[i];
    });
    EXPECT_EQ(std::ranges::count(visits, 1), count);
  }
}

}  // namespace
}  // namespace plait
