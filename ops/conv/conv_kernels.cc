#include "plait/ops/conv/conv_kernels.h"

#include "plait/graph/base/tuning.h"
#include "plait/ops/conv/conv_op.h"
#include "plait/ops/conv/depthwise_conv.h"
#include "plait/ops/conv/fft/fft_conv.h"
#include "plait/ops/conv/fft/fft_plan.h"
#include "plait/ops/conv/gemm_conv.h"
#include "plait/ops/conv/onednn_conv.h"
#include "plait/ops/conv/padded_copy.h"
#include "plait/ops/conv/widened_conv.h"
#include "plait/ops/conv/winograd/winograd_conv.h"

namespace plait {
namespace {

/// The fraction of the peak that a GEMM for the maps or the filters reaches, when it joins that many positions.
double gemm_speed(const ConvSizes& sizes, int64_t positions, const Target& target) {
  const int64_t columns = positions * sizes.group_outputs();
  const double nonzero_weights =
      static_cast<double>(sizes.filter.width) / static_cast<double>(widened_filter_width(sizes, positions));
  return (columns <= target.machine.lanes(target.precision) ? tuning::kOneVectorSpeed : 1) *
         target.machine.lane_use(columns, target.precision) * nonzero_weights;
}

/// The same for the images. Each GEMM sums over the maps, and adds its result to one row of a patch.
double transposed_gemm_speed(const ConvSizes& sizes, const Target& target) {
  const int64_t row = sizes.filter.width * sizes.group_inputs();
  return target.machine.lane_use(row, target.precision) /
         (1 + tuning::kVectorsPerImageUpdate / static_cast<double>(sizes.group_outputs())) /
         (row <= target.machine.lanes(target.precision) ? tuning::kNarrowPatchSlowdown : 1);
}

/// How many positions a widened kernel should join. It is 1 if widening does not pay.
int64_t positions_to_join(const ConvSizes& sizes, const Target& target) {
  if (sizes.groups > 1 || sizes.dilation.width > 1 ||
      sizes.count.at(target.batch) * sizes.map.area() < tuning::kMinPositionsToWiden) {
    return 1;
  }
  int64_t best = 1;
  double to_beat = tuning::kMinGainToWiden * gemm_speed(sizes, 1, target);
  for (int64_t positions = 2; positions <= tuning::kMaxJoinedPositions; ++positions) {
    const double speed = gemm_speed(sizes, positions, target);
    if (sizes.map.width % positions != 0 || speed <= to_beat) continue;
    best = positions;
    to_beat = speed;
  }
  return best;
}

bool has_bias(const Value& node) { return node.input_count() == 3; }

}  // namespace

Kernel conv_kernel(const KernelSpec& spec) {
  const ConvResult result = conv_result(spec.node);
  const ConvSizes sizes = conv_sizes(spec.node);
  return with_padded_copy(gemm_conv_kernel(result, sizes.on_padded_images(), spec.precision, has_bias(spec.node)),
                          result, sizes, spec);
}

TileRows conv_tile_rows(const Value& node) {
  const ConvSizes sizes = conv_sizes(node);
  const bool by_fft = can_use_fft(sizes) && sizes.filter.area() >= tuning::kMinFftFilterArea;
  const ConvResult result = conv_result(node);
  if (by_fft && result == ConvResult::filters) return {.within_cache = tuning::kFftGradientTileRows};
  return winograd::tile_rows(result, sizes);
}

std::vector<KernelCandidate> conv_candidates(const KernelSpec& spec, const Target& target) {
  const ConvResult result = conv_result(spec.node);
  const ConvSizes sizes = conv_sizes(spec.node);
  const ConvSizes of_copy = sizes.on_padded_images();
  const auto on_copy = [=](Kernel kernel) { return with_padded_copy(std::move(kernel), result, sizes, spec); };
  const DType dtype = spec.precision;
  const bool bias = has_bias(spec.node);
  const double peak = target.machine.compute_cycles(sizes.flops(target.batch), dtype);

  const bool transposed = result == ConvResult::images;
  const double speed = transposed ? transposed_gemm_speed(sizes, target) : gemm_speed(sizes, 1, target);
  std::vector<KernelCandidate> candidates{{"gemm", peak / speed, [=] { return conv_kernel(spec); }}};

  if (const int64_t positions = positions_to_join(sizes, target); positions > 1 && !transposed) {
    candidates.push_back({"widened", peak / gemm_speed(sizes, positions, target),
                          [=] { return on_copy(widened_conv_kernel(result, of_copy, dtype, bias, positions)); }});
  }

  if (is_depthwise(sizes)) {
    const double cycles = peak * tuning::kDepthwiseSlowdown / target.machine.lane_use(sizes.inputs, dtype);
    candidates.push_back({"depthwise", cycles, [=] { return depthwise_conv_kernel(result, sizes, dtype, bias); }});
  }

  if (sizes.groups > 1 && !is_depthwise(sizes) && onednn::can_convolve(result, sizes, dtype)) {
    candidates.push_back(
        {"onednn", tuning::kOneDnnTimeFraction * peak, [=] { return onednn::conv_kernel(result, sizes, bias); }});
  }

  if (const std::optional<double> cycles = fft_cycles(result, of_copy, target, spec.parts)) {
    candidates.push_back({kFftCandidate, *cycles, [=, machine = target.machine] {
                            return on_copy(fft_kernel(result, of_copy, spec, machine));
                          }});
  }

  if (winograd::find_algorithm(sizes)) {
    const winograd::Plan plan(result, sizes, spec, target);
    candidates.push_back({"winograd", plan.cycles, [=] { return winograd_kernel(result, sizes, plan, dtype, bias); }});
  }
  return candidates;
}

}  // namespace plait
