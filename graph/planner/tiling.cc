#include "plait/graph/planner/tiling.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "plait/graph/base/machine.h"
#include "plait/graph/base/tuning.h"
#include "plait/graph/planner/planning_passes.h"

namespace plait {
namespace {

/// The size of the tiles that cut `rows` about evenly into as few as `fitting` rows each would.
int64_t even_tile_rows(int64_t rows, int64_t fitting) {
  const int64_t even = ceil_div(rows, ceil_div(rows, fitting));
  for (const int64_t unit : {tuning::kTileRowUnit, tuning::kTileRowUnit / 2, tuning::kTileRowUnit / 4}) {
    // Rounding up must leave the last tile at least half full.
    const int64_t rounded = round_up(even, unit);
    const int64_t last = rows - (ceil_div(rows, rounded) - 1) * rounded;
    if (even > tuning::kTileRowUnit && 2 * last >= rounded) return std::min(rows, rounded);
  }
  return even;
}

/// Puts as many of `threads` to work as possible in at most `max_groups` groups of one size.
Tiling form_groups(int threads, int64_t max_groups) {
  const auto groups = static_cast<int>(std::min<int64_t>(threads, max_groups));
  const int size = threads / groups;
  const int fewer_groups = threads / (size + 1);
  if (fewer_groups * (size + 1) > groups * size) return {.groups = fewer_groups, .group_size = size + 1};
  return {.groups = groups, .group_size = size};
}

/// The most rows that a tile should have, if a group may spend `budget` bytes on it.
int64_t fitting_rows(const StageCost& cost, const Target& target, int64_t budget) {
  const int64_t cache = target.machine.cache_bytes;
  const int64_t row_bytes = std::max<int64_t>(cost.row_bytes, 1);
  const auto rows_in = [&](double caches) {
    return static_cast<int64_t>(caches * static_cast<double>(cache)) / row_bytes;
  };
  // A tile fills part of the cache. If the weights cannot stay there anyway, it grows to make fetching them worthwhile.
  const int64_t for_weights = cost.weight_bytes / 2 / row_bytes;
  // It also grows if its launches would be so short that starting them takes much of the time.
  const auto for_launches = static_cast<int64_t>(
      tuning::kMinCyclesPerLaunch * static_cast<double>(cost.launches * target.batch) / std::max(cost.cycles, 1.0));
  const int64_t usual =
      std::clamp(std::max(for_weights, for_launches), rows_in(tuning::kMinTileCaches), rows_in(tuning::kMaxTileCaches));
  const int64_t within_cache = std::min(cost.wanted_rows.within_cache, rows_in(tuning::kFullTileCaches));
  // Sums that cannot stay in the cache are fetched by every tile, which should then have enough to add to them.
  const bool sums_leave_cache =
      static_cast<double>(cost.sum_bytes) > tuning::kMaxCachedSumCaches * static_cast<double>(cache);
  const auto for_sums = static_cast<int64_t>(
      sums_leave_cache ? std::ceil(tuning::kFlopsPerFetchedSumByte * static_cast<double>(cost.sum_bytes) /
                                   std::max(cost.sum_flops, 1.0))
                       : 0);
  // In a very deep graph, even the largest usual tile has too few rows to pay for a pass over the weights.
  const int64_t beyond_cache =
      std::max(cost.wanted_rows.beyond_cache, std::min(std::max(for_weights, for_sums), tuning::kEfficientTileRows));
  return std::clamp<int64_t>(std::max({usual, within_cache, std::min(beyond_cache, budget / row_bytes)}), 1,
                             tuning::kMaxTileRows);
}

StageCost cost_of(const Plan& plan, const Stage& stage) {
  constexpr int64_t kTrialRows = 16;
  StageCost cost{
      .row_bytes = (tile_bytes(plan, stage, 2 * kTrialRows) - tile_bytes(plan, stage, kTrialRows)) / kTrialRows,
      .launches = std::ssize(stage.launches)};
  std::map<TaskId, int64_t> touched;
  for (const Launch& launch : stage.launches) {
    cost.cycles += cycles_of(launch, plan.tasks, plan.target);
    for (const TaskId id : launch.operands) {
      touched[id] = std::max(touched[id], touched_elements(plan.task_of(launch), plan.tasks[id], plan.target));
    }
    const Value& node = plan.task_of(launch).node;
    const TileRows wanted = node.op().wanted_tile_rows(node);
    cost.wanted_rows = {std::max(cost.wanted_rows.within_cache, wanted.within_cache),
                        std::max(cost.wanted_rows.beyond_cache, wanted.beyond_cache)};
    if (!launch.summed) continue;
    cost.sum_bytes += plan.bytes_of(launch.outputs.front(), 1);
    cost.sum_flops += node.op().flops(node, 1);
  }
  for (const auto& [id, elements] : touched) {
    const Type& type = plan.tasks[id].node.type();
    cost.row_bytes += plan.slots[id].row_bytes;
    if (plan.slots[id].home == Slot::Home::shared) cost.held_bytes += plan.slots[id].row_bytes * plan.target.batch;
    if (!type.shape.batched()) cost.weight_bytes += elements * size_of(type.dtype(plan.target.precision));
  }
  return cost;
}

}  // namespace

int64_t Tiling::tile_rows(int64_t rows) const {
  const int64_t share = ceil_div(rows, groups);
  return share <= max_rows ? max_rows : std::min(max_rows, even_tile_rows(share, max_rows));
}

int64_t touched_elements(const Task& task, const Task& operand, const Target& target) {
  const int64_t elements = operand.node.shape().count(target.batch);
  if (task.action != Task::Action::compute || operand.action != Task::Action::given) return elements;
  return static_cast<int64_t>(std::min(static_cast<double>(elements), task.node.op().flops(task.node, target.batch)));
}

double cycles_of(const Fusion& fusion, const std::vector<Task>& tasks, const Target& target) {
  double flops = 0;
  for (const TaskId task : fusion.tasks) flops += tasks[task].node.op().flops(tasks[task].node, target.batch);
  int64_t elements = 0;
  for (const std::vector<TaskId>* operands : {&fusion.inputs, &fusion.outputs}) {
    for (const TaskId task : *operands) elements += touched_elements(tasks[fusion.tasks.front()], tasks[task], target);
  }
  return target.machine.compute_cycles(flops, target.precision) +
         target.machine.move_cycles(elements, target.precision);
}

int threads_worth(double cycles, int threads) {
  return static_cast<int>(std::clamp<double>(cycles / tuning::kMinCyclesPerThread, 1, threads));
}

Tiling choose_tiling(const StageCost& cost, const Target& target, const Execution& execution) {
  if (execution.plain) return {.max_rows = target.batch};
  // Each group adds to a copy of its own of every sum, so memory limits the number of groups.
  const int64_t copy_bytes = std::min(tuning::kMaxCopyBytes, execution.memory_budget);
  const int64_t max_copies = cost.sum_bytes == 0 ? target.threads : std::max<int64_t>(copy_bytes / cost.sum_bytes, 2);
  if (execution.tile_rows > 0) {
    const int64_t max_rows = std::min(execution.tile_rows, target.batch);
    Tiling tiling = form_groups(target.threads, std::min(max_copies, ceil_div(target.batch, max_rows)));
    tiling.max_rows = max_rows;
    return tiling;
  }

  // Each group goes through all the weights, and afterwards exchanges its sums for new weights.
  const int64_t cache = target.machine.cache_bytes;
  const int64_t row_bytes = std::max<int64_t>(cost.row_bytes, 1);
  const bool weights_dominate = cost.weight_bytes > tuning::kDominantWeightCaches * cache &&
                                cost.weight_bytes / row_bytes > tuning::kDominantWeightBatches * target.batch;
  const int threads = threads_worth(cost.cycles - MachineModel::exchange_cycles(cost.sum_bytes), target.threads);
  Tiling tiling =
      weights_dominate ? form_groups(target.threads, 1) : form_groups(threads, std::min(max_copies, target.batch));

  const int64_t fitting = fitting_rows(cost, target, execution.memory_budget / tiling.groups);
  tiling.max_rows = even_tile_rows(ceil_div(target.batch, tiling.groups), fitting);
  return tiling;
}

void choose_tilings(Plan& plan, const Execution& execution) {
  std::vector<std::pair<Stage*, StageCost>> tiled;
  int most_groups = 1;
  for (Stage& stage : plan.stages) {
    stage.tiling = {.max_rows = plan.target.batch, .group_size = plan.target.threads};
    if (!stage.tiled) continue;
    // A stage starts with the rows that the one before it ended with, which are still in the cache.
    stage.descending = tiled.size() % 2 == 1;
    stage.tiling = choose_tiling(tiled.emplace_back(&stage, cost_of(plan, stage)).second, plan.target, execution);
    if (plan.body_threads > 1) stage.tiling.group_size = plan.body_threads;
    most_groups = std::max(most_groups, stage.tiling.groups);
  }
  // With fewer groups than the others, a stage would also have to fetch its held values from other cores.
  for (auto& [stage, cost] : tiled) {
    if (stage->tiling.groups == most_groups) continue;
    cost.cycles += MachineModel::exchange_cycles(cost.held_bytes);
    const Tiling wider = choose_tiling(cost, plan.target, execution);
    if (wider.groups <= most_groups) stage->tiling = wider;
  }
}

}  // namespace plait
