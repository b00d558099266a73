#pragma once

#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "plait/graph/base/loop.h"
#include "plait/graph/base/random.h"
#include "plait/graph/value.h"

namespace plait {

class Team;

/// What a kernel is made for. It is made once for each plan, so that is the place for any set-up.
struct KernelSpec {
  Value node;
  DType precision = DType::float32;
  int64_t rows = 0;  ///< The most batch rows that one call will get. Any call may get fewer.
  bool training = false;
  int parts = 1;  ///< The threads that will share each call, if the kernel is divisible.
  /// If the node has several results, these are the ones that are read, in the order of `Call::outputs`.
  std::vector<size_t> results;
  /// A kernel that is not divisible may itself run jobs of up to so many parts on `Call::team`.
  int free_threads = 1;

  /// The element type of the node's output.
  DType dtype() const { return node.type().dtype(precision); }
};

/// One call of a kernel, on one tile. Operands are dense and row-major, with the sizes `shape.at(rows)`.
struct Call {
  const void* const* inputs = nullptr;
  void* output = nullptr;
  void* const* outputs = nullptr;  ///< A node with several results writes these in place of `output`.
  int64_t rows = 0;                ///< The batch rows in this tile; all of them unless the op is row-wise or summed.
  int64_t first_row = 0;           ///< The place of the tile's first row in the whole batch. See `Op::is_random`.
  int64_t batch = 0;               ///< The rows in the whole batch.
  /// A summed op adds its tile's share to `output`, except when this is false: then it overwrites `output`.
  bool accumulate = false;
  int part = 0;  ///< See `Kernel::divisible`.
  int parts = 1;
  std::byte* scratch = nullptr;
  std::byte* kept = nullptr;  ///< See `Kernel::kept_bytes`.
  bool first_tile = true;
  bool last_tile = true;
  Random random{0};      ///< It is decided by the model's seed and the training step.
  Team* team = nullptr;  ///< See `KernelSpec::free_threads`.

  template <class T>
  const T* in(size_t index) const {
    return static_cast<const T*>(inputs[index]);
  }

  template <class T>
  T* out() const {
    return static_cast<T*>(output);
  }

  /// This part's share of `count` things, as a begin and an end, cut at multiples of `unit`.
  std::pair<int64_t, int64_t> share(int64_t count, int64_t unit = 1) const {
    if (parts == 1) return {0, count};
    const int64_t units = (count + unit - 1) / unit;
    return {std::min(count, units * part / parts * unit), std::min(count, units * (part + 1) / parts * unit)};
  }
};

/// The code that computes a node. Several threads call `run` at once, so it must change nothing but its Call's memory.
struct Kernel {
  std::function<void(const Call&)> run;
  int64_t scratch_bytes = 0;
  /// Memory that a part keeps from its first tile to its last, for weights in another form, say. It starts
  /// uninitialized. A summed op may keep its sums there instead, and then overwrites `Call::output` at the last tile.
  int64_t kept_bytes = 0;
  /// Whether threads can share one tile: `run` is then called for each `Call::part`, and writes only that part's share.
  bool divisible = false;
  /// Whether a summed op's `Call::output` holds doubles, whatever the precision.
  bool sums_in_double = false;
  /// If the threads' and ranks' doubles cannot simply be added, this merges `count` of them into those of earlier rows.
  /// Zeros stand for no rows.
  void (*merge)(double* into, const double* from, int64_t count) = nullptr;
};

/// How the threads split the work of a node.
enum class Partition : uint8_t {
  /// The node follows its batch rule. Each group of threads has its own rows, and shares a call if it is divisible.
  rows,
  /// The node gets the whole batch at once, and each part computes its share of the output.
  output,
  /// The node gets the whole batch at once. Each part writes one term to its own `Call::output`, and the result is the
  /// sum of the terms.
  reduction,
};

/// One of the ways in which an op can compute a node. The compiler makes the cheapest, and a profile lists them all.
struct KernelCandidate {
  std::string name;
  double cycles = 0;  ///< The estimated time for `Target::batch` rows on one core.
  std::function<Kernel()> make;
  Partition partition = Partition::rows;  ///< With any other partition, the kernel must be divisible.
  /// Whether each part reads only its `Call::share` of the columns of the first input, and so can load them itself.
  bool reads_own_columns = false;
};

/// A kernel written once for both precisions: `real_kernel(spec, [=]<class T>(const Call& call, T) { ... })`.
template <class Body>
Kernel real_kernel(const KernelSpec& spec, Body body) {
  return visit_real(spec.precision,
                    [&]<class T>(T) { return Kernel{.run = [body](const Call& call) { body(call, T{}); }}; });
}

}  // namespace plait
