#pragma once

#include <span>
#include <vector>

#include "plait/graph/runtime/addresses.h"
#include "plait/graph/runtime/profiler.h"
#include "plait/graph/runtime/reducer.h"

namespace plait {

/// The rows that one run works on.
struct Batch {
  int64_t rows = 1;        ///< The number of rows in this process.
  int64_t whole_rows = 1;  ///< The number of rows on all ranks together.
  /// Which rows of the feeds they are. If the list is empty, they are all the rows in order.
  std::span<const int64_t> listed;
  /// If the rows are spread among ranks, this has the place of each in the whole batch.
  std::span<const int64_t> places;
  Random random{0};
};

/// Runs a plan on a model's weights. It takes the stages in order. In each, every group of threads carries the tiles of
/// its range of rows through the stage's launches, and then the `Reducer` adds up the groups' sums.
class Executor {
 public:
  Executor(Plan plan, const Model& model, const Binding& binding);
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  const Plan& plan() const { return plan_; }

  /// Computes the outputs. `arena` has `plan().arena.bytes`, and need hold nothing from earlier runs.
  void run(std::byte* arena, const Binding& binding, const Batch& batch, std::vector<Tensor>& outputs);

  /// Hands over the streamed outputs of the last run, which lie in its arena.
  void stream(FunctionRef<void(const Chunk&)> consume);

 private:
  struct Tile {
    int group = 0;
    int64_t first_row = 0;
    int64_t rows = 0;  ///< This is 0 or less once the group has run out of tiles.
    bool first = true;
    bool last = true;
    int64_t group_row = 0;  ///< The lowest of all the group's rows.
  };

  void run_untiled(const Stage& stage);
  void run_tiled(const Stage& stage);
  void run_alone(const Stage& stage, int group, int64_t tile_rows);
  void look_ahead(const Stage& stage, const Tile& next) const;
  void run_in_lockstep(const Stage& stage, int64_t tile_rows);
  Tile tile_of(const Stage& stage, int group, int64_t number, int64_t tile_rows) const;
  void call_kernel(const Stage& stage, const Launch& launch, const Tile& tile, int part);
  void call_row_by_row(const Launch& launch, Call call, void** operands) const;

  const Plan plan_;
  Team& team_;
  Addresses addresses_;
  Reducer reducer_;
  Profiler profiler_;
  Batch batch_;  // This is the batch of the current run.
};

}  // namespace plait
