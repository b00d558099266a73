#include "plait/graph/compiler/loop_writer.h"

#include <algorithm>
#include <map>

#include "plait/graph/builtins/builtins.h"

namespace plait {
namespace {

size_t position_in(const std::vector<TaskId>& list, TaskId task) {
  return std::ranges::find(list, task) - list.begin();
}

/// Lists the values of a loop in the order of its tasks, and then makes instructions of those that are computed.
class LoopWriter {
 public:
  LoopWriter(const Fusion& fusion, const std::vector<Task>& tasks) : fusion_(fusion) {
    loop_.shape = *loop_shape(tasks[fusion.tasks.front()]);
    for (const TaskId id : fusion.tasks) add_task(id, tasks[id]);
  }

  FusedLoop finish(const std::vector<CompoundLoop>& compounds) {
    for (size_t value = values_.size(); value-- > 0;) {
      if (values_[value].op != nullptr && !values_[value].is_absorbed) choose_loops(value, compounds);
    }
    for (LoopValue& value : values_) {
      if (value.op == nullptr || value.is_absorbed) continue;
      value.number = loop_.inputs.size() + loop_.instructions.size();
      for (size_t& operand : value.instruction.operands) operand = values_[operand].number;
      loop_.instructions.push_back(value.instruction);
    }
    return std::move(loop_);
  }

 private:
  struct LoopValue {
    const Op* op = nullptr;              // It is null for an input.
    FusedLoop::Instruction instruction;  // Until the end, its operands are positions in `values_`.
    size_t number = 0;                   // By this the finished loop knows it.
    int readers = 0;
    bool is_absorbed = false;  // Whether it is a part of its reader's compound loop.
  };

  /// How far a compound loop's formula has been matched.
  struct Match {
    size_t term = 0;
    std::vector<size_t> operands;
    std::vector<size_t> members;
  };

  void add_task(TaskId id, const Task& task) {
    const Value& node = task.node;
    const size_t output = position_in(fusion_.outputs, id);
    FusedLoop::Window window{fusion_.inputs.size() + output, node.shape(), loop_.shape};
    if (const std::optional<int> axis = node.op().joined_axis(node)) {
      for (size_t i = 0; i < task.inputs.size(); ++i) {
        window.start = {*axis, static_cast<int64_t>(i) * loop_.shape.fixed(*axis)};
        store(operand(task, i), window);
      }
      return;
    }
    if (const std::optional<PartStart> start = node.op().copied_part(node)) {
      value_of_[id] = read({position_in(fusion_.inputs, task.inputs[0]), node.input(0).shape(), node.shape(), *start});
    } else {
      std::vector<size_t> operands(task.inputs.size());
      for (size_t i = 0; i < operands.size(); ++i) operands[i] = operand(task, i);
      value_of_[id] = compute(node.op(), std::move(operands));
    }
    if (output < fusion_.outputs.size()) store(value_of_[id], window);
  }

  size_t operand(const Task& task, size_t index) {
    const auto member = value_of_.find(task.inputs[index]);
    if (member != value_of_.end()) return member->second;
    // Through views, one task may be read in several shapes.
    const Shape& shape = task.node.input(index).shape();
    return read({position_in(fusion_.inputs, task.inputs[index]), shape, shape});
  }

  size_t read(const FusedLoop::Window& window) {
    const auto known = std::ranges::find_if(values_, [&](const LoopValue& value) {
      if (value.op != nullptr) return false;
      const FusedLoop::Window& other = loop_.inputs[value.number];
      return other.operand == window.operand && other.whole == window.whole && other.shape == window.shape &&
             other.start.begin == window.start.begin;
    });
    if (known != values_.end()) return known - values_.begin();
    values_.push_back({.number = loop_.inputs.size()});
    loop_.inputs.push_back(window);
    return values_.size() - 1;
  }

  size_t compute(const Op& op, std::vector<size_t> operands) {
    for (const size_t operand : operands) ++values_[operand].readers;
    values_.push_back({&op, {.operands = std::move(operands)}});
    return values_.size() - 1;
  }

  /// An instruction writes to one place, so an input or a result that has a place already needs a copy.
  void store(size_t value, const FusedLoop::Window& window) {
    if (values_[value].op == nullptr || values_[value].instruction.output) value = compute(broadcast_to_op(), {value});
    values_[value].instruction.output = window;
  }

  void choose_loops(size_t root, const std::vector<CompoundLoop>& compounds) {
    FusedLoop::Instruction& instruction = values_[root].instruction;
    for (const CompoundLoop& compound : compounds) {
      Match match;
      if (!matches(compound, root, match)) continue;
      for (const size_t member : match.members) values_[member].is_absorbed = member != root;
      instruction.loops = compound.loops;
      instruction.operands = std::move(match.operands);
      return;
    }
    instruction.loops = loops_of_op(*values_[root].op);
  }

  bool matches(const CompoundLoop& compound, size_t position, Match& match) const {
    const bool is_root = match.term == 0;
    const CompoundLoop::Term& term = compound.formula[match.term++];
    if (term.op == nullptr) {
      match.operands.push_back(position);
      return true;
    }
    const LoopValue& value = values_[position];
    if (value.op != term.op || (!is_root && (value.readers != 1 || value.instruction.output))) return false;
    match.members.push_back(position);
    const std::vector<size_t>& operands = value.instruction.operands;
    const auto fits = [&](size_t operand) { return matches(compound, operand, match); };
    const Match before = match;
    if (std::ranges::all_of(operands, fits)) return true;
    match = before;
    return term.is_commutative && fits(operands[1]) && fits(operands[0]);
  }

  const Fusion& fusion_;
  FusedLoop loop_;
  std::vector<LoopValue> values_;
  std::map<TaskId, size_t> value_of_;
};

}  // namespace

const Shape* loop_shape(const Task& task) {
  const Value& node = task.node;
  if (task.action != Task::Action::compute || task.partition != Partition::rows) return nullptr;
  if (node.type().kind != Kind::real) return nullptr;
  if (is_elementwise(node) || node.op().copied_part(node)) return &node.shape();
  if (!node.op().joined_axis(node)) return nullptr;
  const Shape& part = node.input(0).shape();
  return std::ranges::all_of(node.inputs(), [&](const Value& other) { return other.shape() == part; }) ? &part
                                                                                                       : nullptr;
}

FusedLoop write_loop(const Fusion& fusion, const std::vector<Task>& tasks, const std::vector<CompoundLoop>& compounds) {
  return LoopWriter(fusion, tasks).finish(compounds);
}

}  // namespace plait
