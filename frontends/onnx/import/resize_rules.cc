// Resize, and Upsample, which is its older name.

#include <algorithm>
#include <cmath>

#include "plait/frontends/onnx/import/arithmetic.h"
#include "plait/frontends/onnx/import/node.h"

namespace plait::onnx_files {
namespace {

/// How one axis is resized. Positions are computed in float32 by ONNX Runtime's formulas, because their rounding
/// decides which element is the nearest.
struct Resampling {
  const ImportNode& node;
  int axis;
  int64_t old_size;
  int64_t new_size;
  float scale;
  std::string mapping = node.word("coordinate_transformation_mode", node.opset < 11 ? "asymmetric" : "half_pixel");
  std::string rounding = node.word("nearest_mode", node.opset >= 11 ? "round_prefer_floor"
                                                   : scale < 1      ? "ceil"
                                                                    : "floor");
  /// The number of elements on each side of a position that are interpolated.
  int radius = node.word("mode", "") == "cubic" ? 2 : 1;

  int64_t clamped(double position) const {
    return static_cast<int64_t>(std::clamp(position, 0.0, static_cast<double>(old_size - 1)));
  }

  /// Where an element of the result lies on the old axis.
  double position(int64_t index) const {
    const auto i = static_cast<float>(index);
    if (mapping == "asymmetric") return i / scale;
    if (mapping == "tf_half_pixel_for_nn") return (i + 0.5F) / scale;
    if (mapping != "half_pixel" && new_size == 1) return 0;
    if (mapping == "align_corners") return i * static_cast<float>(old_size - 1) / static_cast<float>(new_size - 1);
    return (i + 0.5F) / scale - 0.5F;
  }

  int64_t nearest(int64_t index) const {
    const double at = position(index);
    if (rounding == "round_prefer_floor") return clamped(std::ceil(at - 0.5));
    if (rounding == "round_prefer_ceil") return clamped(std::floor(at + 0.5));
    return clamped(rounding == "floor" ? std::floor(at) : std::ceil(at));
  }

  /// The weight of the element `tap` places after the one before `position(index)`: linear, or Keys's cubic.
  double weight(int64_t index, int tap) const {
    const double at = position(index);
    const double source = std::floor(at) + tap;
    const double d = std::abs(at - source);
    if (radius == 1) return 1 - d;
    if (node.attributes.flag("exclude_outside") && (source < 0 || source >= static_cast<double>(old_size))) return 0;
    const double a = node.number("cubic_coeff_a", -0.75);
    return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : a * (((d - 5) * d + 8) * d - 4);
  }

  double normalized_weight(int64_t index, int tap) const {
    double total = 0;
    for (int other = 1 - radius; other <= radius; ++other) total += weight(index, other);
    return weight(index, tap) / total;
  }
};

Value resize_axis(const Value& x, const Resampling& resampling) {
  const ImportNode& node = resampling.node;
  const int64_t count = resampling.new_size;
  if (node.word("mode", "nearest") == "nearest") {
    return node.pick(x, resampling.axis, count, [&](int64_t i) { return resampling.nearest(i); });
  }
  if (is_integer(x)) fail("runtimes round interpolated integers in different ways; cast its input to float first");
  Values terms;
  for (int tap = 1 - resampling.radius; tap <= resampling.radius; ++tap) {
    const auto source = [&](int64_t i) { return resampling.clamped(std::floor(resampling.position(i)) + tap); };
    const Value weights = node.table<double>(count, [&](int64_t i) { return resampling.normalized_weight(i, tap); });
    terms.push_back(node.pick(x, resampling.axis, count, source));
    terms.push_back(column(weights, x.rank() - 1 - resampling.axis));
  }
  return elementwise(terms, [](const Values& factors) {
    Value total = factors[0] * factors[1];
    for (size_t i = 2; i < factors.size(); i += 2) total = total + factors[i] * factors[i + 1];
    return total;
  });
}

/// The axes whose size or scale the node changes.
std::vector<Resampling> read_resamplings(const ImportNode& node) {
  const Shape shape = node.input(0).shape();
  const Dims axes = distinct_axes(shape, node.get("axes", sequence(shape.rank())));
  const bool by_sizes = node.has(3);
  const Shape sizes = by_sizes ? node.sizes(3) : Shape();
  Tensor scales = node.get("scales", Tensor());
  if (!by_sizes && !scales.defined()) scales = node.folder.tensor(node.input(node.opset < 11 ? 1 : 2));
  if ((by_sizes ? sizes.rank() : scales.size()) != std::ssize(axes)) fail("it needs one size or scale for each axis");
  std::vector<Resampling> resamplings;
  for (int i = 0; i < std::ssize(axes); ++i) {
    const Dim old = shape[axes[i]];
    if (by_sizes ? sizes[i] == old || sizes[i] == Dim(old.at(node.fixed_batch)) : scales.at(i) == 1) continue;
    const auto old_size = static_cast<float>(old.fixed());
    const float scale = by_sizes ? static_cast<float>(sizes.fixed(i)) / old_size : static_cast<float>(scales.at(i));
    const double size = by_sizes ? static_cast<double>(sizes.fixed(i)) : old_size * scale;
    if (!(size >= 1 && size < 0x1p48)) fail("an axis of size ", old, " cannot be resized to ", size);
    resamplings.push_back({node, static_cast<int>(axes[i]), old.fixed(), static_cast<int64_t>(size), scale});
  }
  return resamplings;
}

Results import_resize(const ImportNode& node) {
  const std::vector<Resampling> resamplings = read_resamplings(node);
  Value x = node.input(0);
  // ONNX Runtime copies its input if the scales are too close to 1 to change any size.
  if (std::ranges::all_of(resamplings, [](const Resampling& r) { return r.new_size == r.old_size; })) return x;
  for (const Resampling& resampling : resamplings) x = resize_axis(x, resampling);
  return x;
}

}  // namespace

ImportRules resize_rules() {
  const std::vector<std::string> attributes{
      "antialias=0",
      "axes",
      "coordinate_transformation_mode=half_pixel|pytorch_half_pixel|align_corners|asymmetric|tf_half_pixel_for_nn",
      "cubic_coeff_a",
      "exclude_outside",
      "extrapolation_value",
      "keep_aspect_ratio_policy=stretch",
      "mode=nearest|linear|cubic",
      "nearest_mode=round_prefer_floor|round_prefer_ceil|floor|ceil"};
  return {
      {"Resize", {attributes, import_resize, 1}},
      {"Upsample", {{"mode=nearest|linear", "scales"}, import_resize, 1}},
  };
}

}  // namespace plait::onnx_files
