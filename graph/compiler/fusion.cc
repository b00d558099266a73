#include "plait/graph/compiler/fusion.h"

#include <algorithm>

namespace plait {
namespace {

constexpr size_t kLongestLoop = 64;

bool is_fusible(const Task& task) { return task.action == Task::Action::compute && is_elementwise(task.node); }

size_t position_in(const std::vector<int>& list, int task) { return std::ranges::find(list, task) - list.begin(); }

/// Writes the group's loop, and lists its inputs.
void write_loop(Group& group, const std::vector<Task>& tasks) {
  FusedLoop loop{.shape = tasks[group.tasks[0]].node.shape()};
  // An input is a task seen in some shape: through views, one task may come in several.
  const auto find_input = [&](int task, const Shape& shape) {
    size_t input = 0;
    while (input < group.inputs.size() && (group.inputs[input] != task || loop.inputs[input] != shape)) ++input;
    return input;
  };
  for (const int id : group.tasks) {
    for (size_t i = 0; i < tasks[id].inputs.size(); ++i) {
      const int source = tasks[id].inputs[i];
      const Shape& shape = tasks[id].node.input(i).shape();
      if (position_in(group.tasks, source) < group.tasks.size() || find_input(source, shape) < group.inputs.size())
        continue;
      group.inputs.push_back(source);
      loop.inputs.push_back(shape);
    }
  }
  for (const int id : group.tasks) {
    FusedLoop::Instruction instruction{dynamic_cast<const ElementwiseOp*>(&tasks[id].node.op())};
    for (size_t i = 0; i < tasks[id].inputs.size(); ++i) {
      const size_t member = position_in(group.tasks, tasks[id].inputs[i]);
      instruction.operands.push_back(member < group.tasks.size()
                                         ? group.inputs.size() + member
                                         : find_input(tasks[id].inputs[i], tasks[id].node.input(i).shape()));
    }
    instruction.is_output = position_in(group.outputs, id) < group.outputs.size();
    loop.instructions.push_back(std::move(instruction));
  }
  group.loop = std::move(loop);
}

/// The group that a task can join, or -1: the last that makes one of its inputs, since all others are ready by then.
int group_to_join(const Task& task, const std::vector<Task>& tasks, const std::vector<Group>& groups,
                  const std::vector<int>& group_of) {
  int last = -1;
  for (const int input : task.inputs) {
    if (tasks[input].stage == task.stage) last = std::max(last, group_of[input]);
  }
  if (last < 0 || !is_fusible(task) || groups[last].tasks.size() >= kLongestLoop) return -1;
  const Task& leader = tasks[groups[last].tasks[0]];
  // A member that the task reads through a view has as many elements as the task, so its order is the same too.
  return is_fusible(leader) && leader.node.shape() == task.node.shape() ? last : -1;
}

}  // namespace

std::vector<std::vector<Group>> fuse(const Staging& staging, bool join) {
  const std::vector<Task>& tasks = staging.tasks;
  std::vector<std::vector<Group>> stages(staging.stages);
  std::vector<int> group_of(tasks.size(), -1);
  std::vector<bool> read_outside(tasks.size());
  for (const int output : staging.outputs) read_outside[output] = true;

  for (int id = 0; id < std::ssize(tasks); ++id) {
    const Task& task = tasks[id];
    if (task.action == Task::Action::given) continue;
    std::vector<Group>& groups = stages[task.stage];
    group_of[id] = join ? group_to_join(task, tasks, groups, group_of) : -1;
    if (group_of[id] < 0) {
      group_of[id] = static_cast<int>(groups.size());
      groups.emplace_back();
    }
    groups[group_of[id]].tasks.push_back(id);
    for (const int input : task.inputs) {
      if (tasks[input].stage != task.stage || group_of[input] != group_of[id]) read_outside[input] = true;
    }
  }

  for (std::vector<Group>& groups : stages) {
    for (Group& group : groups) {
      std::ranges::copy_if(group.tasks, std::back_inserter(group.outputs), [&](int id) { return read_outside[id]; });
      if (is_fusible(tasks[group.tasks[0]])) {
        write_loop(group, tasks);
      } else {
        group.inputs = tasks[group.tasks[0]].inputs;
      }
    }
  }
  return stages;
}

}  // namespace plait
