#include "plait/graph/compiler/plan.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "plait/graph/base/machine.h"
#include "plait/graph/builtins/builtins.h"
#include "plait/graph/compiler/memory_plan.h"
#include "plait/graph/compiler/node_kernel.h"
#include "plait/graph/compiler/passes.h"

namespace plait {
namespace {

using Home = Slot::Home;

// Smaller sums are not worth a copy, and larger ones have left the caches by the next run. See `publish`.
constexpr int64_t kMinMailedBytes = 2 << 10;
constexpr int64_t kMaxMailedBytes = 16 << 20;

Kernel copy_kernel(const KernelSpec& spec) {
  return {.run = [shape = spec.node.shape(), size = size_of(spec.dtype())](const Call& call) {
    std::memcpy(call.output, call.inputs[0], shape.count(call.rows) * size);
  }};
}

/// Throws for the first thing that a worker cannot do with only its own rows.
void check_spreadable(const std::vector<Task>& tasks, std::span<const Value> streamed) {
  for (const Task& task : tasks) {
    const Value& node = task.node;
    const std::string site = message_prefix(node.node().site);
    if (node.is(parameter_op()) && node.shape().batched()) {
      fail(site, "the parameter ", node, " has a batch axis, so its rows cannot be split among ranks");
    }
    if (batch_rule_of(node) == BatchRule::whole) {
      fail(site, node.op().name(), " needs all rows at once, so they cannot be split among ranks");
    }
  }
  for (const Value& output : streamed) {
    if (output.shape().batched()) fail(output, " has rows, so it cannot be streamed when they are split among ranks");
  }
}

class Planner {
 public:
  Planner(Staging staging, size_t streamed, const Target& target, const Execution& execution)
      : execution_(execution), groups_(fuse(staging, !execution.plain)) {
    const auto first_streamed = staging.outputs.end() - static_cast<ptrdiff_t>(streamed);
    streamed_.assign(first_streamed, staging.outputs.end());
    plan_ = {.target = target,
             .tasks = std::move(staging.tasks),
             .outputs = {staging.outputs.begin(), first_streamed},
             .threads = execution.plain ? 1 : target.threads};
    plan_.slots.resize(plan_.tasks.size());
    shared_.resize(plan_.tasks.size());
    last_read_.resize(plan_.tasks.size(), -1);
  }

  Plan finish() && {
    choose_homes();
    find_column_readers();

    for (int stage = 0; stage < std::ssize(groups_); ++stage) {
      if (!groups_[stage].empty()) add_stage(groups_[stage], is_tiled(stage));
    }
    for (const int task : streamed_) {
      const Sum whole{.copies = task, .mail = task, .count = elements(task), .dtype = plan_.target.precision};
      plan_.streams.push_back(unfinished_.contains(task) ? unfinished_[task] : whole);
      shared_[plan_.streams.back().copies].last = shared_[plan_.streams.back().mail].last = now_;
    }
    plan_.adders = choose_adders();
    const MemoryPlan memory = plan_memory(shared_);
    for (size_t slot = 0; slot < plan_.slots.size(); ++slot) {
      if (plan_.slots[slot].home == Home::shared) plan_.slots[slot].offset = memory.offsets[slot];
    }
    plan_.shared_bytes = memory.bytes;
    return std::move(plan_);
  }

 private:
  const Task& task(int id) const { return plan_.tasks[id]; }
  int64_t elements(int id) const { return task(id).node.shape().count(plan_.target.batch); }

  /// A value stays in its tile unless it is a sum, or something after its stage reads it.
  void choose_homes() {
    for (int id = 0; id < std::ssize(plan_.tasks); ++id) {
      if (task(id).action == Task::Action::given) {
        plan_.slots[id].home = task(id).node.is(parameter_op()) ? Home::parameter : Home::constant;
      }
    }
    for (int stage = 0; stage < std::ssize(groups_); ++stage) {
      for (const Group& group : groups_[stage]) {
        for (const int input : group.inputs) {
          last_read_[input] = stage;
          if (plan_.slots[input].home == Home::tile && task(input).stage != stage)
            plan_.slots[input].home = Home::shared;
        }
        for (const int output : group.outputs) {
          plan_.slots[output].home =
              is_tiled(stage) && task(output).rule != BatchRule::summed ? Home::tile : Home::shared;
        }
      }
    }
    for (const int output : plan_.outputs) plan_.slots[output].home = Home::output;
    for (const int output : streamed_) plan_.slots[output].home = Home::shared;
    for (int id = 0; id < std::ssize(plan_.tasks); ++id) {
      if (plan_.slots[id].home != Home::tile && task(id).node.shape().has_rows()) {
        plan_.slots[id].row_bytes = plan_.bytes_of(id, 1);
      }
    }
  }

  int column_sharers(const Task& reader) const {
    const bool is_whole = reader.action == Task::Action::compute && reader.rule == BatchRule::whole;
    return is_whole ? reader.node.op().column_sharers(reader.node, plan_.threads) : 0;
  }

  void find_column_readers() {
    column_readers_.assign(plan_.tasks.size(), -1);
    for (const Task& reader : plan_.tasks) {
      for (size_t i = 0; i < reader.inputs.size(); ++i) {
        const int sharers = i == 0 ? column_sharers(reader) : 0;
        int& readers = column_readers_[reader.inputs[i]];
        readers = readers < 0 || readers == sharers ? sharers : 0;
      }
    }
  }

  int choose_adders() const {
    int64_t count = 0;
    for (int id = 0; id < std::ssize(plan_.tasks); ++id) count += task(id).rule == BatchRule::summed ? elements(id) : 0;
    int64_t streamed = 0;
    for (const int id : streamed_) streamed += elements(id);
    // An optimizer's products follow these shares, and must not differ between workers whose caches do.
    return Team::parts_for(std::max(count, streamed), plan_.target.spread ? plan_.threads : plan_.threads_used);
  }

  /// Lays out a stage's tiles. Returns the bytes that one thread needs.
  int64_t place_tiles(const std::vector<Group>& groups, int64_t rows) {
    std::map<int, int> buffer_of;
    std::vector<Lifetime> lifetimes;
    for (int step = 0; step < std::ssize(groups); ++step) {
      for (const int input : groups[step].inputs) {
        if (buffer_of.contains(input) && !is_preparation(task(input))) lifetimes[buffer_of[input]].last = step;
      }
      for (const int output : groups[step].outputs) {
        if (plan_.slots[output].home != Home::tile) continue;
        buffer_of[output] = static_cast<int>(lifetimes.size());
        const bool kept = is_preparation(task(output));
        lifetimes.push_back(
            {plan_.bytes_of(output, rows), kept ? -1 : step, kept ? static_cast<int>(groups.size()) : step});
      }
    }
    for (int step = 0; step < std::ssize(groups) && !execution_.plain; ++step) {
      if (groups[step].loop) work_in_place(groups[step], *groups[step].loop, step, buffer_of, lifetimes);
    }
    const MemoryPlan memory = plan_memory(lifetimes);
    for (const auto& [id, buffer] : buffer_of) plan_.slots[id].offset = memory.offsets[buffer];
    return memory.bytes;
  }

  /// Lets a loop's outputs overwrite the inputs that it is the last to read, which are in the cache already.
  static void work_in_place(const Group& group, const FusedLoop& loop, int step, const std::map<int, int>& buffer_of,
                            std::vector<Lifetime>& lifetimes) {
    std::set<int> given_away;
    for (size_t member = 0; member < group.tasks.size(); ++member) {
      const auto heir = buffer_of.find(group.tasks[member]);
      for (size_t input = 0; input < group.inputs.size() && heir != buffer_of.end(); ++input) {
        const auto dying = buffer_of.find(group.inputs[input]);
        if (dying == buffer_of.end() || lifetimes[dying->second].last != step || !loop.may_overwrite(member, input) ||
            std::ranges::count(group.inputs, dying->first) > 1 || !given_away.insert(dying->second).second) {
          continue;
        }
        lifetimes[heir->second].inherits = dying->second;
        break;
      }
    }
  }

  StageCost cost_of(const std::vector<Group>& groups) {
    constexpr int64_t kTrialRows = 16;
    StageCost cost{.row_bytes = (place_tiles(groups, 2 * kTrialRows) - place_tiles(groups, kTrialRows)) / kTrialRows};
    std::set<int> whole;
    for (const Group& group : groups) {
      cost.work += work_of(group, plan_.tasks, plan_.target);
      whole.insert(group.inputs.begin(), group.inputs.end());
      whole.insert(group.outputs.begin(), group.outputs.end());
    }
    for (const int id : whole) {
      cost.row_bytes += plan_.slots[id].row_bytes;
      if (!task(id).node.shape().batched()) cost.weight_bytes += plan_.bytes_of(id, 1);
      if (task(id).rule == BatchRule::summed && task(id).stage == task(groups[0].tasks[0]).stage)
        cost.sum_bytes += plan_.bytes_of(id, 1);
    }
    return cost;
  }

  void add_stage(const std::vector<Group>& groups, bool tiled) {
    Stage stage{.tiled = tiled, .tiling = {plan_.target.batch, 1, true}};
    if (tiled) {
      stage.tiling = choose_tiling(cost_of(groups), plan_.target.batch, execution_, plan_.threads);
      stage.tile_bytes = place_tiles(groups, stage.tiling.rows);
    }
    // Tiles come round to each step again, so in a tiled stage all that is shared or kept is in use throughout.
    int64_t kept_bytes = 0;
    for (const Group& group : groups) {
      if (!tiled || stage.steps.empty()) ++now_;
      Step step = make_step(group, stage.tiling);
      step.kept_offset = tiled ? kept_bytes : 0;
      kept_bytes = step.kept_offset + round_up(step.kernel.kept_bytes, kCacheLine);
      plan_.kept_bytes = std::max(plan_.kept_bytes, kept_bytes);
      for (const int input : group.inputs) shared_[input].last = now_;
      for (const int output : group.outputs) {
        if (plan_.slots[output].home == Home::shared)
          shared_[output] = {plan_.bytes_of(output, plan_.target.most_rows()), now_, now_};
      }
      if (step.by_columns) give_own_columns(step);
      if (step.summed) give_copies(step, stage);
      if (step.kernel.parts_add_up && step.parts > 1) step.terms = redirect_to_copies(step, step.parts);
      plan_.scratch_bytes = std::max(plan_.scratch_bytes, round_up(step.kernel.scratch_bytes, kCacheLine));
      plan_.threads_used = std::max({plan_.threads_used, stage.tiling.parts, step.parts});
      plan_.most_operands = std::max(plan_.most_operands, step.operands.size());
      stage.steps.push_back(std::move(step));
    }
    plan_.tile_bytes = std::max(plan_.tile_bytes, stage.tile_bytes);
    plan_.stages.push_back(std::move(stage));
  }

  Step make_step(const Group& group, const Tiling& tiling) const {
    const Target& target = plan_.target;
    const Task& first = task(group.tasks[0]);
    const KernelSpec spec{first.node, target.precision, tiling.rows, target.training};
    Step step{.operands = group.inputs,
              .task = group.tasks[0],
              .in_tiles = is_tiled(first.stage),
              .summed = first.rule == BatchRule::summed,
              .preparation = is_preparation(first)};
    step.operands.insert(step.operands.end(), group.outputs.begin(), group.outputs.end());
    if (group.loop) {
      step.kernel = group.loop->kernel(target.precision, tiling.rows);
    } else if (first.action == Task::Action::compute) {
      step.kernel = node_kernel(spec);
    } else if (first.action == Task::Action::copy) {
      step.kernel = copy_kernel(spec);
    }
    step.by_columns = first.action == Task::Action::load && column_readers_[step.task] > 1;
    step.parts = parts_of(step, group, tiling);
    list_fetched(step, group, tiling);
    if (target.spread && first.action == Task::Action::compute && first.node.op().is_random() &&
        first.rule != BatchRule::batch_free) {
      for (const int id : step.operands)
        step.row_strides.push_back(task(id).node.shape().has_rows() ? plan_.bytes_of(id, 1) : 0);
    }
    if (execution_.profile) describe(step, group);
    return step;
  }

  int parts_of(const Step& step, const Group& group, const Tiling& tiling) const {
    const Task& first = task(step.task);
    if (step.by_columns) return column_readers_[step.task];
    if (column_sharers(first) > 0) return column_sharers(first);
    const bool divisible = step.kernel.divisible && !(step.kernel.parts_add_up && step.in_tiles);
    if (!tiling.shares_steps || (!divisible && first.action != Task::Action::load)) return 1;
    const auto tiles = static_cast<double>(step.preparation ? 1 : ceil_div(plan_.target.batch, tiling.rows));
    return parts_worth(work_of(group, plan_.tasks, plan_.target) / tiles, plan_.threads);
  }

  void list_fetched(Step& step, const Group& group, const Tiling& tiling) const {
    for (const int input : group.inputs) {
      const int64_t bytes = plan_.bytes_of(input, plan_.target.batch);
      const Slot& slot = plan_.slots[input];
      const bool is_updated =
          slot.home == Home::parameter && slot.row_bytes == 0 && plan_.target.training && tiling.parts > 1;
      const bool is_from_all = column_sharers(task(step.task)) > 1 && slot.row_bytes > 0 && input != group.inputs[0];
      if ((is_updated || is_from_all) && bytes <= core_cache_size()) step.fetched.emplace_back(input, bytes);
    }
  }

  void describe(Step& step, const Group& group) const {
    for (const int id : group.tasks) {
      const Value& node = task(id).node;
      const bool copies = task(id).action == Task::Action::copy;
      step.label += copies ? "copy " : node.is(input_op()) ? "load " + node.name() + " " : node.op().name() + " ";
      if (task(id).action == Task::Action::compute) step.flops += node.op().flops(node, plan_.target.batch);
    }
    step.label += text(task(step.task).node.shape());
  }

  int add_copies_slot(const Sum& sum) {
    const int64_t part_bytes = spaced_apart(sum.count * size_of(sum.dtype));
    plan_.slots.push_back({.home = Home::shared, .part_bytes = part_bytes});
    shared_.push_back({part_bytes * sum.parts, now_, now_});
    return static_cast<int>(plan_.slots.size()) - 1;
  }

  /// Has each part load its columns into a buffer of its own. In one buffer, each would prefetch the others' columns.
  void give_own_columns(const Step& step) {
    plan_.slots[step.task].part_bytes = spaced_apart(shared_[step.task].bytes);
    shared_[step.task].bytes = step.parts * plan_.slots[step.task].part_bytes;
  }

  /// Has each part write to a copy of its own in place of the step's result.
  Sum redirect_to_copies(Step& step, int parts) {
    Sum sum{.total = step.task,
            .parts = parts,
            .count = elements(step.task),
            .dtype = step.kernel.sums_in_double ? DType::float64 : plan_.target.precision};
    sum.copies = add_copies_slot(sum);
    const int64_t bytes = sum.count * size_of(sum.dtype);
    const bool worth_mail = parts > 1 && bytes >= kMinMailedBytes && bytes <= kMaxMailedBytes;
    sum.mail = worth_mail ? add_copies_slot(sum) : sum.copies;
    step.operands.back() = sum.copies;
    return sum;
  }

  /// Points a summed step at a copy for each thread, unless one thread can add to the result itself.
  void give_copies(Step& step, Stage& stage) {
    const bool needs_finishing = step.kernel.sums_in_double || plan_.target.spread;
    if (stage.tiling.parts == 1 && !needs_finishing) return;
    const Sum sum = redirect_to_copies(step, stage.tiling.parts);
    if (sum.mail != sum.copies) stage.mailed.push_back(sum);
    if (plan_.target.spread) stage.exchanged += sum.count;
    if (!needs_finishing && last_read_[step.task] < 0 && plan_.slots[step.task].home == Home::shared) {
      unfinished_[step.task] = sum;
      shared_[step.task].bytes = 0;
    } else {
      stage.sums.push_back(sum);
    }
  }

  const Execution& execution_;
  std::vector<std::vector<Group>> groups_;
  std::vector<int> streamed_;
  Plan plan_;
  std::vector<Lifetime> shared_;     // By slot.
  std::vector<int> last_read_;       // By task: the last stage that reads it, or -1.
  std::vector<int> column_readers_;  // By task: the threads among which all its readers share out its columns, if so.
  std::map<int, Sum> unfinished_;    // By task: the streamed sums that nothing else reads.
  int now_ = 0;
};

}  // namespace

int64_t Plan::bytes_of(int task, int64_t rows) const {
  const Type& type = tasks[task].node.type();
  return type.shape.count(rows) * size_of(type.dtype(target.precision));
}

int64_t Plan::bytes() const {
  int64_t total = shared_bytes + threads * (tile_bytes + scratch_bytes + kept_bytes);
  for (const int output : outputs) total += bytes_of(output, target.most_rows());
  return total;
}

Plan make_plan(const std::vector<Value>& outputs, size_t streamed, const Target& target, const Execution& execution) {
  const int64_t budget = execution.memory_budget / size_of(target.precision);
  Staging staging = stage(execution.plain ? outputs : simplify(outputs, target), target.batch, budget);
  if (target.spread) check_spreadable(staging.tasks, std::span(outputs).last(streamed));
  Plan plan = Planner(std::move(staging), streamed, target, execution).finish();
  for (size_t i = 0; i < plan.outputs.size(); ++i)
    plan.output_dims.push_back(outputs[i].shape().at(target.most_rows()));
  return plan;
}

}  // namespace plait
