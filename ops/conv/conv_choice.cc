#include "plait/ops/conv/conv_choice.h"

#include "plait/graph/base/machine.h"
#include "plait/ops/conv/conv_widening.h"
#include "plait/ops/conv/fft/spectral_plan.h"

namespace plait {
namespace {

/// An estimate for one image, like SpectralPlan's. It is about a tenth low, since a direct convolution may skip zeros
/// and leaves more of the cache to others.
double direct_cycles(ConvResult result, const ConvSizes& sizes, const Target& target) {
  const int64_t lanes = vector_lanes(target.precision);
  const double at_the_peak =
      static_cast<double>(sizes.map_elements()) * static_cast<double>(sizes.taps()) / static_cast<double>(2 * lanes);
  if (result != ConvResult::images) return at_the_peak / widened_speed(sizes, target);
  // Each product has a step for each map, and then adds to a row of a patch.
  constexpr double kStepsPerAddition = 5;
  const int64_t row = sizes.filter.width * sizes.inputs;
  return at_the_peak / lane_use(row, target.precision) * (1 + kStepsPerAddition / static_cast<double>(sizes.outputs)) *
         (row <= lanes ? 1.5 : 1);
}

const RewriteRule kFastestConv(
    [](const Value& node, Rewriter& rewriter) {
      const std::optional<ConvResult> result = conv_result(node);
      if (!result || node.attributes().flag("spectral")) return Value();
      if (!is_faster_by_spectra(node, rewriter.target()))
        return result == ConvResult::images ? Value() : widened(node, rewriter);
      Attributes attributes = node.attributes();
      attributes["spectral"] = int64_t{1};
      return rewriter.graph().apply(node.op(), rewriter.inputs(node), attributes);
    },
    RewriteRule::When::last);

}  // namespace

bool is_faster_by_spectra(const Value& node, const Target& target) {
  constexpr int64_t kMaxBytes = 32 << 20;

  const ConvResult result = *conv_result(node);
  const ConvSizes sizes = conv_sizes(node);
  // Only a convolution's maps are guarded against a transform's rounding. Gradients in training need no guard, as they
  // end up in sums over all pixels; but a transposed convolution may also be a layer of its own.
  const bool is_gradient = result == ConvResult::filters || node.attributes().flag("gradient");
  if (!can_be_spectral(sizes) || (result != ConvResult::maps && !(is_gradient && target.training))) return false;

  // Workers must all make the same choice, whatever their caches.
  const int64_t cache_size = target.spread ? 1 << 20 : core_cache_size();
  const int64_t threads_images = ceil_div(sizes.count.at(target.batch), target.threads);
  const int64_t image_bytes = (sizes.image_elements() + sizes.map_elements()) * size_of(target.precision);
  const int64_t tile = std::clamp<int64_t>(cache_size / 8 / image_bytes, 1, threads_images);
  const SpectralPlan plan(result, sizes, target.precision, tile, cache_size);
  const double cycles = plan.image_cycles + plan.filter_cycles / static_cast<double>(threads_images);
  // Threads share a lone image's spectra by vectors of maps, of which there may be too few.
  const int64_t vectors =
      ceil_div(result == ConvResult::images ? sizes.inputs : sizes.outputs, vector_lanes(target.precision));
  const double idling = target.batch == 1 ? static_cast<double>(ceil_div(vectors, target.threads) * target.threads) /
                                                static_cast<double>(vectors)
                                          : 1;
  return plan.bytes <= kMaxBytes && idling * cycles < direct_cycles(result, sizes, target);
}

}  // namespace plait
