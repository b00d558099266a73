#include "plait/graph/runtime/executor.h"

#include <algorithm>

#include "plait/graph/base/denormals.h"
#include "plait/graph/base/lookahead.h"
#include "plait/graph/base/machine.h"
#include "plait/graph/compiler/kernel_choice.h"

namespace plait {
namespace {

/// Reads a byte of each cache line. Prefetch instructions would not do, since most of a long burst of them is dropped.
void prefetch(const volatile std::byte* from, int64_t bytes) {
  for (int64_t byte = 0; byte < bytes; byte += kCacheLine) [[maybe_unused]]
    const std::byte read = from[byte];
}

/// Runs the parts of a job. A single part skips the team, whose overhead would show in the smallest programs.
template <class Job>
void run_parts(Team& team, int parts, const Job& job) {
  parts == 1 ? job(0) : team.run(parts, job);
}

}  // namespace

Executor::Executor(Plan plan, const Model& model, const Binding& binding)
    : plan_(std::move(plan)),
      team_(model.team()),
      addresses_(plan_, model, binding),
      reducer_(plan_, addresses_, model),
      profiler_(plan_, model.options().execution.profile) {}

void Executor::run(std::byte* arena, const Binding& binding, const Batch& batch, std::vector<Tensor>& outputs) {
  const FlushDenormals flush;
  batch_ = batch;
  addresses_.attach(arena, binding, !batch.listed.empty(), batch.rows, outputs);
  reducer_.set_rows(batch.rows);
  for (const Stage& stage : plan_.stages) stage.tiled ? run_tiled(stage) : run_untiled(stage);
  profiler_.end_run(batch.rows);
}

void Executor::stream(FunctionRef<void(const Chunk&)> consume) {
  if (plan_.streams.empty()) return;
  {
    const Stopwatch watch = profiler_.time_stream();
    reducer_.stream(consume);
  }
  profiler_.flush();
}

/// Runs each launch once, on the whole batch, with its parts on different threads.
void Executor::run_untiled(const Stage& stage) {
  const Tile whole{.rows = std::max<int64_t>(batch_.rows, 1)};
  for (const Launch& launch : stage.launches) {
    const Stopwatch watch = profiler_.time(launch, 0);
    run_parts(team_, launch.parts, [&](int part) {
      call_kernel(stage, launch, whole, part);
      if (launch.sum) reducer_.scatter(*launch.sum, part);
    });
    if (launch.sum) reducer_.finish(*launch.sum);
  }
}

void Executor::run_tiled(const Stage& stage) {
  const Tiling& tiling = stage.tiling;
  const int64_t tile_rows = tiling.tile_rows(batch_.rows);
  // A group's first tile overwrites its copies of the sums, so only a group without any tile needs them zeroed.
  for (int group = 0; group < tiling.groups && batch_.rows < tiling.groups; ++group) {
    if (tile_of(stage, group, 0, tile_rows).rows > 0) continue;
    for (const Launch& launch : stage.launches) {
      if (launch.sum) reducer_.clear(*launch.sum, group);
    }
  }
  if (tiling.group_size == 1) {
    run_parts(team_, tiling.groups, [&](int group) { run_alone(stage, group, tile_rows); });
  } else {
    run_in_lockstep(stage, tile_rows);
  }
  if (stage.sums.empty() && stage.merged.empty()) return;
  const Stopwatch watch = profiler_.time_finish(stage);
  reducer_.finish(stage);
}

/// A group of one thread goes through all its tiles without waiting for any other.
void Executor::run_alone(const Stage& stage, int group, int64_t tile_rows) {
  for (int64_t number = 0;; ++number) {
    const Tile tile = tile_of(stage, group, number, tile_rows);
    if (tile.rows <= 0) break;
    if (!stage.looked_ahead.empty()) look_ahead(stage, tile_of(stage, group, number + 1, tile_rows));
    for (const Launch& launch : stage.launches) {
      if (launch.preparation && !tile.first) continue;
      const Stopwatch watch = profiler_.time(launch, group);
      call_kernel(stage, launch, tile, 0);
    }
  }
  if (stage.tiling.groups == 1) return;
  const Stopwatch watch = profiler_.time_scatter(stage, group);
  for (const Launch& launch : stage.launches) {
    if (launch.sum) reducer_.scatter(*launch.sum, group);
  }
}

void Executor::look_ahead(const Stage& stage, const Tile& next) const {
  Lookahead& lookahead = Lookahead::of_this_thread();
  lookahead.clear();
  if (next.rows <= 0) return;
  for (const SlotId slot : stage.looked_ahead) {
    lookahead.add(addresses_.of(slot, next.group, next.first_row, next.group_row),
                  next.rows * plan_.slots[slot].row_bytes);
  }
}

/// The threads of a group must all finish one launch before any starts the next. The parts of a team's job cannot wait
/// for one another, so each launch is a job of its own, which all groups take part in.
void Executor::run_in_lockstep(const Stage& stage, int64_t tile_rows) {
  const Tiling& tiling = stage.tiling;
  const int64_t tiles = ceil_div(ceil_div(batch_.rows, tiling.groups), tile_rows);
  for (int64_t number = 0; number < tiles; ++number) {
    for (const Launch& launch : stage.launches) {
      if (launch.preparation && number > 0) continue;
      const Stopwatch watch = profiler_.time(launch, 0);
      run_parts(team_, (tiling.groups - 1) * tiling.group_size + launch.parts, [&](int thread) {
        const Tile tile = tile_of(stage, thread / tiling.group_size, number, tile_rows);
        const int part = thread % tiling.group_size;
        if (tile.rows > 0 && part < launch.parts) call_kernel(stage, launch, tile, part);
      });
    }
  }
}

Executor::Tile Executor::tile_of(const Stage& stage, int group, int64_t number, int64_t tile_rows) const {
  const auto [begin, end] = Call{.part = group, .parts = stage.tiling.groups}.share(batch_.rows);
  const int64_t left = end - begin - number * tile_rows;
  const int64_t rows = std::min(tile_rows, left);
  return {group, stage.descending ? begin + left - rows : end - left, rows, number == 0, left <= tile_rows, begin};
}

void Executor::call_kernel(const Stage& stage, const Launch& launch, const Tile& tile, int part) {
  if (tile.first) {
    for (const TaskId input : launch.prefetched) prefetch(addresses_.of(input), plan_.bytes_of(input, batch_.rows));
  }
  // In a tiled stage a slot's copies belong to the groups, and in an untiled one to the parts.
  const int copy = stage.tiled ? tile.group : part;
  std::byte* workspace = addresses_.workspace(tile.group * stage.tiling.group_size + part);
  auto** operands = reinterpret_cast<void**>(workspace);
  for (size_t i = 0; i < launch.operands.size(); ++i) {
    operands[i] = addresses_.of(launch.operands[i], copy, tile.first_row, tile.group_row);
  }
  const Call call{.inputs = operands,
                  .output = operands[launch.operands.size() - 1],
                  .outputs = operands + launch.inputs.size(),
                  .rows = tile.rows,
                  .first_row = launch.preparation ? 0 : tile.first_row,
                  .batch = batch_.whole_rows,
                  .accumulate = launch.summed && !tile.first,
                  .part = part,
                  .parts = launch.parts,
                  .scratch = workspace + plan_.arena.scratch_offset,
                  .kept = workspace + launch.kept_offset,
                  .first_tile = tile.first,
                  .last_tile = tile.last || launch.preparation,
                  .random = batch_.random,
                  .team = &team_};
  if (!launch.kernel.run) {
    const Binding::Input* feed = addresses_.feed_to_load(launch.tasks.front());
    if (feed != nullptr) feed->read(batch_.listed, call, launch.by_columns);
    return;
  }
  try {
    launch.row_strides.empty() ? launch.kernel.run(call) : call_row_by_row(launch, call, operands);
  } catch (const Error& error) {
    blame(plan_.task_of(launch).node, error);
  }
}

void Executor::call_row_by_row(const Launch& launch, Call call, void** operands) const {
  const std::span<const int64_t> places = batch_.places.subspan(call.first_row, call.rows);
  const bool last_tile = call.last_tile;
  for (const int64_t& place : places) {
    call.last_tile = last_tile && &place == &places.back();
    call.output = operands[launch.operands.size() - 1];
    call.rows = 1;
    call.first_row = place;
    launch.kernel.run(call);
    call.accumulate = launch.summed;
    call.first_tile = false;
    for (size_t i = 0; i < launch.operands.size(); ++i) {
      operands[i] = static_cast<std::byte*>(operands[i]) + launch.row_strides[i];
    }
  }
}

}  // namespace plait
