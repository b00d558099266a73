#include "plait/graph/runtime/profiler.h"

#include <fmt/format.h>

#include <algorithm>

namespace plait {
namespace {

std::string describe(const Plan& plan, const Launch& launch) {
  std::string label;
  for (const TaskId id : launch.tasks) {
    const Task& task = plan.tasks[id];
    if (task.action == Task::Action::result) continue;
    const bool loads = task.action == Task::Action::load;
    label += loads ? "load " + task.node.name() : task.action == Task::Action::copy ? "copy" : task.node.op().name();
    label += ' ';
  }
  label += text(plan.tasks[launch.tasks.back()].node.shape());
  if (launch.parts > 1) label += text(" in ", launch.parts, " parts");
  for (size_t i = 0; i < launch.candidates.size(); ++i) {
    const KernelCandidate& candidate = launch.candidates[i];
    label += fmt::format("{} {} ({:.3g} Mcycles)", i == 0 ? ": by" : ", not", candidate.name, candidate.cycles / 1e6);
  }
  return label;
}

std::string describe(const Stage& stage) {
  const Tiling& tiling = stage.tiling;
  if (!stage.tiled) return "untiled";
  return text("tiles of up to ", tiling.max_rows, " rows, ", tiling.groups, tiling.groups == 1 ? " group" : " groups",
              " of ", tiling.group_size, tiling.group_size == 1 ? " thread" : " threads");
}

std::string describe(const RuleCounts& rules) {
  std::string list;
  for (const auto& [name, count] : rules) list += text(list.empty() ? "" : ", ", name, " x", count);
  return list;
}

}  // namespace

Profiler::Profiler(const Plan& plan, std::shared_ptr<Profile> profile) : plan_(plan), profile_(std::move(profile)) {
  if (!profile_) return;
  const Target& target = plan.target;
  Profile::Entry entry{
      .label = text(target.training ? "training" : "inference", " plan for up to ", target.batch, " rows"),
      .rules = describe(plan.rules),
      .bytes = plan.bytes(target.max_rows())};
  std::vector<const void*> subjects;
  const auto add_line = [&](const void* subject, Profile::Line line) {
    entry.stages.back().lines.push_back(std::move(line));
    subjects.push_back(subject);
  };
  for (const Stage& stage : plan.stages) {
    entry.stages.push_back({describe(stage), stage.tile_bytes * stage.tiling.groups});
    for (const Launch& launch : stage.launches) {
      add_line(&launch,
               {.label = describe(plan, launch), .bytes = plan.bytes_of(launch.tasks.back(), stage.tiling.max_rows)});
    }
    if (stage.tiling.groups > 1) add_line(&stage.tiling, {"scatter the groups' sums"});
    if (stage.all_reduced > 0) {
      add_line(&stage.sums,
               {text("add up the ranks' sums, ", stage.all_reduced * size_of(target.precision), " bytes")});
    } else if (!stage.sums.empty() || !stage.merged.empty()) {
      add_line(&stage.sums, {"add up the groups' sums"});
    }
  }
  if (!plan.streams.empty()) {
    entry.stages.push_back({"streamed"});
    add_line(&plan.streams, {"add up the gradients and hand them on"});
  }

  entry_ = &profile_->enter(std::move(entry));
  auto subject = subjects.begin();
  for (Profile::Stage& stage : entry_->stages) {
    for (Profile::Line& line : stage.lines)
      timers_[*subject++] = {&line, std::vector<Timer::Seconds>(plan.threads_used)};
  }
}

void Profiler::end_run(int64_t rows) {
  if (!profile_) return;
  flush();
  const std::lock_guard lock(profile_->mutex());
  ++entry_->runs;
  for (const Stage& stage : plan_.stages) {
    for (const Launch& launch : stage.launches) {
      if (plan_.task_of(launch).action != Task::Action::compute) continue;
      double& flops = timers_.at(&launch).line->flops;
      for (const TaskId id : launch.tasks) flops += plan_.tasks[id].node.op().flops(plan_.tasks[id].node, rows);
    }
  }
}

void Profiler::flush() {
  if (!profile_) return;
  const std::lock_guard lock(profile_->mutex());
  for (auto& [subject, timer] : timers_) {
    double total = 0;
    int groups = 0;
    for (Timer::Seconds& seconds : timer.groups) {
      groups += seconds.value > 0 ? 1 : 0;
      total += std::exchange(seconds.value, 0);
    }
    timer.line->seconds += total / std::max(groups, 1);
  }
}

}  // namespace plait
