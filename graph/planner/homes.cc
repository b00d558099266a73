#include "plait/graph/builtins/builtins.h"
#include "plait/graph/planner/planning_passes.h"

namespace plait {

void choose_homes(Plan& plan) {
  using Home = Slot::Home;
  std::vector<Slot>& slots = plan.slots;
  slots.resize(plan.tasks.size());
  // A value stays in its tile unless it is a sum, or something after its stage reads it.
  for (const Stage& stage : plan.stages) {
    for (const Launch& launch : stage.launches) {
      for (const TaskId input : launch.inputs) {
        const bool crosses_stages = plan.tasks[input].stage != plan.task_of(launch).stage;
        if (slots[input].home == Home::tile && crosses_stages) slots[input].home = Home::shared;
      }
      for (const TaskId output : launch.outputs) {
        slots[output].home = stage.tiled && !launch.summed ? Home::tile : Home::shared;
      }
    }
  }
  for (const TaskId output : plan.outputs) slots[output].home = Home::output;
  for (const Sum& stream : plan.streams) slots[stream.total].home = Home::shared;

  for (TaskId id = 0; id < std::ssize(plan.tasks); ++id) {
    const Task& task = plan.tasks[id];
    Slot& slot = slots[id];
    if (task.action == Task::Action::given) slot.home = task.node.is(parameter_op()) ? Home::parameter : Home::constant;
    if (slot.home == Home::shared) slot.bytes = plan.bytes_of(id, plan.target.max_rows());
    if (slot.home != Home::tile && task.node.shape().has_rows()) slot.row_bytes = plan.bytes_of(id, 1);
  }
}

}  // namespace plait
