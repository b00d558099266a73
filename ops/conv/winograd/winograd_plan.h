#pragma once

#include <optional>
#include <vector>

#include "plait/graph/op.h"
#include "plait/ops/common/conv_sizes.h"

// A *block* is the few outputs that one Winograd transform gives, with the pixels that they read.
namespace plait::winograd {

struct Algorithm {
  constexpr Extent pixels() const { return {outputs.height + filter.height - 1, outputs.width + filter.width - 1}; }

  Extent filter;
  Extent outputs;  ///< The outputs of one block.
};

inline constexpr Algorithm kAlgorithms[] = {{{3, 3}, {4, 4}}, {{1, 3}, {1, 6}}, {{1, 5}, {1, 6}}, {{1, 7}, {1, 4}}};

/// Transformed operands are stored in strips of this many channels, which are whole vectors on every processor.
inline constexpr int64_t kStrip = 16;
/// The products are computed for this many channels of the result at a time.
inline constexpr int64_t kPanel = 2 * kStrip;
/// The most blocks that are transformed together.
inline constexpr int64_t kMaxRun = 128;

/// The place of a block's pixel or output in a mask. Only blocks of one row are wider than 8.
constexpr int64_t bit_of(int64_t y, int64_t x) { return 8 * y + x; }

/// Where a block's pixels or its outputs are.
struct Place {
  int64_t offset;   ///< That of the top left corner, which may lie in the padding.
  uint64_t inside;  ///< The mask of those that exist.
};

/// The images or the maps, as blocks see them.
struct Grid {
  int64_t channels = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
  int64_t image_stride = 0;
  std::vector<Place> places;  ///< The blocks of the first image.

  /// Lists `count` blocks from `first` on, which are counted through all images.
  void list(int64_t first, int64_t count, Place* list) const;
};

/// The index in kAlgorithms of the one that can compute a convolution, if there is any.
std::optional<size_t> find_algorithm(const ConvSizes& sizes);

/// How a kernel cuts up its work.
struct Plan {
  Plan(ConvResult result, const ConvSizes& sizes, const KernelSpec& spec, const Target& target);

  Algorithm algorithm;
  int64_t points = 0;          ///< The number of products for each block and pair of channels.
  int64_t inputs = 0;          ///< The channels of the pixels. These are the maps, if the result is the images.
  int64_t outputs = 0;         ///< The channels of the outputs.
  int64_t blocks = 0;          ///< The blocks in one image.
  int64_t run = 0;             ///< The most blocks that are transformed together, and share each load of the filters.
  int64_t depth = 0;           ///< The input channels whose filters are transformed together.
  bool keeps_filters = false;  ///< Whether a thread transforms the filters once, and not for each run.
  bool splits_blocks = false;  ///< Whether the parts of a call share out the blocks, and not the channels.
  double cycles = 0;           ///< The estimate for a KernelCandidate.
};

/// The grids of the pixels and of the outputs.
std::pair<Grid, Grid> grids_of(ConvResult result, const ConvSizes& sizes, const Algorithm& algorithm);

/// The rows of a tile that has enough blocks to pay for transforming the filters or their gradient.
TileRows tile_rows(ConvResult result, const ConvSizes& sizes);

}  // namespace plait::winograd
