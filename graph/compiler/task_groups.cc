#include "plait/graph/compiler/task_groups.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

namespace plait {

TaskGroups::TaskGroups(const std::vector<Task>& tasks)
    : tasks_(tasks),
      sources_(tasks.size()),
      readers_(tasks.size()),
      group_of_(tasks.size()),
      members_(tasks.size()),
      positions_(tasks.size()),
      last_searches_(tasks.size()) {
  std::iota(positions_.begin(), positions_.end(), 0);
  for (TaskId id = 0; id < std::ssize(tasks); ++id) {
    const Task& task = tasks[id];
    group_of_[id] = task.action == Task::Action::result ? task.inputs.front() : id;
    if (task.action != Task::Action::given) members_[group_of_[id]].push_back(id);
    for (const TaskId input : task.inputs) {
      if (tasks[input].stage != task.stage || tasks[input].action == Task::Action::given) continue;
      sources_[id].push_back(input);
      readers_[input].push_back(id);
    }
  }
}

bool TaskGroups::search(int from, int to, EdgeTest may_share, std::vector<int>& found) {
  // Giving up keeps the time linear in the size of the graph. Groups that lie so far apart can seldom be merged.
  constexpr int kMaxEdges = 4096;
  const bool forward = positions_[from] < positions_[to];
  ++searches_;
  int edges = 0;
  for (size_t next = 0; next <= found.size(); ++next) {
    const int group = next == 0 ? from : found[next - 1];
    for (const TaskId task : members_[group]) {
      for (const TaskId neighbour : forward ? readers_[task] : sources_[task]) {
        const int other = group_of_[neighbour];
        if (++edges > kMaxEdges) return false;
        if (other == to && (group != from || (forward && !may_share(task, neighbour)))) return false;
        if (other == to || other == from || (positions_[other] < positions_[to]) != forward) continue;
        if (std::exchange(last_searches_[other], searches_) != searches_) found.push_back(other);
      }
    }
  }
  return true;
}

void TaskGroups::try_to_merge(TaskId a, TaskId b, EdgeTest may_share) {
  int early = group_of_[a];
  int late = group_of_[b];
  if (positions_[early] > positions_[late]) std::swap(early, late);
  std::vector<int> before;
  std::vector<int> after;
  if (early == late || !search(early, late, may_share, after) || !search(late, early, may_share, before)) return;

  // The groups that were found share out their positions anew, so that those before the merged one only move up and
  // those after it only move down.
  std::vector<int> positions{positions_[early], positions_[late]};
  for (std::vector<int>* groups : {&before, &after}) {
    std::ranges::sort(*groups, {}, [&](int group) { return positions_[group]; });
    for (const int group : *groups) positions.push_back(positions_[group]);
  }
  std::ranges::sort(positions);
  before.insert(before.end(), {early, late});
  before.insert(before.end(), after.begin(), after.end());
  for (size_t i = 0; i < before.size(); ++i) positions_[before[i]] = positions[i];

  for (const TaskId task : std::exchange(members_[late], {})) {
    group_of_[task] = early;
    members_[early].push_back(task);
  }
  std::ranges::sort(members_[early]);
}

std::vector<std::vector<TaskId>> TaskGroups::in_order() const {
  std::vector<int> awaited(tasks_.size());
  for (TaskId id = 0; id < std::ssize(tasks_); ++id) {
    for (const TaskId source : sources_[id]) awaited[group_of_[id]] += together(id, source) ? 0 : 1;
  }
  std::set<TaskId> ready;
  const auto release = [&](int group) {
    const TaskId last = members_[group].back();
    ready.insert(tasks_[last].action == Task::Action::result ? group : last);
  };
  for (int group = 0; group < std::ssize(members_); ++group) {
    if (!members_[group].empty() && awaited[group] == 0) release(group);
  }
  std::vector<std::vector<TaskId>> order;
  while (!ready.empty()) {
    order.push_back(members(ready.extract(ready.begin()).value()));
    for (const TaskId task : order.back()) {
      for (const TaskId reader : readers_[task]) {
        if (!together(task, reader) && --awaited[group_of_[reader]] == 0) release(group_of_[reader]);
      }
    }
  }
  return order;
}

}  // namespace plait
