#include "plait/models/preprocess.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "plait/graph/ranks/held_rows.h"
#include "plait/graph/ranks/shard.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

/// This is added to a squared length or a variance, so that a blank example gives zeros.
constexpr double kTinySquare = 1e-8;

ModelOptions in_float64(const Execution& execution) { return {.precision = DType::float64, .execution = execution}; }

/// Gaussian filters [side, side, 1, channels], which sum to 1 for each channel.
Tensor gaussian_filters(int64_t side, double sigma, int64_t channels) {
  std::vector<double> bell;
  double total = 0;
  for (int64_t offset = -(side / 2); offset <= side / 2; ++offset) {
    total += bell.emplace_back(std::exp(-0.5 * std::pow(static_cast<double>(offset) / sigma, 2)));
  }
  Tensor filters({side, side, 1, channels}, DType::float64);
  for (int64_t i = 0; i < filters.size(); ++i) {
    filters.set(i, bell[i / channels / side] * bell[i / channels % side] / (total * total));
  }
  return filters;
}

/// A patch of zeros, then one with a single 1 for each element, then one that is all `level`.
Tensor probe_patches(const Dims& patch, double level) {
  const int64_t size = element_count(patch);
  const Tensor probes({size + 2, size}, DType::float64);
  for (int64_t i = 0; i < size; ++i) {
    probes.set((i + 1) * size + i, 1);
    probes.set((size + 1) * size + i, level);
  }
  return probes.reshaped({size + 2, patch[0], patch[1], patch[2]});
}

/// Copies a patch from each of the `sources`' rows. A patch's index among all patches decides where it is cut, so the
/// result does not depend on the number of ranks.
Tensor copy_patches(const Tensor& images, const HeldRows& sources, int64_t side, Random random) {
  const int64_t height = images.dim(1);
  const int64_t width = images.dim(2);
  Tensor patches = Tensor::uninitialized({std::ssize(sources.rows), side, side, images.dim(3)}, images.dtype());
  const int64_t pixel_bytes = images.dim(3) * size_of(images.dtype());
  for (int64_t patch = 0; patch < patches.rows(); ++patch) {
    const int64_t place = sources.places[patch];
    const int64_t top = sources.rows[patch] * height + random.below(height - side + 1, 3 * place + 1);
    const int64_t left = random.below(width - side + 1, 3 * place + 2);
    for (int64_t line = 0; line < side; ++line) {
      std::memcpy(patches.bytes() + (patch * side + line) * side * pixel_bytes,
                  images.bytes() + ((top + line) * width + left) * pixel_bytes, side * pixel_bytes);
    }
  }
  return images.is_pixels() ? patches.as_pixels() : patches;
}

/// The darkest and the brightest value in a sample of the images, not counting a few dead or hot pixels.
PixelRange usual_pixel_range(const Tensor& images, const Execution& execution) {
  constexpr int64_t kSampledPixels = 1 << 18;
  constexpr int64_t kMinSampledImages = 32;
  constexpr size_t kPixelsPerOutlier = 1000;
  std::vector<int64_t> rows(std::min(std::max(kSampledPixels / images.row_size(), kMinSampledImages), images.rows()));
  for (int64_t i = 0; i < std::ssize(rows); ++i) rows[i] = i * images.rows() / std::ssize(rows);
  const Tensor sample = gathered(images.take(rows), execution).to_real(DType::float64);
  const std::span<double> pixels = sample.span<double>();
  const auto in_order = [&](size_t index) {
    std::ranges::nth_element(pixels, pixels.begin() + static_cast<std::ptrdiff_t>(index));
    return pixels[index];
  };
  const size_t outliers = pixels.size() / kPixelsPerOutlier;
  const PixelRange usual{in_order(outliers), in_order(pixels.size() - 1 - outliers)};
  return usual.black < usual.white ? usual : PixelRange{in_order(0), in_order(pixels.size() - 1)};
}

Formula contrast_stretcher(const Tensor& images, const Execution& execution) {
  // The usual initial weights and learning rates work for pixels within these bounds.
  constexpr double kMinSpan = 0.25;
  constexpr double kMaxMagnitude = 16;
  const PixelRange range = usual_pixel_range(images, execution);
  const double span = range.white - range.black;
  if (span == 0 || (span >= kMinSpan && std::max(-range.black, range.white) <= kMaxMagnitude)) return nullptr;
  return [=](const Value& x) { return (x - range.black) / span; };
}

}  // namespace

Tensor sample_patches(const Tensor& images, int64_t side, int64_t count, Random random) {
  if (images.rank() != 4 || images.size() == 0) {
    fail("patches are cut from [n, height, width, channels], not from ", to_string(images.dims()));
  }
  const int64_t height = images.dim(1);
  const int64_t width = images.dim(2);
  if (side < 1 || side > std::min(height, width)) {
    fail("cannot cut patches of ", side, "x", side, " from images of ", height, "x", width);
  }
  const Tensor drawn = Tensor::uninitialized({count}, DType::int64);
  const std::span<int64_t> sources = drawn.span<int64_t>();
  for (int64_t patch = 0; patch < count; ++patch) sources[patch] = random.below(images.rows(), 3 * patch);
  if (!images.is_spread()) {
    HeldRows all{.rows = {sources.begin(), sources.end()}, .places = std::vector<int64_t>(count)};
    std::iota(all.places.begin(), all.places.end(), 0);
    return copy_patches(images, all, side, random);
  }
  HeldRows own;
  own.find(sources, places_of(images));
  return spread_from(copy_patches(images.held(), own, side, random), own.places, count);
}

Value centre(const Arg& x) {
  const Composite scope("centre", x);
  const Value rows = flatten(x);
  return rows - mean(rows, {1}, true);
}

Value unit_length(const Arg& x) {
  const Composite scope("unit_length", x);
  const Value rows = flatten(x);
  return rows / sqrt(sum(square(rows), {1}, true) + kTinySquare);
}

Value standardize_each(const Arg& x) {
  const Composite scope("standardize_each", x);
  const Value centred = centre(x);
  return reshape(centred / sqrt(mean(square(centred), {1}, true) + kTinySquare), x.shape());
}

Value normalize_contrast(const Arg& images, int64_t side, double sigma) {
  const Composite scope("normalize_contrast", images);
  if (images.rank() != 4) scope.fail(images, " is not [batch, height, width, channels]");
  if (side < 1 || side % 2 == 0) scope.fail("the neighbourhood's side must be odd, not ", side);
  if (side > std::min(images.shape().fixed(1), images.shape().fixed(2))) scope.fail(images, " is smaller than ", side);
  if (!(sigma > 0)) scope.fail("sigma must be above 0, not ", sigma);
  const int64_t channels = images.shape().fixed(3);
  const Value bell = images.graph().constant(gaussian_filters(side, sigma, channels));
  const auto local_mean = [&](const Value& x) { return conv2d(x, bell, {.groups = channels}); };
  const auto trimmed = [&](const Value& x, int64_t axis) {
    return slice(x, axis, side / 2, x.shape().fixed(axis) - side / 2);
  };
  const Value means = local_mean(images);
  const Value variances = local_mean(square(images)) - square(means);
  return (trimmed(trimmed(images, 1), 2) - means) / sqrt(maximum(variances, 1));
}

ColumnStatistics column_statistics(const Tensor& rows, const Execution& execution) {
  // A deviation this small, beside the mean, is only float64's rounding.
  constexpr double kRoundingNoise = 0x1p-52;
  const auto of_rows = [&](const Formula& formula) { return evaluate(formula, rows, in_float64(execution)); };
  // A long sum of large numbers loses digits. Averaging what the first mean leaves over restores them.
  const Tensor rough_means = of_rows([](const Value& x) { return mean(x, {0}); });
  const Tensor means = of_rows([&](const Value& x) {
    const Value centres = x.graph().constant(rough_means);
    return centres + mean(x - centres, {0});
  });
  return {means, of_rows([&](const Value& x) {
            const Value centres = x.graph().constant(means);
            const Value deviation = sqrt(mean(square(x - centres), {0}));
            return where(deviation > kRoundingNoise * abs(centres), deviation, 1);
          })};
}

Formula column_standardizer(const Tensor& rows, const Execution& execution) {
  return [statistics = column_statistics(rows, execution)](const Value& x) {
    return (x - x.graph().constant(statistics.mean)) / x.graph().constant(statistics.deviation);
  };
}

Formula standardizer_for(Form form, const Tensor& rows, const Execution& execution) {
  return form == Form::images ? contrast_stretcher(rows, execution) : column_standardizer(rows, execution);
}

Formula patch_clipper(const Tensor& patches, double deviations, const Execution& execution) {
  const auto variance = [](const Value& x) { return mean(square(centre(x))); };
  const double limit = deviations * std::sqrt(evaluate(variance, patches, {.execution = execution}).item());
  if (!(limit > 0)) fail("every patch is of one flat shade, so there is nothing to learn");
  return [=](const Value& x) { return clip(centre(x) / limit, -1, 1); };
}

PatchFilters fold_into_filters(const Formula& affine, const Dims& patch, const Execution& execution) {
  if (patch.size() != 3) fail("a patch must be [height, width, channels], not ", to_string(patch));
  constexpr double kLevel = 0.37;
  const int64_t size = element_count(patch);
  const Tensor responses = evaluate(affine, probe_patches(patch, kLevel), in_float64(execution));
  const int64_t outputs = responses.row_size();
  PatchFilters folded{Tensor({patch[0], patch[1], patch[2], outputs}), Tensor({outputs})};
  for (int64_t output = 0; output < outputs; ++output) {
    const double bias = responses.at(output);
    double expected = bias;
    double magnitude = std::abs(bias);
    for (int64_t i = 0; i < size; ++i) {
      const double weight = responses.at((i + 1) * outputs + output) - bias;
      folded.filters.set(i * outputs + output, weight);
      expected += kLevel * weight;
      magnitude += std::abs(weight);
    }
    folded.bias.set(output, bias);
    if (!(std::abs(responses.at((size + 1) * outputs + output) - expected) <= 1e-9 * magnitude)) {
      fail("the features are not an affine function of a patch, so they cannot become a convolution");
    }
  }
  return folded;
}

}  // namespace plait
