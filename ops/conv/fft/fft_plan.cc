#include "plait/ops/conv/fft/fft_plan.h"

#include <limits>

#include "plait/graph/base/machine.h"
#include "plait/graph/base/tuning.h"
#include "plait/ops/conv/fft/fft.h"

namespace plait {
namespace {

using TransformSizes = Fft<float>;

double times(int64_t count, double cycles) { return static_cast<double>(count) * cycles; }

double line_cycles(int64_t size, int64_t positions) {
  return times(size * (positions + 1), tuning::kCyclesPerFftTerm) + tuning::kCyclesPerFftLine;
}

/// The time to transform a block with one vector of channels, in either direction.
double vector_cycles(Extent transform, Extent block) {
  return times(block.height, line_cycles(transform.width, block.width)) +
         times(transform.width, line_cycles(transform.height, block.height)) +
         times(block.area(), tuning::kCyclesPerBlockVector) + times(transform.area(), tuning::kCyclesPerSpectrumVector);
}

/// The time to transform a block with all its channels, which `to_spectrum` transposes on the way.
double scalars_cycles(Extent transform, Extent block, int64_t channels, int64_t lanes) {
  return times(ceil_div(block.width * channels, lanes),
               line_cycles(transform.height, block.height) +
                   times(transform.height, tuning::kCyclesPerTransposedVector)) +
         times(ceil_div(transform.height * channels, lanes),
               line_cycles(transform.width, block.width) + times(transform.width, tuning::kCyclesPerPairedVector));
}

/// Fills in a plan that has only the size of its transform.
void complete_plan(FftPlan& plan, ConvResult result, const ConvSizes& sizes, DType dtype, int64_t images,
                   const MachineModel& machine) {
  const Extent transform = plan.transform;
  plan.blocks = {ceil_div(sizes.map.height, transform.height + 1 - sizes.filter.height),
                 ceil_div(sizes.map.width, transform.width + 1 - sizes.filter.width)};
  plan.block = {ceil_div(sizes.map.height, plan.blocks.height), ceil_div(sizes.map.width, plan.blocks.width)};
  const Extent pixels(plan.block.height + sizes.filter.height - 1, plan.block.width + sizes.filter.width - 1);

  const bool from_maps = result == ConvResult::images;
  const int64_t lanes = machine.lanes(dtype);
  const int64_t scalars = from_maps ? sizes.outputs : sizes.inputs;
  const int64_t vectors = ceil_div(from_maps ? sizes.inputs : sizes.outputs, lanes);
  const int64_t filter_vectors = transform.area() * scalars * vectors;
  const int64_t filter_bytes = filter_vectors * lanes * size_of(dtype);
  plan.bytes = filter_bytes + plan.blocks.area() * transform.area() * scalars * size_of(dtype);

  // Each run of blocks loads the filters' spectra, or adds to them.
  plan.run = scalars < tuning::kShortFftRun ? tuning::kShortFftRun : tuning::kLongFftRun;
  const int64_t blocks = images * plan.blocks.area();
  const double caches = static_cast<double>(filter_bytes) / static_cast<double>(machine.cache_bytes);
  const double loading = std::min(tuning::kMinCyclesPerFilterLoad + tuning::kFilterLoadCyclesPerCache * caches,
                                  tuning::kMaxCyclesPerFilterLoad) *
                         (result == ConvResult::filters ? tuning::kFilterUpdateSlowdown : 1);
  const double product =
      tuning::kCyclesPerSpectralProduct + times(ceil_div(blocks, plan.run), loading) / static_cast<double>(blocks);
  plan.image_cycles =
      times(plan.blocks.area(), scalars_cycles(transform, from_maps ? plan.block : pixels, scalars, lanes) +
                                    times(filter_vectors, product) +
                                    times(vectors, vector_cycles(transform, from_maps ? pixels : plan.block)));
  plan.filter_cycles =
      times(scalars * vectors, vector_cycles(transform, sizes.filter)) + times(filter_vectors, loading);
}

int64_t fft_operand_bytes(const MachineModel& machine) {
  return static_cast<int64_t>(tuning::kFftOperandCaches * static_cast<double>(machine.cache_bytes));
}

}  // namespace

bool can_use_fft(const ConvSizes& sizes) {
  return sizes.stride == Extent(1) && sizes.dilation == Extent(1) && sizes.groups == 1 &&
         std::max(sizes.filter.height, sizes.filter.width) <= TransformSizes::kMaxSize;
}

FftPlan::FftPlan(ConvResult result, const ConvSizes& sizes, DType dtype, int64_t images, const MachineModel& machine)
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
      complete_plan(trial, result, sizes, dtype, images, machine);
      if (cycles(trial) < cycles(*this)) *this = trial;
    }
  }
  const int64_t spectrum_bytes =
      transform.area() * (result == ConvResult::images ? sizes.outputs : sizes.inputs) * size_of(dtype);
  const int64_t fitting = std::clamp(fft_operand_bytes(machine) / spectrum_bytes, run, tuning::kMaxFftBlocksAtOnce);
  blocks_at_once = result == ConvResult::filters ? run : round_up(fitting / run * run, blocks.area());
}

std::optional<double> fft_cycles(ConvResult result, const ConvSizes& sizes, const Target& target, int parts) {
  if (!can_use_fft(sizes)) return std::nullopt;
  // A lone image is shared by all threads, and otherwise each group of them has images of its own.
  if (target.batch == 1) parts = target.threads;
  const int64_t images = sizes.count.at(target.batch);
  const int64_t per_group = ceil_div(images, target.batch == 1 ? target.threads : ceil_div(target.threads, parts));
  const int64_t image_bytes = (sizes.image_elements() + sizes.map_elements()) * size_of(target.precision);
  const int64_t tile = std::clamp<int64_t>(fft_operand_bytes(target.machine) / image_bytes, 1, per_group);
  const FftPlan plan(result, sizes, target.precision, tile, target.machine);
  if (plan.bytes > tuning::kMaxFftBytes) return std::nullopt;

  const int64_t per_filter_transform = result == ConvResult::filters ? tile : per_group;
  // The parts share a call by vectors of channels, of which there may be too few.
  const int64_t vectors =
      ceil_div(result == ConvResult::images ? sizes.inputs : sizes.outputs, target.machine.lanes(target.precision));
  const double idling = static_cast<double>(round_up(vectors, parts)) / static_cast<double>(vectors);
  return idling * times(images, plan.image_cycles + plan.filter_cycles / static_cast<double>(per_filter_transform));
}

}  // namespace plait
