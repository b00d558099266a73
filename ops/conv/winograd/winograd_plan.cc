#include "plait/ops/conv/winograd/winograd_plan.h"

#include <algorithm>

#include "plait/graph/base/machine.h"
#include "plait/graph/base/tuning.h"

namespace plait::winograd {
namespace {

/// With a dilation, the outputs of a block lie as far apart as a filter's taps, so neighbouring blocks interleave.
std::vector<int64_t> block_starts(int64_t size, int64_t outputs, int64_t dilation) {
  std::vector<int64_t> starts;
  for (int64_t first = 0; first < size; first += outputs * dilation) {
    for (int64_t start = first; start < std::min(size, first + dilation); ++start) starts.push_back(start);
  }
  return starts;
}

int64_t count_blocks(Extent size, Extent outputs, Extent dilation) {
  const auto along = [&](int64_t Extent::*axis) {
    const int64_t span = outputs.*axis * dilation.*axis;
    return size.*axis / span * dilation.*axis + std::min(size.*axis % span, dilation.*axis);
  };
  return along(&Extent::height) * along(&Extent::width);
}

}  // namespace

void Grid::list(int64_t first, int64_t count, Place* list) const {
  const int64_t blocks = std::ssize(places);
  int64_t image_offset = first / blocks * image_stride;
  for (int64_t i = 0, block = first % blocks; i < count; ++i) {
    list[i] = {image_offset + places[block].offset, places[block].inside};
    if (++block < blocks) continue;
    block = 0;
    image_offset += image_stride;
  }
}

std::optional<size_t> find_algorithm(const ConvSizes& sizes) {
  const auto* const found = std::ranges::find(kAlgorithms, sizes.filter, &Algorithm::filter);
  if (found == std::end(kAlgorithms) || sizes.stride != Extent(1) || sizes.groups > 1) return std::nullopt;
  return found - kAlgorithms;
}

std::pair<Grid, Grid> grids_of(ConvResult result, const ConvSizes& sizes, const Algorithm& algorithm) {
  const Extent dilation = sizes.dilation;
  const bool transposed = result == ConvResult::images;
  const Extent extent = transposed ? sizes.image : sizes.map;
  const std::vector<int64_t> lefts = block_starts(extent.width, algorithm.outputs.width, dilation.width);
  const auto grid_of = [&](bool of_images, Extent block, Extent before) {
    const Extent size = of_images ? sizes.image : sizes.map;
    const int64_t channels = of_images ? sizes.inputs : sizes.outputs;
    Grid grid{channels, dilation.height * size.width * channels, dilation.width * channels, size.area() * channels};
    for (const int64_t top : block_starts(extent.height, algorithm.outputs.height, dilation.height)) {
      for (const int64_t left : lefts) {
        Place place{((top - before.height) * size.width + left - before.width) * channels, 0};
        for (int64_t i = 0; i < block.area(); ++i) {
          const int64_t y = top - before.height + i / block.width * dilation.height;
          const int64_t x = left - before.width + i % block.width * dilation.width;
          if (y >= 0 && y < size.height && x >= 0 && x < size.width)
            place.inside |= uint64_t{1} << bit_of(i / block.width, i % block.width);
        }
        grid.places.push_back(place);
      }
    }
    return grid;
  };
  // The images are a convolution of the maps with flipped filters, and with the padding that the images lack.
  const Extent before = transposed ? Extent((sizes.filter.height - 1) * dilation.height - sizes.before.height,
                                            (sizes.filter.width - 1) * dilation.width - sizes.before.width)
                                   : sizes.before;
  return {grid_of(!transposed, algorithm.pixels(), before), grid_of(transposed, algorithm.outputs, 0)};
}

Plan::Plan(ConvResult result, const ConvSizes& sizes, const KernelSpec& spec, const Target& target)
    : algorithm(kAlgorithms[find_algorithm(sizes).value_or(0)]),
      points(algorithm.pixels().area()),
      inputs(result == ConvResult::images ? sizes.outputs : sizes.inputs),
      outputs(result == ConvResult::images ? sizes.inputs : sizes.outputs),
      blocks(count_blocks(result == ConvResult::images ? sizes.image : sizes.map, algorithm.outputs, sizes.dilation)) {
  const bool is_gradient = result == ConvResult::filters;
  const int64_t element = size_of(spec.precision);
  const int64_t all_blocks = sizes.count.at(target.batch) * blocks;
  const int64_t call_blocks = std::max<int64_t>(sizes.count.at(spec.rows) * blocks, 1);
  const int64_t filter_bytes = points * inputs * round_up(outputs, kStrip) * element;

  run = std::clamp(round_up(std::min(inputs, outputs), kStrip), tuning::kMinWinogradRun, tuning::kMaxWinogradRun);
  // Each run transforms the filters' gradient back, or filters that are too large to keep. So it is made longer.
  if (is_gradient || filter_bytes > tuning::kMaxKeptFilterBytes) {
    const int64_t block_bytes = points * (is_gradient ? outputs : inputs) * element;
    run = kMaxRun * block_bytes <= tuning::kMaxWinogradRunBytes ? kMaxRun : tuning::kMaxWinogradRun;
  }
  splits_blocks = !is_gradient && (call_blocks >= spec.parts * run || outputs < spec.parts * kPanel);
  const int64_t part_blocks = splits_blocks ? ceil_div(call_blocks, spec.parts) : call_blocks;
  const int64_t thread_blocks = std::max(part_blocks, all_blocks / target.threads);
  run = std::min(run, part_blocks);
  keeps_filters = !is_gradient && filter_bytes <= tuning::kMaxKeptFilterBytes && thread_blocks > run;
  depth = keeps_filters
              ? inputs
              : std::min(inputs, round_up(tuning::kFilterPieceBytes / (points * kPanel * element) / 2 + 1, kStrip));

  const int64_t lanes = target.machine.lanes(spec.precision);
  const auto vectors = [&](int64_t channels) { return static_cast<double>(ceil_div(channels, lanes)); };
  const double filter_vectors = static_cast<double>(inputs) * vectors(outputs);
  // Parts that share out the channels each transform all of one operand, and there may be too few channels for them.
  const int sharing = splits_blocks ? 1 : spec.parts;
  const int64_t pieces = is_gradient ? ceil_div(inputs, kStrip) : ceil_div(outputs, kPanel);
  const double idling = static_cast<double>(round_up(pieces, sharing)) / static_cast<double>(pieces);
  const double repeated = vectors(is_gradient ? outputs : inputs) * tuning::kCyclesPerPixelPoint;
  const double shared =
      (is_gradient ? vectors(inputs) * tuning::kCyclesPerPixelPoint
                   : vectors(outputs) * tuning::kCyclesPerOutputPoint) +
      filter_vectors * (target.machine.compute_cycles(2.0 * static_cast<double>(lanes), spec.precision) /
                            tuning::kWinogradProductSpeed +
                        (is_gradient ? tuning::kCyclesPerGradientPoint : tuning::kCyclesPerFilterPoint) /
                            static_cast<double>(keeps_filters ? thread_blocks : run));
  cycles = static_cast<double>(all_blocks * points) * (sharing * repeated + idling * shared);
}

TileRows tile_rows(ConvResult result, const ConvSizes& sizes) {
  const std::optional<size_t> index = find_algorithm(sizes);
  if (!index) return {};
  const Algorithm& algorithm = kAlgorithms[*index];
  const int64_t row_blocks = sizes.count.at(1) * count_blocks(sizes.map, algorithm.outputs, sizes.dilation);
  const int64_t filter_bytes = algorithm.pixels().area() * sizes.inputs * sizes.outputs * size_of(DType::float32);
  if (result != ConvResult::filters && filter_bytes <= tuning::kMaxKeptFilterBytes)
    return {.within_cache = ceil_div(tuning::kMinWinogradRun, row_blocks)};
  return {
      .within_cache = ceil_div(kMaxRun, row_blocks),
      .beyond_cache = ceil_div(std::min({2 * sizes.inputs, 2 * sizes.outputs, tuning::kMaxWinogradRun}), row_blocks)};
}

}  // namespace plait::winograd
