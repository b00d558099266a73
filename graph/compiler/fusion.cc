#include "plait/graph/compiler/fusion.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "plait/graph/compiler/loop_writer.h"
#include "plait/graph/compiler/task_groups.h"

namespace plait {
namespace {

constexpr size_t kMaxLoopOps = 64;
/// All of a loop's inputs must be there at once, so a long sum is cut into several loops.
constexpr size_t kMaxLoopArrays = 16;

/// Merges the groups of tasks that can share a loop.
class LoopFinder {
 public:
  LoopFinder(const std::vector<Task>& tasks, TaskGroups& groups) : tasks_(tasks), groups_(groups) {
    for (const Task& task : tasks) shapes_.push_back(loop_shape(task));
  }

  void merge_all() {
    // Going backwards, a task joins its reader before its source. So what only a backward pass reads is not kept.
    for (auto id = static_cast<TaskId>(tasks_.size()); id-- > 0;) {
      for (const TaskId reader : groups_.readers(id)) {
        if (may_share(id, reader)) try_to_merge(id, reader);
      }
    }
    // Loops that read the same array need fetch it only once if they are one.
    std::vector<TaskId> last_reader(tasks_.size(), -1);
    for (TaskId id = 0; id < std::ssize(tasks_); ++id) {
      if (shapes_[id] == nullptr || !is_elementwise(tasks_[id].node)) continue;
      for (const TaskId input : tasks_[id].inputs) {
        if (!is_array_for(input, id)) continue;
        const TaskId sibling = std::exchange(last_reader[input], id);
        if (sibling >= 0 && fit_one_loop(sibling, id)) try_to_merge(sibling, id);
      }
    }
  }

 private:
  bool fit_one_loop(TaskId a, TaskId b) const {
    return shapes_[a] != nullptr && shapes_[b] != nullptr && *shapes_[a] == *shapes_[b] &&
           tasks_[a].stage == tasks_[b].stage;
  }

  /// A source that is read through a view has as many elements as its reader, so their order is the same too.
  bool may_share(TaskId source, TaskId reader) const {
    const Value& made = tasks_[source].node;
    const Value& read = tasks_[reader].node;
    return fit_one_loop(source, reader) && !made.op().joined_axis(made) && !read.op().copied_part(read);
  }

  /// Whether a task's input is as large as its loop, and so is not broadcast.
  bool is_array_for(TaskId input, TaskId task) const {
    return tasks_[input].node.shape().count(2) == shapes_[task]->count(2);
  }

  void try_to_merge(TaskId a, TaskId b) {
    if (groups_.together(a, b) || groups_.members(a).size() + groups_.members(b).size() > kMaxLoopOps) return;
    std::set<TaskId> arrays;
    for (const TaskId side : {a, b}) {
      for (const TaskId member : groups_.members(side)) {
        if (tasks_[member].inputs.size() > kMaxLoopArrays) return;
        for (const TaskId input : tasks_[member].inputs) {
          if (!groups_.together(input, a) && !groups_.together(input, b) && is_array_for(input, a))
            arrays.insert(input);
        }
      }
    }
    if (arrays.size() > kMaxLoopArrays) return;
    groups_.try_to_merge(a, b, [this](TaskId source, TaskId reader) { return may_share(source, reader); });
  }

  const std::vector<Task>& tasks_;
  TaskGroups& groups_;
  std::vector<const Shape*> shapes_;
};

/// The tasks outside a loop that it reads, each once.
std::vector<TaskId> inputs_of_loop(const std::vector<TaskId>& members, const std::vector<Task>& tasks) {
  std::vector<TaskId> inputs;
  for (const TaskId member : members) {
    for (const TaskId input : tasks[member].inputs) {
      if (!std::ranges::binary_search(members, input) && std::ranges::count(inputs, input) == 0)
        inputs.push_back(input);
    }
  }
  return inputs;
}

}  // namespace

std::vector<std::vector<Fusion>> fuse(const Staging& staging, bool join) {
  const std::vector<Task>& tasks = staging.tasks;
  TaskGroups groups(tasks);
  if (join) LoopFinder(tasks, groups).merge_all();

  std::vector<bool> read_outside(tasks.size());
  for (const TaskId output : staging.outputs) read_outside[output] = true;
  for (TaskId id = 0; id < std::ssize(tasks); ++id) {
    for (const TaskId input : tasks[id].inputs)
      read_outside[input] = read_outside[input] || !groups.together(id, input);
  }

  const std::vector<CompoundLoop> compounds = CompoundLoops::all();
  std::vector<std::vector<Fusion>> stages(staging.stages);
  for (std::vector<TaskId>& members : groups.in_order()) {
    const Task& first = tasks[members.front()];
    Fusion& fusion = stages[first.stage].emplace_back(Fusion{std::move(members), first.inputs});
    std::ranges::copy_if(fusion.tasks, std::back_inserter(fusion.outputs), [&](TaskId id) { return read_outside[id]; });
    // A slice or a concat that stays alone has a kernel of its own.
    if (loop_shape(first) == nullptr || (fusion.tasks.size() == 1 && !is_elementwise(first.node))) continue;
    fusion.inputs = inputs_of_loop(fusion.tasks, tasks);
    fusion.loop = write_loop(fusion, tasks, compounds);
  }
  return stages;
}

}  // namespace plait
