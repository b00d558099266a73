#include "plait/graph/compiler/tiling.h"

#include <algorithm>

#include "plait/graph/base/machine.h"

namespace plait {

double work_of(const Group& group, const std::vector<Task>& tasks, const Target& target) {
  // A core does about this many operations of a matrix product in the time that it moves one element through its cache.
  constexpr double kPerElement = 8;
  double work = 0;
  for (const int task : group.tasks) work += tasks[task].node.op().flops(tasks[task].node, target.batch);
  for (const std::vector<int>* operands : {&group.inputs, &group.outputs}) {
    for (const int task : *operands)
      work += kPerElement * static_cast<double>(tasks[task].node.shape().count(target.batch));
  }
  return work;
}

int parts_worth(double work, int threads) {
  // About ten microseconds, since what a thread writes has to cross to other cores.
  constexpr double kMinShare = 2e6;
  return static_cast<int>(std::clamp<double>(work / kMinShare, 1, threads));
}

Tiling choose_tiling(const StageCost& cost, int64_t batch_size, const Execution& execution, int threads) {
  constexpr int64_t kMaxRows = 384;
  constexpr int64_t kRowUnit = 24;  // A multiple of 6 and 8, the full heights of the product kernel's register tiles.
  if (execution.plain) return {batch_size, 1};
  if (execution.tile_rows > 0) {
    const auto parts = static_cast<int>(std::min<int64_t>(threads, ceil_div(batch_size, execution.tile_rows)));
    return {std::min(execution.tile_rows, batch_size), parts, parts == 1};
  }

  // Each thread with rows of its own goes through all the weights, and has sums to exchange for new weights afterwards.
  constexpr double kPerExchangedByte = 55;
  const int64_t cache = core_cache_size();
  const int64_t row_bytes = std::max<int64_t>(cost.row_bytes, 1);
  const bool weights_dominate = cost.weight_bytes > 3 * cache && cost.weight_bytes / row_bytes > 4 * batch_size;
  const int worth = parts_worth(cost.work - kPerExchangedByte * static_cast<double>(cost.sum_bytes), threads);
  const bool shares_steps = weights_dominate || (worth > 1 && batch_size == 1);
  const int parts = shares_steps ? 1 : static_cast<int>(std::min<int64_t>(worth, batch_size));

  // A tile fills part of the cache. If the weights cannot stay there anyway, it grows to make fetching them worthwhile.
  const int64_t tile_bytes = std::clamp(cost.weight_bytes / 2, cache * 2 / 5, 4 * cache);
  const int64_t share = ceil_div(batch_size, parts);
  const int64_t fitting = std::clamp<int64_t>(tile_bytes / row_bytes, 1, kMaxRows);
  const int64_t even = ceil_div(share, ceil_div(share, fitting));
  return {std::min(share, even > kRowUnit ? round_up(even, kRowUnit) : even), parts, shares_steps};
}

}  // namespace plait
