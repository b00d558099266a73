#include <algorithm>

#include "plait/graph/base/team.h"
#include "plait/graph/base/tuning.h"
#include "plait/graph/planner/planning_passes.h"

namespace plait {
namespace {

/// Points a launch at `count` copies in place of its result. Buckets keep a copy in its writer's cache, so they are of
/// no use if several threads write one copy.
const Sum& give_copies(Plan& plan, Launch& launch, int count, bool single_writers) {
  Sum sum{.total = launch.outputs.front(),
          .copy_count = count,
          .shape = plan.task_of(launch).node.shape(),
          .dtype = launch.kernel.sums_in_double ? DType::float64 : plan.target.precision,
          .merge = launch.kernel.merge};
  const int64_t bytes = sum.shape.count(plan.target.batch) * size_of(sum.dtype);
  const auto add_slot = [&] {
    plan.slots.push_back({.home = Slot::Home::shared, .bytes = bytes, .copies = count});
    return static_cast<SlotId>(plan.slots.size()) - 1;
  };
  const bool has_buckets =
      single_writers && count > 1 && bytes >= tuning::kMinBucketBytes && bytes <= tuning::kMaxBucketBytes;
  sum.copies = add_slot();
  sum.buckets = has_buckets ? add_slot() : sum.copies;
  launch.operands.back() = sum.copies;
  return launch.sum.emplace(std::move(sum));
}

/// For each task, its entry in `Plan::streams` if it is streamed and no other task reads it, and otherwise null.
std::vector<Sum*> only_streamed(Plan& plan) {
  std::vector<Sum*> streams(plan.tasks.size());
  for (Sum& stream : plan.streams) streams[stream.total] = &stream;
  for (const Task& task : plan.tasks) {
    for (const TaskId input : task.inputs) streams[input] = nullptr;
  }
  return streams;
}

int count_reducers(const Plan& plan) {
  int64_t summed = 0;
  for (const Task& task : plan.tasks) summed += task.rule == BatchRule::summed ? task.node.shape().count() : 0;
  int64_t streamed = 0;
  for (const Sum& stream : plan.streams) streamed += stream.shape.count(plan.target.batch);
  // An optimizer sums its dot products range by range. All ranks must get the same bits from them, so there the number
  // of ranges cannot follow the tiling, which depends on each rank's cache.
  return Team::parts_for(std::max(summed, streamed), plan.target.shard_rows ? plan.target.threads : plan.threads_used);
}

}  // namespace

void plan_sums(Plan& plan) {
  const std::vector<Sum*> streams = only_streamed(plan);
  for (Stage& stage : plan.stages) {
    const Tiling& tiling = stage.tiling;
    for (Launch& launch : stage.launches) {
      if (plan.task_of(launch).partition == Partition::reduction && launch.parts > 1) {
        give_copies(plan, launch, launch.parts, true);
      }
      // A single group adds straight to the result, unless that must first be rounded or summed over the ranks.
      const bool must_finish = launch.kernel.sums_in_double || plan.target.shard_rows;
      if (!launch.summed || (tiling.groups == 1 && !must_finish)) continue;
      if (launch.kernel.merge != nullptr) {
        stage.merged.push_back(give_copies(plan, launch, tiling.groups, false));
        continue;
      }
      const Sum& sum = give_copies(plan, launch, tiling.groups, tiling.group_size == 1);
      if (plan.target.shard_rows) stage.all_reduced += sum.shape.count();
      if (plan.target.shard_rows || streams[sum.total] == nullptr) {
        stage.sums.push_back(sum);
      } else {
        // The copies are added up as they are streamed, so the total never needs memory.
        *streams[sum.total] = sum;
        plan.slots[sum.total] = {};
      }
    }
  }
  plan.reducers = count_reducers(plan);
}

}  // namespace plait
