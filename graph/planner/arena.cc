#include <algorithm>
#include <map>
#include <set>

#include "plait/graph/base/machine.h"
#include "plait/graph/base/tuning.h"
#include "plait/graph/compiler/memory_plan.h"
#include "plait/graph/planner/planning_passes.h"

namespace plait {
namespace {

/// The distance at which to lay out threads' buffers of this size. A core that strides through its own buffer
/// prefetches far past the end, and every line that it takes from a neighbour makes the neighbour's next write to it
/// slow.
int64_t spaced_apart(int64_t bytes) {
  return round_up(bytes + std::min(4 * bytes, tuning::kMaxPrefetchBytes), kCacheLine) + 2 * kCacheLine;
}

/// The buffers of one tile. Their times are positions among the stage's launches.
struct TileBuffers {
  std::map<TaskId, int> of_task;
  std::vector<Lifetime> lifetimes;
};

/// Whether an output of a launch may take the memory of an input. Both are positions among its operands.
bool may_overwrite(const Plan& plan, const Launch& launch, size_t output, size_t input) {
  if (std::ranges::count(launch.inputs, launch.inputs[input]) > 1) return false;
  if (launch.loop) return launch.loop->may_overwrite(output, input);
  const Task& task = plan.task_of(launch);
  return task.action == Task::Action::compute && launch.tasks.size() == 1 &&
         task.node.op().may_overwrite(task.node, input);
}

/// Lets a launch's outputs overwrite the inputs that it is the last to read, which are in the cache already.
void work_in_place(const Plan& plan, const Launch& launch, int now, TileBuffers& buffers) {
  const auto none = buffers.of_task.end();
  std::set<int> taken;
  for (size_t output = launch.inputs.size(); output < launch.operands.size(); ++output) {
    const auto heir = buffers.of_task.find(launch.operands[output]);
    for (size_t input = 0; input < launch.inputs.size() && heir != none; ++input) {
      const auto dying = buffers.of_task.find(launch.inputs[input]);
      if (dying == none || buffers.lifetimes[dying->second].last != now ||
          !may_overwrite(plan, launch, output, input) || !taken.insert(dying->second).second) {
        continue;
      }
      buffers.lifetimes[heir->second].inherits = dying->second;
      break;
    }
  }
}

TileBuffers tile_buffers(const Plan& plan, const Stage& stage, int64_t rows, bool in_place) {
  TileBuffers buffers;
  const auto end = static_cast<int>(stage.launches.size());
  for (int now = 0; now < end; ++now) {
    const Launch& launch = stage.launches[now];
    for (const TaskId input : launch.inputs) {
      const auto buffer = buffers.of_task.find(input);
      if (buffer == buffers.of_task.end()) continue;
      int& last = buffers.lifetimes[buffer->second].last;
      last = std::max(last, now);
    }
    for (const TaskId output : launch.outputs) {
      if (plan.slots[output].home != Slot::Home::tile) continue;
      buffers.of_task[output] = static_cast<int>(buffers.lifetimes.size());
      // What is prepared before the first tile must last through all of them.
      buffers.lifetimes.push_back(
          {plan.bytes_of(output, rows), launch.preparation ? -1 : now, launch.preparation ? end : now});
    }
  }
  for (int now = 0; now < end && in_place; ++now) work_in_place(plan, stage.launches[now], now, buffers);
  return buffers;
}

/// When each slot is in use. A tiled stage runs its launches again for every tile, so a slot that any of them uses is
/// in use throughout the stage.
std::vector<Lifetime> slot_lifetimes(const Plan& plan) {
  std::vector<Lifetime> lifetimes(plan.slots.size());
  int now = 0;
  for (const Stage& stage : plan.stages) {
    for (const Launch& launch : stage.launches) {
      if (!stage.tiled || &launch == stage.launches.data()) ++now;
      for (const TaskId input : launch.inputs) lifetimes[input].last = now;
      for (const TaskId output : launch.outputs) lifetimes[output] = {.first = now, .last = now};
      if (launch.sum) lifetimes[launch.sum->copies] = lifetimes[launch.sum->buckets] = {.first = now, .last = now};
    }
  }
  for (const Sum& stream : plan.streams) lifetimes[stream.copies].last = lifetimes[stream.buckets].last = now + 1;
  return lifetimes;
}

bool holds_rows(const Slot& slot) { return slot.home == Slot::Home::shared && slot.row_bytes > 0 && slot.copies == 1; }

/// Lets each value that a tiled stage leaves for later ones overwrite a held value with rows of the same size, which
/// the stage has read for the last time. A tile then writes to lines that it has just brought into the cache.
void overwrite_dead_rows(const Plan& plan, const Stage& stage, std::vector<Lifetime>& lifetimes) {
  const auto kind_of = [&](TaskId id) { return std::pair(plan.slots[id].row_bytes, plan.slots[id].by_group); };
  std::map<TaskId, const Launch*> last_readers;
  for (const Launch& launch : stage.launches) {
    for (const TaskId input : launch.inputs) last_readers[input] = &launch;
  }
  std::map<std::pair<int64_t, bool>, std::vector<TaskId>> dead_by_kind;
  for (const Launch& launch : stage.launches) {
    for (const TaskId output : launch.outputs) {
      std::vector<TaskId>& dead = dead_by_kind[kind_of(output)];
      if (!holds_rows(plan.slots[output]) || dead.empty()) continue;
      lifetimes[output].inherits = dead.back();
      dead.pop_back();
    }
    const int now = lifetimes[launch.outputs.front()].first;
    for (const TaskId input : launch.inputs) {
      const bool dies = lifetimes[input].first < now && lifetimes[input].last == now && last_readers[input] == &launch;
      if (!dies || !holds_rows(plan.slots[input])) continue;
      dead_by_kind[kind_of(input)].push_back(input);
      last_readers[input] = nullptr;
    }
  }
}

/// Gives each group its own memory for the held rows that no other group touches, and returns the number of groups.
/// Places are reused, and writing to one that another core has had is slow.
int keep_rows_with_their_groups(Plan& plan) {
  int groups = 1;
  for (const Stage& stage : plan.stages) groups = std::max(groups, stage.tiling.groups);
  if (groups == 1) return groups;
  for (TaskId id = 0; id < std::ssize(plan.tasks); ++id) {
    plan.slots[id].by_group = holds_rows(plan.slots[id]) && plan.tasks[id].action != Task::Action::load;
  }
  for (const Sum& stream : plan.streams) plan.slots[stream.total].by_group = false;
  for (const Stage& stage : plan.stages) {
    if (stage.tiling.groups == groups) continue;
    for (const Launch& launch : stage.launches) {
      for (const auto* ids : {&launch.operands, &launch.outputs}) {
        for (const SlotId id : *ids) plan.slots[id].by_group = false;
      }
    }
  }
  return groups;
}

/// Places the shared slots at the start of the arena, and returns their bytes.
int64_t place_shared(Plan& plan, bool in_place) {
  const int groups = keep_rows_with_their_groups(plan);
  std::vector<Lifetime> common = slot_lifetimes(plan);
  for (const Stage& stage : plan.stages) {
    if (stage.tiled && in_place) overwrite_dead_rows(plan, stage, common);
  }
  std::vector<Lifetime> own = common;
  for (size_t id = 0; id < plan.slots.size(); ++id) {
    Slot& slot = plan.slots[id];
    if (slot.copies > 1) slot.copy_bytes = spaced_apart(slot.bytes);
    if (slot.by_group) {
      own[id].bytes = ceil_div(plan.target.max_rows(), groups) * slot.row_bytes;
    } else {
      common[id].bytes = slot.copies > 1 ? slot.copies * slot.copy_bytes : slot.bytes;
    }
  }
  const MemoryPlan for_all = plan_memory(common);
  const MemoryPlan for_each = plan_memory(own);
  const int64_t start = spaced_apart(for_all.bytes);
  for (size_t id = 0; id < plan.slots.size(); ++id) {
    Slot& slot = plan.slots[id];
    slot.offset = slot.by_group ? start + for_each.offsets[id] : for_all.offsets[id];
    if (slot.by_group) slot.copy_bytes = spaced_apart(for_each.bytes);
  }
  return for_each.bytes == 0 ? for_all.bytes : start + (groups - 1) * spaced_apart(for_each.bytes) + for_each.bytes;
}

/// Lists each stage's held rows for prefetching, once for each place, if they are too many to stay in the caches.
void list_looked_ahead(Plan& plan) {
  if (plan.arena.shared_bytes < tuning::kMinCachesToLookAhead * plan.target.machine.cache_bytes) return;
  for (Stage& stage : plan.stages) {
    std::set<int64_t> offsets;
    for (const Launch& launch : stage.launches) {
      for (const SlotId id : launch.operands) {
        const Slot& slot = plan.slots[id];
        if (holds_rows(slot) && offsets.insert(slot.offset).second) {
          stage.looked_ahead.push_back(id);
        }
      }
    }
  }
}

/// Places the groups' tiles from `start` on, and returns their bytes. A group's tiles lie in the same place in every
/// stage, so that they stay in its cache.
int64_t place_tiles(Plan& plan, int64_t start, bool in_place) {
  int64_t largest = 0;
  int groups = 0;
  for (Stage& stage : plan.stages) {
    if (!stage.tiled) continue;
    const TileBuffers buffers = tile_buffers(plan, stage, stage.tiling.max_rows, in_place);
    const MemoryPlan memory = plan_memory(buffers.lifetimes);
    for (const auto& [task, buffer] : buffers.of_task) plan.slots[task].offset = start + memory.offsets[buffer];
    stage.tile_bytes = memory.bytes;
    largest = std::max(largest, memory.bytes);
    groups = std::max(groups, stage.tiling.groups);
  }
  for (Slot& slot : plan.slots) {
    if (slot.home == Slot::Home::tile) slot.copy_bytes = spaced_apart(largest);
  }
  return groups * spaced_apart(largest);
}

/// Lays out one thread's workspace, and returns its bytes.
int64_t lay_out_workspace(Plan& plan) {
  int64_t address_bytes = 0;
  int64_t scratch_bytes = 0;
  for (const Stage& stage : plan.stages) {
    for (const Launch& launch : stage.launches) {
      address_bytes = std::max(address_bytes, static_cast<int64_t>(launch.operands.size() * sizeof(void*)));
      scratch_bytes = std::max(scratch_bytes, launch.kernel.scratch_bytes);
    }
  }
  plan.arena.scratch_offset = round_up(address_bytes, kCacheLine);
  const int64_t kept_start = plan.arena.scratch_offset + round_up(scratch_bytes, kCacheLine);
  int64_t bytes = kept_start;
  for (Stage& stage : plan.stages) {
    int64_t end = kept_start;
    for (Launch& launch : stage.launches) {
      // The kernels of a tiled stage all keep their memory at once, and the others take turns.
      launch.kept_offset = stage.tiled ? end : kept_start;
      end = launch.kept_offset + round_up(launch.kernel.kept_bytes, kCacheLine);
      bytes = std::max(bytes, end);
    }
  }
  return bytes;
}

}  // namespace

int64_t tile_bytes(const Plan& plan, const Stage& stage, int64_t rows) {
  return plan_memory(tile_buffers(plan, stage, rows, true).lifetimes).bytes;
}

void lay_out_arena(Plan& plan, const Execution& execution) {
  ArenaLayout& arena = plan.arena;
  arena.shared_bytes = place_shared(plan, !execution.plain);
  list_looked_ahead(plan);
  const int64_t tiles_offset = spaced_apart(arena.shared_bytes);
  arena.workspaces_offset = tiles_offset + place_tiles(plan, tiles_offset, !execution.plain);
  arena.workspace_bytes = spaced_apart(lay_out_workspace(plan));
  arena.bytes = arena.workspaces_offset + plan.threads_used * arena.workspace_bytes;
}

}  // namespace plait
