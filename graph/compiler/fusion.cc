#include "plait/graph/compiler/fusion.h"

#include <algorithm>

namespace plait {
namespace {

constexpr size_t kMaxLoopOps = 64;

bool is_fusible(const Task& task) { return task.action == Task::Action::compute && is_elementwise(task.node); }

size_t position_in(const std::vector<int>& list, int task) { return std::ranges::find(list, task) - list.begin(); }

/// Writes the fusion's loop, and lists its inputs.
void write_loop(Fusion& fusion, const std::vector<Task>& tasks) {
  FusedLoop loop{.shape = tasks[fusion.tasks[0]].node.shape()};
  // An input is a task seen in some shape: through views, one task may come in several.
  const auto find_input = [&](int task, const Shape& shape) {
    size_t input = 0;
    while (input < fusion.inputs.size() && (fusion.inputs[input] != task || loop.inputs[input] != shape)) ++input;
    return input;
  };
  for (const int id : fusion.tasks) {
    for (size_t i = 0; i < tasks[id].inputs.size(); ++i) {
      const int source = tasks[id].inputs[i];
      const Shape& shape = tasks[id].node.input(i).shape();
      if (position_in(fusion.tasks, source) < fusion.tasks.size() || find_input(source, shape) < fusion.inputs.size())
        continue;
      fusion.inputs.push_back(source);
      loop.inputs.push_back(shape);
    }
  }
  for (const int id : fusion.tasks) {
    FusedLoop::Instruction instruction{dynamic_cast<const ElementwiseOp*>(&tasks[id].node.op())};
    for (size_t i = 0; i < tasks[id].inputs.size(); ++i) {
      const size_t member = position_in(fusion.tasks, tasks[id].inputs[i]);
      instruction.operands.push_back(member < fusion.tasks.size()
                                         ? fusion.inputs.size() + member
                                         : find_input(tasks[id].inputs[i], tasks[id].node.input(i).shape()));
    }
    instruction.is_output = position_in(fusion.outputs, id) < fusion.outputs.size();
    loop.instructions.push_back(std::move(instruction));
  }
  fusion.loop = std::move(loop);
}

/// The fusion that a task can join, or -1: the last that makes one of its inputs, since all others are ready by then.
int fusion_to_join(const Task& task, const std::vector<Task>& tasks, const std::vector<Fusion>& fusions,
                   const std::vector<int>& fusion_of) {
  int last = -1;
  for (const int input : task.inputs) {
    if (tasks[input].stage == task.stage) last = std::max(last, fusion_of[input]);
  }
  if (last < 0 || !is_fusible(task) || fusions[last].tasks.size() >= kMaxLoopOps) return -1;
  const Task& leader = tasks[fusions[last].tasks[0]];
  // A member that the task reads through a view has as many elements as the task, so its order is the same too.
  return is_fusible(leader) && leader.node.shape() == task.node.shape() ? last : -1;
}

}  // namespace

std::vector<std::vector<Fusion>> fuse(const Staging& staging, bool join) {
  const std::vector<Task>& tasks = staging.tasks;
  std::vector<std::vector<Fusion>> stages(staging.stages);
  std::vector<int> fusion_of(tasks.size(), -1);
  std::vector<bool> read_outside(tasks.size());
  for (const int output : staging.outputs) read_outside[output] = true;

  for (int id = 0; id < std::ssize(tasks); ++id) {
    const Task& task = tasks[id];
    if (task.action == Task::Action::given) continue;
    std::vector<Fusion>& fusions = stages[task.stage];
    fusion_of[id] = join ? fusion_to_join(task, tasks, fusions, fusion_of) : -1;
    if (task.action == Task::Action::result) fusion_of[id] = fusion_of[task.inputs.front()];
    if (fusion_of[id] < 0) {
      fusion_of[id] = static_cast<int>(fusions.size());
      fusions.emplace_back();
    }
    fusions[fusion_of[id]].tasks.push_back(id);
    for (const int input : task.inputs) {
      if (tasks[input].stage != task.stage || fusion_of[input] != fusion_of[id]) read_outside[input] = true;
    }
  }

  for (std::vector<Fusion>& fusions : stages) {
    for (Fusion& fusion : fusions) {
      std::ranges::copy_if(fusion.tasks, std::back_inserter(fusion.outputs), [&](int id) { return read_outside[id]; });
      if (is_fusible(tasks[fusion.tasks[0]])) {
        write_loop(fusion, tasks);
      } else {
        fusion.inputs = tasks[fusion.tasks[0]].inputs;
      }
    }
  }
  return stages;
}

}  // namespace plait
