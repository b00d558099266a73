#include "plait/graph/compiler/memory_plan.h"

#include "plait/graph/base/machine.h"
#include "plait/graph/base/random.h"
#include "tests/checks.h"

namespace plait {
namespace {

TEST(MemoryPlanning, BuffersInUseTogetherNeverOverlap) {
  for (int seed = 0; seed < 20; ++seed) {
    const Random random(seed);
    std::vector<Lifetime> lifetimes;
    for (uint64_t i = 0; i < 120; i += 3) {
      const auto first = static_cast<int>(random.below(20, i));
      lifetimes.push_back({1 + random.below(1000, i + 1), first, first + static_cast<int>(random.below(5, i + 2))});
    }
    const MemoryPlan plan = plan_memory(lifetimes);
    const auto end_of = [&](size_t buffer) { return plan.offsets[buffer] + lifetimes[buffer].bytes; };
    for (size_t a = 0; a < lifetimes.size(); ++a) {
      EXPECT_EQ(plan.offsets[a] % kCacheLine, 0);
      EXPECT_LE(end_of(a), plan.bytes);
      for (size_t b = 0; b < a; ++b) {
        const bool together = lifetimes[a].first <= lifetimes[b].last && lifetimes[b].first <= lifetimes[a].last;
        EXPECT_FALSE(together && plan.offsets[a] < end_of(b) && plan.offsets[b] < end_of(a)) << seed;
      }
    }
  }
}

TEST(MemoryPlanning, AChainTakesTheRoomOfTwoLinks) {
  std::vector<Lifetime> chain(10);
  for (int link = 0; link < 10; ++link) chain[link] = {640, link, link + 1};
  EXPECT_EQ(plan_memory(chain).bytes, 2 * 640);
}

}  // namespace
}  // namespace plait
