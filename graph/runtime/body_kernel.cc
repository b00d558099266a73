#include "plait/graph/runtime/body_kernel.h"

#include <algorithm>
#include <memory>

#include "plait/graph/base/machine.h"
#include "plait/graph/base/team.h"
#include "plait/graph/compiler/kernel_choice.h"
#include "plait/graph/planner/planning_passes.h"

namespace plait {
namespace {

int64_t argument_of(const Body& body, const Task& load) {
  return std::ranges::find(body.arguments(), load.node.name(), &Value::name) - body.arguments().begin();
}

/// Lets the launches find a task's rows at this spacing, if they all can. Only fused loops take strides.
bool space_rows(Plan& plan, TaskId task, int64_t spacing) {
  std::vector<FusedLoop::Window*> windows;
  for (Stage& stage : plan.stages) {
    for (Launch& launch : stage.launches) {
      if (std::ranges::count(launch.operands, task) == 0 || plan.task_of(launch).action == Task::Action::load) continue;
      if (!launch.loop) return false;
      for (FusedLoop::Window& input : launch.loop->inputs) {
        if (launch.operands[input.operand] == task) windows.push_back(&input);
      }
      for (FusedLoop::Instruction& instruction : launch.loop->instructions) {
        if (instruction.output && launch.operands[instruction.output->operand] == task)
          windows.push_back(&*instruction.output);
      }
    }
  }
  const auto has_plain_rows = [](const FusedLoop::Window* window) {
    return window->whole.rank() > 1 && window->whole[0] == batch;
  };
  if (!std::ranges::all_of(windows, has_plain_rows)) return false;
  for (FusedLoop::Window* window : windows) window->whole[1] = window->whole[1] * Dim(spacing);
  return true;
}

/// Runs a plan of one tile. Its arena is the call's kept memory.
class BodyRunner {
 public:
  BodyRunner(const Body& body, Plan plan) : plan_(std::move(plan)), places_(plan_.slots.size()) {
    for (TaskId id = 0; id < std::ssize(plan_.tasks); ++id) {
      const Task& task = plan_.tasks[id];
      Place& place = places_[id];
      if (task.action == Task::Action::load) {
        place = {Place::In::argument, argument_of(body, task)};
      } else if (plan_.slots[id].home == Slot::Home::constant) {
        place = {Place::In::constant, std::ssize(constants_)};
        constants_.push_back(
            task.node.attributes().get<Tensor>("values").to(task.node.type().dtype(plan_.target.precision)));
      } else {
        place = {Place::In::arena, plan_.slots[id].offset};
      }
    }
    for (int64_t i = 0; i < std::ssize(plan_.outputs); ++i) places_[plan_.outputs[i]] = {Place::In::result, i};
  }

  int64_t bytes() const { return plan_.arena.bytes; }

  void run(const Call& outer) const {
    Call call = outer;
    for (const Stage& stage : plan_.stages) {
      for (const Launch& launch : stage.launches) {
        const bool once = !stage.tiled || launch.preparation;
        if (!launch.kernel.run || (once && !outer.first_tile)) continue;
        call.last_tile = outer.last_tile || once;
        call.parts = launch.parts;
        if (launch.parts == 1) {
          call_kernel(launch, outer, call);
          continue;
        }
        outer.team->run(launch.parts, [&](int part) {
          Call own = call;
          own.part = part;
          call_kernel(launch, outer, own);
        });
      }
    }
  }

 private:
  struct Place {
    enum class In : uint8_t { arena, argument, result, constant };

    In in = In::arena;
    int64_t position = 0;  ///< An offset in the arena, or else an index.
  };

  /// Points a call at a launch's operands and at its part's workspace, and makes it.
  void call_kernel(const Launch& launch, const Call& outer, Call& call) const {
    std::byte* workspace = outer.kept + plan_.arena.workspaces_offset + call.part * plan_.arena.workspace_bytes;
    auto** operands = reinterpret_cast<void**>(workspace);
    for (size_t i = 0; i < launch.operands.size(); ++i) operands[i] = address(places_[launch.operands[i]], outer);
    call.inputs = operands;
    call.outputs = operands + launch.inputs.size();
    call.output = operands[launch.operands.size() - 1];
    call.scratch = workspace + plan_.arena.scratch_offset;
    call.kept = workspace + launch.kept_offset;
    try {
      launch.kernel.run(call);
    } catch (const Error& error) {
      blame(plan_.task_of(launch).node, error);
    }
  }

  void* address(const Place& place, const Call& call) const {
    switch (place.in) {
      case Place::In::argument:
        return const_cast<void*>(call.inputs[place.position]);
      case Place::In::result:
        return call.outputs[place.position];
      case Place::In::constant:
        return constants_[place.position].bytes();
      default:
        return call.kept + place.position;
    }
  }

  Plan plan_;
  std::vector<Place> places_;
  std::vector<Tensor> constants_;
};

}  // namespace

BodyKernel body_kernel(const Body& body, const std::vector<Value>& results, const KernelSpec& spec,
                       const Target* target, std::vector<int64_t> spacings) {
  Target inner = target != nullptr ? *target : Target{spec.precision, spec.rows, spec.training};
  inner.threads = 1;
  inner.shard_rows.reset();
  const Execution execution{.tile_rows = spec.rows, .plain = target == nullptr};
  Plan plan = list_launches(results, 0, inner, execution);
  const auto offer = [&](TaskId task, int64_t& spacing) {
    if (spacing > 1 && (execution.plain || !space_rows(plan, task, spacing))) spacing = 1;
  };
  for (TaskId id = 0; id < std::ssize(plan.tasks); ++id) {
    if (plan.tasks[id].action == Task::Action::load) offer(id, spacings[argument_of(body, plan.tasks[id])]);
  }
  for (size_t i = 0; i < results.size(); ++i) offer(plan.outputs[i], spacings[body.arguments().size() + i]);
  if (!execution.plain) plan.body_threads = spec.free_threads;
  finish_plan(plan, execution);
  const auto runner = std::make_shared<const BodyRunner>(body, std::move(plan));
  return {{.run = [runner](const Call& call) { runner->run(call); }, .kept_bytes = runner->bytes()},
          std::move(spacings)};
}

}  // namespace plait
