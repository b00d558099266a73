#pragma once

#include <optional>
#include <vector>

#include "plait/graph/compiler/fusion.h"
#include "plait/graph/compiler/passes.h"
#include "plait/graph/execution.h"
#include "plait/graph/planner/tiling.h"

namespace plait {

/// The position of a slot in `Plan::slots`. A task's result has the slot of the task's own number.
using SlotId = int;

/// A place in memory that kernels read or write.
struct Slot {
  enum class Home : uint8_t {
    none,       ///< The value never leaves its fused loop, or is only ever streamed from the copies of its sum.
    parameter,  ///< It lies in the model's weights.
    constant,
    output,  ///< It lies in a tensor for the caller.
    shared,  ///< It lies whole in the arena, for all threads to use.
    tile,    ///< One tile of it at a time lies in the arena, for each group of threads.
  };

  Home home = Home::none;
  int64_t bytes = 0;      ///< The size of one copy of a shared slot.
  int copies = 1;         ///< A shared slot may have a copy for each group of a stage, or for each part of a launch.
  int64_t row_bytes = 0;  ///< The distance between the batch's rows, if the slot is whole and has rows.

  /// Whether a shared slot is cut into the groups' rows, each of which lies in that group's own part of the arena.
  bool by_group = false;

  int64_t offset = 0;      ///< The place of the first copy in the arena.
  int64_t copy_bytes = 0;  ///< The distance between the copies.
};

/// A result that is the sum of several copies, each written by other threads. It is finished by a reduce-scatter: every
/// thread adds up one range of the elements, over all the copies.
struct Sum {
  SlotId total = 0;
  SlotId copies = 0;
  /// Other threads read a copy from these buckets, which its writer fills when it is done. A sum that has no buckets
  /// names the slot of its copies here.
  SlotId buckets = 0;
  int copy_count = 1;
  Shape shape;
  DType dtype = DType::float32;  ///< The element type of the copies.
  decltype(Kernel::merge) merge = nullptr;
};

/// The calls of one kernel: one for each tile and each part.
struct Launch : Fusion {
  Kernel kernel;                            ///< A load has none, because the executor reads the feed.
  std::vector<KernelCandidate> candidates;  ///< The kernel is the first of these, if the op offers any.
  std::vector<SlotId> operands;             ///< The inputs come first, and then the outputs.
  int parts = 1;                            ///< The threads of a group that share each call.
  bool summed = false;                      ///< Whether each tile adds to the output.
  bool preparation = false;                 ///< Whether it runs only before a group's first tile.
  bool by_columns = false;                  ///< Whether each part of this load takes some columns, and not some rows.
  std::optional<Sum> sum;                   ///< This is set if the launch writes copies in place of its result.
  /// The inputs that other cores have just written, to be fetched before a thread's first tile. Reading them in order
  /// is several times as fast as in the order of a matrix product.
  std::vector<TaskId> prefetched;
  /// Each operand's bytes for one row, if the kernel must get its rows one by one. A rank's rows are not consecutive in
  /// the batch, and their places there decide their random numbers.
  std::vector<int64_t> row_strides;
  int64_t kept_offset = 0;  ///< The place of the kernel's kept memory in a thread's workspace.
};

struct Stage {
  bool tiled = false;
  std::vector<Launch> launches;
  Tiling tiling;            ///< An untiled stage has one group of all the threads, and one tile of all the rows.
  std::vector<Sum> sums;    ///< These are finished when the tiles are done.
  int64_t all_reduced = 0;  ///< The elements of those sums, if they are then summed over the ranks.
  std::vector<Sum> merged;  ///< These are finished then too, each by its `Kernel::merge`.
  /// The held values whose next tile is prefetched while one is computed: see `Lookahead`.
  std::vector<SlotId> looked_ahead;
  bool descending = false;  ///< Whether each group starts with its last rows.
  int64_t tile_bytes = 0;   ///< The memory for one group's tile.
};

/// The one block of memory that a run works in: the shared slots, each group's tile, and each thread's workspace.
/// A workspace holds the addresses of a call's operands, then scratch memory, and then kept memory.
struct ArenaLayout {
  int64_t shared_bytes = 0;
  int64_t workspaces_offset = 0;
  int64_t workspace_bytes = 0;
  int64_t scratch_offset = 0;  ///< The place of the scratch memory in a workspace.
  int64_t bytes = 0;
};

/// All that is decided before a program runs. It serves any batch of up to `target.max_rows()`, and holds no memory.
struct Plan {
  /// The first task of a launch, which stands for all of a fused loop's.
  const Task& task_of(const Fusion& launch) const { return tasks[launch.tasks.front()]; }
  int64_t bytes_of(TaskId task, int64_t rows) const;
  /// All the memory that a run on this many rows needs, with its outputs.
  int64_t bytes(int64_t rows) const;

  Target target;
  /// The plan of a loop's body has one tile at a time, whose launches so many threads may share.
  int body_threads = 1;
  RuleCounts rules;
  std::vector<Task> tasks;
  std::vector<Stage> stages;
  std::vector<TaskId> outputs;       ///< These are the outputs that are not streamed.
  std::vector<Shape> output_shapes;  ///< An output may be a view of its task, with other sizes.
  std::vector<Sum> streams;          ///< A streamed output that is finished already is a sum of one copy.
  std::vector<Slot> slots;
  int threads_used = 1;
  int reducers = 1;  ///< The number of ranges into which each sum and stream is cut.
  ArenaLayout arena;
};

/// Compiles `outputs`, of which the last `streamed` are streamed: simplifies, lowers, stages and fuses them, and then
/// runs the passes of planning_passes.h.
Plan make_plan(const std::vector<Value>& outputs, size_t streamed, const Target& target, const Execution& execution);

}  // namespace plait
