#pragma once

#include <vector>

#include "plait/graph/base/function_ref.h"
#include "plait/graph/compiler/stages.h"

namespace plait {

/// Tasks in groups that can each run at once. At first, a group is one task with its results. It is known by any of its
/// tasks. The groups are kept in an order fit to run, as Pearce and Kelly do it, so that a search for a cycle need only
/// look between the two groups that are to be merged.
class TaskGroups {
 public:
  /// Tells whether a task may be in one group with a task that reads it.
  using EdgeTest = FunctionRef<bool(TaskId source, TaskId reader)>;

  explicit TaskGroups(const std::vector<Task>& tasks);

  bool together(TaskId a, TaskId b) const { return group_of_[a] == group_of_[b]; }
  /// The tasks of a task's group, in their order.
  const std::vector<TaskId>& members(TaskId task) const { return members_[group_of_[task]]; }
  /// The tasks that read a task in its own stage, once for each use.
  const std::vector<TaskId>& readers(TaskId task) const { return readers_[task]; }

  /// Merges the groups of two tasks of one stage, unless a third would have to run between them.
  void try_to_merge(TaskId a, TaskId b, EdgeTest may_share);

  /// The groups in an order fit to run, in which each is as near as can be to the place of its last task.
  std::vector<std::vector<TaskId>> in_order() const;

 private:
  /// Lists the groups between `from` and `to` that wait for `from`, or that `from` waits for if it is the later one.
  /// Returns false if one of them also has to run between the two.
  bool search(int from, int to, EdgeTest may_share, std::vector<int>& found);

  const std::vector<Task>& tasks_;
  std::vector<std::vector<TaskId>> sources_;  // These are the edges within a stage, by task.
  std::vector<std::vector<TaskId>> readers_;
  std::vector<int> group_of_;
  std::vector<std::vector<TaskId>> members_;  // These three are indexed by group.
  std::vector<int> positions_;
  std::vector<int> last_searches_;
  int searches_ = 0;
};

}  // namespace plait
