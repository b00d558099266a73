#include "peak.h"

#include <atomic>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "peak.cc"
#include <hwy/foreach_target.h>

#include "plait/graph/base/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

double multiply_add(std::atomic<float>& seed) {
  constexpr int kChains = 12;  // More than the latency times the number of units, and fewer than the registers.
  constexpr int64_t kRounds = 1'000'000;
  const Vec<float> factor = splat(seed.load());
  Vec<float> chains[kChains];
  PLAIT_UNROLLED
  for (int i = 0; i < kChains; ++i) chains[i] = splat(static_cast<float>(i));
  for (int64_t round = 0; round < kRounds; ++round) {
    PLAIT_UNROLLED
    for (Vec<float>& chain : chains) chain = hn::MulAdd(chain, factor, factor);
  }
  Vec<float> least = factor;
  PLAIT_UNROLLED
  for (const Vec<float>& chain : chains) least = hn::Min(least, chain);
  seed = hn::GetLane(least);  // So that the compiler cannot drop the work.
  return 2.0 * kLanes<float> * kChains * kRounds;
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait {

HWY_EXPORT(multiply_add);

double bench::saturate_fma_units(Team& team) {
  std::atomic<float> seed = 0.5F;
  std::atomic<double> flops = 0;
  team.run(team.size(), [&](int) { flops += HWY_DYNAMIC_DISPATCH(multiply_add)(seed); });
  return flops;
}

}  // namespace plait
#endif
