#include "plait/graph/compiler/stages.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "plait/graph/base/tuning.h"
#include "plait/graph/builtins/builtins.h"
#include "plait/graph/compiler/kernel_choice.h"

namespace plait {
namespace {

bool runs_in_tiles(const Task& task) { return task.rule == BatchRule::row_wise || task.rule == BatchRule::summed; }

/// A copy of a leaf has the leaf as its node, but is computed like any other task.
bool is_source(const Task& task) { return task.action == Task::Action::given || task.action == Task::Action::load; }

Task::Action action_for(const Value& node) {
  if (node.is(input_op())) return Task::Action::load;
  if (is_leaf(node)) return Task::Action::given;
  return node.op().is_view() ? Task::Action::copy : Task::Action::compute;
}

/// The inputs whose values a node needs. A view's others are there only for its gradient.
std::span<const int> inputs_read(const Value& node) {
  return std::span(node.node().inputs).first(node.op().is_view() ? 1 : node.input_count());
}

/// The ancestors whose values the outputs need, so that each task has a reader.
std::vector<Value> nodes_read(const std::vector<Value>& outputs) {
  std::vector<Value> nodes = ancestors(outputs);
  std::vector<bool> read(nodes.empty() ? 0 : nodes.back().id() + 1);
  for (const Value& output : outputs) read[output.id()] = true;
  for (const Value& node : std::views::reverse(nodes)) {
    if (!read[node.id()]) continue;
    for (const int input : inputs_read(node)) read[input] = true;
  }
  std::erase_if(nodes, [&](const Value& node) { return !read[node.id()]; });
  return nodes;
}

/// The node whose memory a value is, once the views that need no task are left out.
Value viewed(Value value) {
  while (value.op().is_view() && batch_rule_of(value) != BatchRule::whole) value = value.input(0);
  return value;
}

/// Makes a task for each node, not yet in stages. The readers of a node's results read that node's task for now, so
/// that the results stay together.
Staging list_tasks(const std::vector<Value>& outputs, const Target& target) {
  Staging staging;
  std::vector<Task>& tasks = staging.tasks;
  std::map<int, int> task_of;
  const std::vector<Value> nodes = nodes_read(outputs);
  const int64_t activations = count_activations(nodes, target.batch);
  for (const Value& node : nodes) {
    Task task{node, action_for(node), batch_rule_of(node)};
    task.partition = choose_partition(node, target, activations);
    if (task.partition != Partition::rows) task.rule = BatchRule::whole;
    for (const int input : inputs_read(node)) task.inputs.push_back(task_of[input]);
    // A view that cuts across rows must wait for all of them, and so remains a task.
    const bool vanishes = node.is(result_op()) || (node.op().is_view() && task.rule != BatchRule::whole);
    task_of[node.id()] = vanishes ? task.inputs[0] : static_cast<int>(tasks.size());
    if (!vanishes) tasks.push_back(std::move(task));
  }
  std::set<int> taken;
  for (const Value& output : outputs) {
    int task = task_of[output.id()];
    if (!output.type().results.empty()) fail(output, " has several results; take one with result_of");
    if (is_source(tasks[task]) || viewed(output).is(result_op()) || !taken.insert(task).second) {
      const BatchRule rule = output.shape().has_rows() ? BatchRule::row_wise : BatchRule::whole;
      tasks.push_back(
          {.node = output, .action = Task::Action::copy, .rule = rule, .inputs = {task}, .is_output_copy = true});
      task = static_cast<int>(tasks.size()) - 1;
    }
    staging.outputs.push_back(task);
  }
  return staging;
}

std::vector<int> earliest_stages(const std::vector<Task>& tasks) {
  std::vector<int> earliest;
  for (const Task& task : tasks) {
    int stage = 0;
    for (const int input : task.inputs) {
      stage = std::max(stage, earliest[input] + (tasks[input].rule == BatchRule::summed ? 1 : 0));
    }
    if (is_tiled(stage) != runs_in_tiles(task) && !is_source(task)) ++stage;
    earliest.push_back(stage);
  }
  return earliest;
}

/// The last stage in which a task can run if it is first read in `reader`.
int latest_stage(const Task& task, int reader) {
  const int stage = task.rule == BatchRule::summed ? reader - 1 : reader;
  return is_tiled(stage) == runs_in_tiles(task) ? stage : stage - 1;
}

/// Puts each task as late as it can be. A sum then moves forward to where its inputs are made, or they would be kept.
void assign_stages(Staging& staging) {
  std::vector<Task>& tasks = staging.tasks;
  const std::vector<int> earliest = earliest_stages(tasks);
  const int last = earliest.empty() ? 0 : *std::ranges::max_element(earliest);
  staging.stages = last + (is_tiled(last) ? 2 : 1);

  std::vector<int> first_reader(tasks.size(), staging.stages - 1);
  for (int id = static_cast<int>(tasks.size()) - 1; id >= 0; --id) {
    Task& task = tasks[id];
    task.stage = is_source(task) ? 0 : latest_stage(task, first_reader[id]);
    for (const int input : task.inputs) first_reader[input] = std::min(first_reader[input], task.stage);
  }
  for (size_t id = 0; id < tasks.size(); ++id) {
    if (tasks[id].rule != BatchRule::summed) continue;
    int inputs_made = 0;
    for (const int input : tasks[id].inputs) {
      if (is_source(tasks[input])) continue;
      inputs_made = std::max(inputs_made, tasks[input].stage + (tasks[input].rule == BatchRule::summed ? 1 : 0));
    }
    if (!is_tiled(inputs_made)) ++inputs_made;
    tasks[id].stage = std::min(tasks[id].stage, std::max(earliest[id], inputs_made));
  }
}

/// Marks the tasks that are quicker to compute again than to hold: short elementwise chains from one value that is held
/// anyway, such as the activation of a batch norm. Reading that value costs no more than reading their result would.
std::vector<bool> find_cheap_chains(const Staging& staging) {
  constexpr TaskId kNone = -1;
  const std::vector<Task>& tasks = staging.tasks;
  std::vector<bool> crosses(tasks.size());
  for (const Task& task : tasks) {
    for (const TaskId input : task.inputs) crosses[input] = crosses[input] || tasks[input].stage != task.stage;
  }
  std::vector<TaskId> starts(tasks.size(), kNone);
  std::vector<int> lengths(tasks.size());
  std::vector<bool> cheap(tasks.size());
  for (TaskId id = 0; id < std::ssize(tasks); ++id) {
    const Task& task = tasks[id];
    if (task.rule != BatchRule::row_wise || task.action != Task::Action::compute) continue;
    TaskId start = kNone;
    int length = 1;
    bool continues = is_elementwise(task.node) || task.node.op().may_overwrite(task.node, 0);
    for (const TaskId input : task.inputs) {
      if (!tasks[input].node.shape().batched() && tasks[input].node.type().results.empty()) continue;
      continues = continues && starts[input] != kNone && (start == kNone || start == starts[input]);
      start = starts[input];
      length = std::max(length, lengths[input] + 1);
    }
    if (continues && start != kNone && length <= tuning::kMaxRecomputedChain) {
      cheap[id] = true;
      starts[id] = start;
      lengths[id] = length;
    } else if (crosses[id] && task.node.type().results.empty()) {
      starts[id] = id;
    }
  }
  return cheap;
}

/// The stages in which each task runs, if at most `budget` elements are kept that could be computed again.
std::vector<std::set<int>> choose_repeats(const Staging& staging, const std::vector<bool>& cheap, int64_t batch_size,
                                          int64_t budget) {
  const std::vector<Task>& tasks = staging.tasks;
  std::vector<std::set<int>> readers(tasks.size());
  std::vector<std::set<int>> runs(tasks.size());
  for (const int output : staging.outputs) readers[output].insert(staging.stages - 1);
  for (int id = static_cast<int>(tasks.size()) - 1; id >= 0; --id) {
    const Task& task = tasks[id];
    runs[id] = {task.stage};
    if (task.rule == BatchRule::row_wise && task.action == Task::Action::load) {
      // Each stage loads for itself, unless all would load the whole batch.
      runs[id] = std::ranges::none_of(readers[id], is_tiled) ? std::set{*readers[id].begin()} : readers[id];
    } else if (task.rule == BatchRule::row_wise && task.action != Task::Action::given) {
      runs[id] = {latest_stage(task, *readers[id].begin())};
      if (readers[id].size() > 1 && std::ranges::all_of(readers[id], is_tiled)) {
        const int64_t elements = task.node.shape().count(batch_size);
        if (elements <= budget && !cheap[id]) {
          budget -= elements;
        } else {
          runs[id] = readers[id];
        }
      }
    }
    for (const int input : task.inputs) readers[input].insert(runs[id].begin(), runs[id].end());
  }
  return runs;
}

/// Moves light batch-free tasks, such as transposing weights, into the one tiled stage that reads them. Repeating them
/// on each thread is quicker than waiting for them and fetching them from another core's cache.
void prepare_in_each_thread(Staging& staging) {
  std::vector<Task>& tasks = staging.tasks;
  std::vector<std::set<int>> readers(tasks.size());
  for (const int output : staging.outputs) readers[output].insert(staging.stages);
  for (int id = static_cast<int>(tasks.size()) - 1; id >= 0; --id) {
    Task& task = tasks[id];
    const int next = task.stage + 1;
    if (task.rule == BatchRule::batch_free && task.action == Task::Action::compute && next < staging.stages &&
        readers[id] == std::set{next} && task.node.op().flops(task.node, 1) <= tuning::kMaxPreparationFlops) {
      task.stage = next;
    }
    for (const int input : task.inputs) readers[input].insert(task.stage);
  }
}

/// Builds the final list, with a task for each stage in which one of `once` runs, and one for each result that is read.
class Instances {
 public:
  Instances(const Staging& once, std::vector<std::set<int>> runs)
      : once_(once), runs_(std::move(runs)), staging_{.stages = once.stages} {}

  /// A cheap task that is repeated waits for its first reader, so that its result is fresh in the cache.
  Staging build(const std::vector<bool>& cheap) && {
    for (TaskId id = 0; id < std::ssize(once_.tasks); ++id) {
      if (cheap[id] && runs_[id].size() > 1) continue;
      for (const int stage : runs_[id]) instance_for(id, stage);
    }
    for (const TaskId output : once_.outputs) staging_.outputs.push_back(instance_for(output, staging_.stages));
    return std::move(staging_);
  }

 private:
  TaskId append(Task task) {
    staging_.tasks.push_back(std::move(task));
    return static_cast<TaskId>(staging_.tasks.size()) - 1;
  }

  /// The last instance of a task that runs no later than the stage `reader`.
  TaskId instance_for(TaskId id, int reader) {
    const int stage = *std::prev(runs_[id].upper_bound(reader));
    if (const auto found = instances_.find({id, stage}); found != instances_.end()) return found->second;
    Task task = once_.tasks[id];
    task.stage = stage;
    for (size_t i = 0; i < task.inputs.size(); ++i) {
      TaskId& input = task.inputs[i];
      input = instance_for(input, stage);
      if (staging_.tasks[input].node.type().results.empty()) continue;
      input = result_for(input, viewed(task.is_output_copy ? task.node : task.node.input(i)));
    }
    return instances_[{id, stage}] = append(std::move(task));
  }

  TaskId result_for(TaskId source, const Value& node) {
    const auto [found, is_new] = results_.try_emplace({source, result_index(node)});
    if (is_new) {
      const Task& writer = staging_.tasks[source];
      found->second = append({node, Task::Action::result, writer.rule, {source}, Partition::rows, writer.stage});
    }
    return found->second;
  }

  const Staging& once_;
  std::vector<std::set<int>> runs_;
  Staging staging_;
  std::map<std::pair<TaskId, int>, TaskId> instances_;
  std::map<std::pair<TaskId, size_t>, TaskId> results_;
};

}  // namespace

Staging stage(const std::vector<Value>& outputs, const Target& target, int64_t budget) {
  Staging once = list_tasks(outputs, target);
  assign_stages(once);
  const std::vector<bool> cheap = find_cheap_chains(once);
  Staging staging =
      Instances(once, choose_repeats(once, cheap, target.batch, budget / size_of(target.precision))).build(cheap);
  prepare_in_each_thread(staging);
  return staging;
}

}  // namespace plait
