#include "plait/graph/planner/plan.h"

#include "plait/graph/builtins/builtins.h"
#include "plait/graph/planner/planning_passes.h"

namespace plait {
namespace {

/// Throws for the first thing that a rank cannot do with only its own rows.
void check_shardable(const Plan& plan) {
  for (const Task& task : plan.tasks) {
    const Value& node = task.node;
    const std::string site = message_prefix(node.node().site);
    if (node.is(parameter_op()) && node.shape().batched()) {
      fail(site, "the parameter ", node, " has a batch axis, so its rows cannot be split among ranks");
    }
    if (batch_rule_of(node) == BatchRule::whole) {
      fail(site, node.op().name(), " needs all rows at once, so they cannot be split among ranks");
    }
  }
  for (const Sum& stream : plan.streams) {
    if (stream.shape.batched()) {
      fail(plan.tasks[stream.total].node, " has rows, so it cannot be streamed when they are split among ranks");
    }
  }
}

}  // namespace

int64_t Plan::bytes_of(TaskId task, int64_t rows) const {
  const Type& type = tasks[task].node.type();
  return type.shape.count(rows) * size_of(type.dtype(target.precision));
}

int64_t Plan::bytes(int64_t rows) const {
  int64_t total = arena.bytes;
  for (const TaskId output : outputs) total += bytes_of(output, rows);
  return total;
}

Plan list_launches(const std::vector<Value>& outputs, size_t streamed, const Target& target,
                   const Execution& execution) {
  Plan plan{.target = target};
  if (execution.plain) plan.target.threads = 1;
  const std::vector<Value> lowered =
      execution.plain ? outputs : lower(simplify(outputs, target, plan.rules), target, plan.rules);
  Staging staging = stage(lowered, plan.target, execution.memory_budget);
  std::vector<std::vector<Fusion>> fusions = fuse(staging, !execution.plain);
  for (int number = 0; number < std::ssize(fusions); ++number) {
    if (fusions[number].empty()) continue;
    Stage& stage = plan.stages.emplace_back(Stage{.tiled = is_tiled(number)});
    for (Fusion& fusion : fusions[number]) {
      const Task& first = staging.tasks[fusion.tasks.front()];
      Launch& launch = stage.launches.emplace_back(Launch{std::move(fusion)});
      launch.operands = launch.inputs;
      launch.operands.insert(launch.operands.end(), launch.outputs.begin(), launch.outputs.end());
      launch.summed = first.rule == BatchRule::summed;
      launch.preparation = is_preparation(first);
    }
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const TaskId task = staging.outputs[i];
    if (i + streamed < outputs.size()) {
      plan.outputs.push_back(task);
      plan.output_shapes.push_back(outputs[i].shape());
    } else {
      plan.streams.push_back(
          {.total = task, .copies = task, .buckets = task, .shape = outputs[i].shape(), .dtype = target.precision});
    }
  }
  plan.tasks = std::move(staging.tasks);
  return plan;
}

void finish_plan(Plan& plan, const Execution& execution) {
  choose_homes(plan);
  choose_tilings(plan, execution);
  choose_kernels(plan, execution);
  plan_sums(plan);
  lay_out_arena(plan, execution);
}

Plan make_plan(const std::vector<Value>& outputs, size_t streamed, const Target& target, const Execution& execution) {
  Plan plan = list_launches(outputs, streamed, target, execution);
  if (target.shard_rows) check_shardable(plan);
  finish_plan(plan, execution);
  return plan;
}

}  // namespace plait
