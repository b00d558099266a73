#pragma once

#include <vector>

#include "plait/graph/op.h"

namespace plait {

/// The position of a task in its list.
using TaskId = int;

/// One computation of one node. Most nodes have one task; an input has one in each stage that reads it, as has a value
/// that is too large to keep between stages. A view has none: its readers read what it views.
struct Task {
  enum class Action : uint8_t {
    given,    ///< A parameter or a constant, which is there already.
    load,     ///< Reads a feed.
    compute,  ///< Runs the node's kernel.
    copy,     ///< Copies its input, for an output that needs memory of its own.
    result,   ///< Is written by its input, a task with several results.
  };

  Value node;
  Action action = Action::compute;
  BatchRule rule = BatchRule::batch_free;
  std::vector<TaskId> inputs;             ///< These are all earlier tasks.
  Partition partition = Partition::rows;  ///< With any other partition, `rule` is `whole`.
  int stage = 0;
  bool is_output_copy = false;  ///< Whether the task copies `node` itself, and does not compute it from its inputs.
};

/// Odd stages carry tiles of rows through their row-wise and summed tasks. The even ones between them run the
/// batch-free and whole tasks, once the sums before them are finished.
constexpr bool is_tiled(int stage) { return stage % 2 == 1; }

/// Whether a task is batch-free and yet in a tiled stage, where each group of threads runs it before its first tile.
inline bool is_preparation(const Task& task) { return task.rule == BatchRule::batch_free && is_tiled(task.stage); }

struct Staging {
  std::vector<Task> tasks;      ///< Those of one stage are in an order fit to run.
  std::vector<TaskId> outputs;  ///< Each output has a task of its own, which is neither given nor a load.
  int stages = 1;
};

/// Shares the work for `outputs` among the fewest stages, each task as late as it can be so that little has to be kept
/// between them. Values that would take what is kept past `budget` bytes are computed again instead.
Staging stage(const std::vector<Value>& outputs, const Target& target, int64_t budget);

}  // namespace plait
