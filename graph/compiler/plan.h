#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plait/graph/compiler/tiling.h"

namespace plait {

/// Where a task's result lies.
struct Slot {
  enum class Home : uint8_t {
    none,       ///< It never leaves its fused loop.
    parameter,  ///< In the model's weights.
    constant,
    output,  ///< In a tensor for the caller.
    shared,  ///< Whole, in the memory that all threads share.
    tile,    ///< One tile at a time, in each thread's own memory.
  };

  Home home = Home::none;
  int64_t offset = 0;      ///< In bytes, within the shared memory or a thread's own.
  int64_t row_bytes = 0;   ///< From one row of the batch to the next, if the slot is whole and has rows.
  int64_t part_bytes = 0;  ///< From one thread's copy to the next, if each has one.
};

/// A task whose threads each add to a copy of their own.
struct Sum {
  int copies = 0;  ///< A slot.
  /// A slot through which each thread passes on the shares of its copy that others add up; `copies` if it is small.
  int mail = 0;
  int total = 0;  ///< A slot; unused when the copies are added up as they are streamed.
  int parts = 1;
  int64_t count = 0;
  DType dtype = DType::float32;  ///< Of the copies.
};

struct Step {
  Kernel kernel;              ///< A load has none: the executor reads the feed.
  std::vector<int> operands;  ///< Slots: the inputs, then the outputs.
  int task = 0;               ///< The first of its group.
  int parts = 1;              ///< The threads that share the kernel.
  int64_t kept_offset = 0;    ///< Within each thread's kept memory.
  /// What other cores have just written, as slots and bytes, to fetch before a thread's first tile. Reading it in order
  /// is several times as fast as in the order of a matrix product.
  std::vector<std::pair<int, int64_t>> fetched;
  /// Each operand's bytes for a row, if the step must take its rows one by one: a worker's are not consecutive in the
  /// batch, and their places there decide their random numbers.
  std::vector<int64_t> row_strides;
  std::optional<Sum> terms;  ///< Of a kernel whose parts add up.
  bool in_tiles = false;
  bool summed = false;
  bool by_columns = false;   ///< For a load: the threads share out each row, as its readers do.
  bool preparation = false;  ///< It runs only before a thread's first tile.
  std::string label;
  double flops = 0;
};

struct Stage {
  bool tiled = false;
  Tiling tiling;
  std::vector<Step> steps;
  std::vector<Sum> sums;    ///< To add up when the tiles are done.
  std::vector<Sum> mailed;  ///< Those of its sums, streamed ones too, that have a mail slot.
  int64_t tile_bytes = 0;
  int64_t exchanged = 0;  ///< The elements that are then summed over the workers.
};

/// All that is decided before a program runs at one batch size. It holds no memory.
struct Plan {
  Target target;
  std::vector<Task> tasks;
  std::vector<Slot> slots;  ///< One for each task, and then one for the copies of each Sum.
  std::vector<Stage> stages;
  std::vector<int> outputs;       ///< The tasks of the outputs that are not streamed.
  std::vector<Dims> output_dims;  ///< An output may be a view of its task, with other sizes.
  std::vector<Sum> streams;       ///< A streamed output that is whole already is a Sum of one part.
  int threads = 1;
  int threads_used = 1;
  int adders = 1;  ///< The threads among which the elements of each sum and stream are shared out.
  size_t most_operands = 0;
  int64_t shared_bytes = 0;
  int64_t tile_bytes = 0;     ///< For each thread.
  int64_t scratch_bytes = 0;  ///< For each thread.
  int64_t kept_bytes = 0;     ///< For each thread.

  int64_t bytes_of(int task, int64_t rows) const;
  /// All the memory that a run needs, with the outputs.
  int64_t bytes() const;
};

/// Simplifies, stages and fuses `outputs`, of which the last `streamed` are streamed, and plans their memory.
Plan make_plan(const std::vector<Value>& outputs, size_t streamed, const Target& target, const Execution& execution);

}  // namespace plait
