#include "plait/ops/conv/conv_kernels.h"

#include "plait/graph/base/machine.h"
#include "plait/ops/conv/conv_op.h"
#include "plait/ops/conv/fft/fft_conv.h"
#include "plait/ops/conv/fft/fft_plan.h"
#include "plait/ops/conv/gemm_conv.h"
#include "plait/ops/conv/onednn_conv.h"
#include "plait/ops/conv/widened_conv.h"
#include "plait/ops/kernels/gemm.h"

namespace plait {
namespace {

double speed_of(const ConvSizes& sizes, int64_t positions, DType dtype) {
  constexpr double kOneVectorSpeed = 0.65;  // A register tile one vector wide waits for its loads.
  const int64_t columns = positions * sizes.outputs;
  const double nonzero =
      static_cast<double>(sizes.filter.width) / static_cast<double>(widened_filter_width(sizes, positions));
  return (columns <= vector_lanes(dtype) ? kOneVectorSpeed : 1) * lane_use(columns, dtype) * nonzero;
}

/// How many positions to join so that the most multiplications are useful ones.
int64_t positions_to_join(const ConvSizes& sizes, const Target& target) {
  constexpr int64_t kMaxJoined = 8;
  constexpr int64_t kMinPositions = 512;  // To pay for widening the filters.
  const auto speed = [&](int64_t positions) { return speed_of(sizes, positions, target.precision); };
  if (sizes.groups > 1 || sizes.dilation.width > 1 || sizes.count.at(target.batch) * sizes.map.area() < kMinPositions)
    return 1;
  int64_t best = 1;
  for (int64_t positions = 2; positions <= kMaxJoined; ++positions) {
    if (sizes.map.width % positions == 0 && speed(positions) > std::max(speed(best), 1.1 * speed(1))) best = positions;
  }
  return best;
}

/// An estimate for one image, like FftPlan's. It is about a tenth low, since a direct convolution may skip zeros
/// and leaves more of the cache to others.
double direct_cycles(ConvResult result, const ConvSizes& sizes, const Target& target) {
  const int64_t lanes = vector_lanes(target.precision);
  const double at_the_peak =
      static_cast<double>(sizes.map_elements()) * static_cast<double>(sizes.taps()) / static_cast<double>(2 * lanes);
  if (result != ConvResult::images)
    return at_the_peak / speed_of(sizes, positions_to_join(sizes, target), target.precision);
  // Each product has a step for each map, and then adds to a row of a patch.
  constexpr double kStepsPerAddition = 5;
  const int64_t row = sizes.filter.width * sizes.inputs;
  return at_the_peak / lane_use(row, target.precision) * (1 + kStepsPerAddition / static_cast<double>(sizes.outputs)) *
         (row <= lanes ? 1.5 : 1);
}

const RewriteRule kFastestConv("fastest-conv", RewriteRule::Pass::lower, [](const Value& node, Rewriter& rewriter) {
  const std::optional<ConvResult> result = conv_result(node);
  if (!result || node.attributes().flag("spectral")) return Value();
  if (!is_faster_by_fft(node, rewriter.target())) return Value();
  Attributes attributes = node.attributes();
  attributes["spectral"] = int64_t{1};
  return rewriter.graph().apply(node.op(), rewriter.inputs(node), attributes);
});

}  // namespace

bool is_faster_by_fft(const Value& node, const Target& target) {
  constexpr int64_t kMaxBytes = 32 << 20;

  const ConvResult result = *conv_result(node);
  const ConvSizes sizes = conv_sizes(node);
  if (!can_use_fft(sizes)) return false;

  const int64_t cache_size = target.machine.cache_bytes;
  const int64_t threads_images = ceil_div(sizes.count.at(target.batch), target.threads);
  const int64_t image_bytes = (sizes.image_elements() + sizes.map_elements()) * size_of(target.precision);
  const int64_t tile = std::clamp<int64_t>(cache_size / 8 / image_bytes, 1, threads_images);
  const FftPlan plan(result, sizes, target.precision, tile, cache_size);
  const double cycles = plan.image_cycles +
                        plan.filter_cycles / static_cast<double>(result == ConvResult::filters ? tile : threads_images);
  // Threads share a lone image's spectra by vectors of maps, of which there may be too few.
  const int64_t vectors =
      ceil_div(result == ConvResult::images ? sizes.inputs : sizes.outputs, vector_lanes(target.precision));
  const double idling = target.batch == 1 ? static_cast<double>(ceil_div(vectors, target.threads) * target.threads) /
                                                static_cast<double>(vectors)
                                          : 1;
  return plan.bytes <= kMaxBytes && idling * cycles < direct_cycles(result, sizes, target);
}

Kernel conv_kernel(const KernelSpec& spec) {
  const ConvResult result = *conv_result(spec.node);
  const ConvSizes sizes = conv_sizes(spec.node);
  const bool has_bias = spec.node.input_count() == 3;
  if (spec.node.attributes().flag("spectral")) return fft_kernel(result, sizes, spec);
  const bool large =
      result == ConvResult::maps && sizes.taps() * sizes.outputs * size_of(spec.precision) > 2 * core_cache_size();
  if (onednn::can_convolve(result, sizes, spec.precision) && (sizes.groups > 1 || large))
    return onednn::conv_kernel(result, sizes, has_bias);
  const int64_t positions = positions_to_join(sizes, {.precision = spec.precision, .batch = spec.rows});
  if (positions > 1 && result != ConvResult::images)
    return widened_conv_kernel(result, sizes, spec.precision, has_bias, positions);
  return gemm_conv_kernel(result, sizes, spec.precision, has_bias);
}

}  // namespace plait
