#include "plait/ops/conv/fft/fft_plan.h"

#include <limits>

#include "plait/graph/base/machine.h"
#include "plait/ops/conv/fft/fft.h"
#include "plait/ops/kernels/gemm.h"

namespace plait {
namespace {

using TransformSizes = Fft<float>;

double times(int64_t count, double cycles) { return static_cast<double>(count) * cycles; }

double line_cycles(int64_t size, int64_t positions) { return times(size * (positions + 1), 0.14) + 14; }

/// For a block with one vector of channels, either way.
double vector_cycles(Extent transform, Extent block) {
  return times(block.height, line_cycles(transform.width, block.width)) +
         times(transform.width, line_cycles(transform.height, block.height)) + times(block.area(), 2.5) +
         times(transform.area(), 1);
}

/// For a block with all its channels, which `to_spectrum` transposes on the way.
double scalars_cycles(Extent transform, Extent block, int64_t channels, int64_t lanes) {
  return times(ceil_div(block.width * channels, lanes),
               line_cycles(transform.height, block.height) + times(transform.height, 9)) +
         times(ceil_div(transform.height * channels, lanes),
               line_cycles(transform.width, block.width) + times(transform.width, 2));
}

/// Fills in a plan that has only the size of its transform.
void work_out(FftPlan& plan, ConvResult result, const ConvSizes& sizes, DType dtype, int64_t images,
              int64_t cache_size) {
  const Extent transform = plan.transform;
  plan.blocks = {ceil_div(sizes.map.height, transform.height + 1 - sizes.filter.height),
                 ceil_div(sizes.map.width, transform.width + 1 - sizes.filter.width)};
  plan.block = {ceil_div(sizes.map.height, plan.blocks.height), ceil_div(sizes.map.width, plan.blocks.width)};
  const Extent pixels(plan.block.height + sizes.filter.height - 1, plan.block.width + sizes.filter.width - 1);

  const bool from_maps = result == ConvResult::images;
  const int64_t lanes = vector_lanes(dtype);
  const int64_t scalars = from_maps ? sizes.outputs : sizes.inputs;
  const int64_t vectors = ceil_div(from_maps ? sizes.inputs : sizes.outputs, lanes);
  const int64_t filter_vectors = transform.area() * scalars * vectors;
  const int64_t filter_bytes = filter_vectors * lanes * size_of(dtype);
  plan.bytes = filter_bytes + plan.blocks.area() * transform.area() * scalars * size_of(dtype);

  // Each run of blocks loads the filters' spectra, or adds to them.
  plan.run = scalars < 4 ? 4 : 6;
  const int64_t blocks = images * plan.blocks.area();
  const double caches = static_cast<double>(filter_bytes) / static_cast<double>(cache_size);
  const double loading = std::min(1.5 + 0.8 * caches, 6.0) * (result == ConvResult::filters ? 1.2 : 1);
  const double product = 1.1 + times(ceil_div(blocks, plan.run), loading) / static_cast<double>(blocks);
  plan.image_cycles =
      times(plan.blocks.area(), scalars_cycles(transform, from_maps ? plan.block : pixels, scalars, lanes) +
                                    times(filter_vectors, product) +
                                    times(vectors, vector_cycles(transform, from_maps ? pixels : plan.block)));
  plan.filter_cycles =
      times(scalars * vectors, vector_cycles(transform, sizes.filter)) + times(filter_vectors, loading);
}

}  // namespace

FftPlan::FftPlan(ConvResult result, const ConvSizes& sizes, DType dtype, int64_t images, int64_t cache_size)
    : image_cycles(std::numeric_limits<double>::infinity()) {
  if (!can_use_fft(sizes)) fail("a convolution by FFT cannot have these filters, strides or groups");
  constexpr int64_t kUnit = TransformSizes::kSizeUnit;
  const auto smallest = [](int64_t filter) { return std::max(TransformSizes::kMinSize, round_up(filter, kUnit)); };
  // Each call transforms the filters' gradient back, whereas the filters are transformed once for all calls.
  const auto cycles = [&](const FftPlan& plan) {
    return times(images, plan.image_cycles) + (result == ConvResult::filters ? plan.filter_cycles : 0);
  };
  FftPlan trial = *this;
  for (int64_t height = smallest(sizes.filter.height); height <= TransformSizes::kMaxSize; height += kUnit) {
    for (int64_t width = smallest(sizes.filter.width); width <= TransformSizes::kMaxSize; width += kUnit) {
      trial.transform = {height, width};
      work_out(trial, result, sizes, dtype, images, cache_size);
      if (cycles(trial) < cycles(*this)) *this = trial;
    }
  }
  constexpr int64_t kMaxBlocksAtOnce = 24;
  const int64_t spectrum_bytes =
      transform.area() * (result == ConvResult::images ? sizes.outputs : sizes.inputs) * size_of(dtype);
  const int64_t fitting = std::clamp(cache_size / 8 / spectrum_bytes, run, kMaxBlocksAtOnce);
  blocks_at_once = result == ConvResult::filters ? run : round_up(fitting / run * run, blocks.area());
}

bool can_use_fft(const ConvSizes& sizes) {
  return sizes.stride == Extent(1) && sizes.dilation == Extent(1) && sizes.groups == 1 &&
         std::max(sizes.filter.height, sizes.filter.width) <= TransformSizes::kMaxSize;
}

}  // namespace plait
