#include <algorithm>
#include <cstring>

#include "plait/graph/base/machine.h"
#include "plait/graph/base/tuning.h"
#include "plait/graph/builtins/builtins.h"
#include "plait/graph/compiler/kernel_choice.h"
#include "plait/graph/planner/planning_passes.h"

namespace plait {
namespace {

Kernel copy_kernel(const KernelSpec& spec) {
  return {.run = [shape = spec.node.shape(), size = size_of(spec.dtype())](const Call& call) {
    std::memcpy(call.output, call.inputs[0], shape.count(call.rows) * size);
  }};
}

/// A body has few rows if threads are free, so its launches take as long as they read weights.
int parts_in_body(const Plan& plan, const Launch& launch, const Tiling& tiling) {
  const Value& node = plan.task_of(launch).node;
  int64_t weights = 0;
  for (const TaskId input : launch.inputs) {
    const Shape& shape = plan.tasks[input].node.shape();
    weights += shape.batched() ? 0 : shape.count();
  }
  // A lookup reads only a few rows of its table.
  const auto read = std::min(weights, static_cast<int64_t>(node.op().flops(node, tiling.max_rows)));
  return static_cast<int>(std::clamp<int64_t>(
      read * size_of(plan.target.precision) / tuning::kMinBodyWeightBytesPerThread, 1, tiling.group_size));
}

int parts_in_program(const Plan& plan, const Launch& launch, const Tiling& tiling) {
  const Target& target = plan.target;
  const auto calls = static_cast<double>(launch.preparation ? 1 : ceil_div(target.batch, tiling.max_rows));
  const bool within_one_row = target.batch == 1 && plan.task_of(launch).node.shape().has_rows();
  const double gain = within_one_row ? tuning::kGainWithinOneRow : 1;
  return threads_worth(gain * cycles_of(launch, plan.tasks, target) / calls, tiling.group_size);
}

KernelSpec spec_for(const Plan& plan, const Launch& launch, const Tiling& tiling) {
  const Target& target = plan.target;
  const Task& task = plan.task_of(launch);
  if (task.partition != Partition::rows) return spec_before_tiling(task.node, target, task.partition);
  return {.node = task.node,
          .precision = target.precision,
          .rows = tiling.max_rows,
          .training = target.training,
          .parts = plan.body_threads > 1 ? parts_in_body(plan, launch, tiling) : parts_in_program(plan, launch, tiling),
          // With several groups, the team is busy running them.
          .free_threads = tiling.groups == 1 ? tiling.group_size : 1};
}

void choose_kernel(const Plan& plan, Launch& launch, const Tiling& tiling, bool plain) {
  const Task& task = plan.task_of(launch);
  KernelSpec spec = spec_for(plan, launch, tiling);
  for (const TaskId output : launch.outputs) {
    if (plan.tasks[output].action == Task::Action::result)
      spec.results.push_back(result_index(plan.tasks[output].node));
  }
  if (launch.loop) {
    launch.kernel = launch.loop->kernel(spec.precision, spec.rows);
  } else if (task.action == Task::Action::compute) {
    if (!plain) launch.candidates = rank_candidates(spec, plan.target, task.partition);
    launch.kernel = make_kernel(spec, launch.candidates.empty() ? nullptr : launch.candidates.data(), launch.summed);
  } else if (task.action == Task::Action::copy) {
    launch.kernel = copy_kernel(spec);
  }
  launch.parts = launch.kernel.divisible || task.action == Task::Action::load ? spec.parts : 1;

  if (plan.target.shard_rows && is_random(task.node) && task.rule != BatchRule::batch_free) {
    for (const TaskId id : launch.operands) {
      launch.row_strides.push_back(plan.tasks[id].node.shape().has_rows() ? plan.bytes_of(id, 1) : 0);
    }
  }
}

bool reads_own_columns(const Launch& launch) {
  return launch.parts > 1 && !launch.candidates.empty() && launch.candidates.front().reads_own_columns;
}

/// If all readers of a feed split its columns among the same threads, each thread loads just its own columns. It loads
/// them into a copy of its own, since in one buffer it would prefetch the columns of the others.
void split_loads_by_columns(Plan& plan) {
  constexpr int kUnread = -1;
  std::vector<int> readers_parts(plan.tasks.size(), kUnread);
  for (const Stage& stage : plan.stages) {
    for (const Launch& launch : stage.launches) {
      for (size_t i = 0; i < launch.inputs.size(); ++i) {
        const int parts = i == 0 && !stage.tiled && reads_own_columns(launch) ? launch.parts : 1;
        int& agreed = readers_parts[launch.inputs[i]];
        agreed = agreed == kUnread || agreed == parts ? parts : 1;
      }
    }
  }
  for (Stage& stage : plan.stages) {
    for (Launch& launch : stage.launches) {
      const TaskId id = launch.tasks.front();
      launch.by_columns = plan.tasks[id].action == Task::Action::load && readers_parts[id] > 1;
      if (launch.by_columns) launch.parts = plan.slots[id].copies = readers_parts[id];
    }
  }
}

void list_prefetched(const Plan& plan, Launch& launch, const Tiling& tiling) {
  for (const TaskId input : launch.inputs) {
    const Slot& slot = plan.slots[input];
    const bool is_updated_by_all =
        slot.home == Slot::Home::parameter && slot.row_bytes == 0 && plan.target.training && tiling.groups > 1;
    const bool is_computed_by_all = reads_own_columns(launch) && slot.row_bytes > 0 && input != launch.inputs.front();
    const bool fits = plan.bytes_of(input, plan.target.batch) <= plan.target.machine.cache_bytes;
    const bool is_read_whole = touched_elements(plan.task_of(launch), plan.tasks[input], plan.target) ==
                               plan.tasks[input].node.shape().count(plan.target.batch);
    if ((is_updated_by_all || is_computed_by_all) && fits && is_read_whole) launch.prefetched.push_back(input);
  }
}

}  // namespace

void choose_kernels(Plan& plan, const Execution& execution) {
  for (Stage& stage : plan.stages) {
    const Tiling& tiling = stage.tiling;
    for (Launch& launch : stage.launches) {
      choose_kernel(plan, launch, tiling, execution.plain);
      list_prefetched(plan, launch, tiling);
      plan.threads_used = std::max(plan.threads_used, (tiling.groups - 1) * tiling.group_size + launch.parts);
    }
  }
  split_loads_by_columns(plan);
}

}  // namespace plait
