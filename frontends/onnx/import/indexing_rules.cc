// The ops that pick, join, pad and resample elements along axes.

#include <algorithm>
#include <cmath>
#include <limits>

#include "plait/frontends/onnx/import/node.h"
#include "plait/graph/base/machine.h"

namespace plait::onnx_files {
namespace {

/// `count` elements along an axis, from `start` on in steps of `step`.
Value strided_part(const ImportNode& node, const Value& x, int64_t axis, int64_t start, int64_t count,
                   int64_t step = 1) {
  if (step != 1 || count == 0) return node.pick(x, axis, count, [=](int64_t i) { return start + i * step; });
  if (Dim(count) == x.shape()[axis]) return x;
  const Stored stored(x);
  return stored.logical(slice(stored.value, stored.axis(axis), start, start + count));
}

Value slice_axis(const ImportNode& node, const Value& x, int axis, int64_t start, int64_t end, int64_t step) {
  // Exporters write "to the end" as the largest integer of 32 or 64 bits.
  const int64_t far = node.fixed_batch > 0 ? element_count({node.fixed_batch, x.shape()[axis].factor})
                                           : std::numeric_limits<int32_t>::max();
  if (x.shape()[axis].batched && start == 0 && step == 1 && end >= far) return x;
  if (step == 0) fail("a step must not be 0");
  const int64_t size = x.shape().fixed(axis);
  const int64_t least = step > 0 ? 0 : -1;
  const auto position = [&](int64_t given) {
    return std::clamp(given < 0 ? given + size : given, least, size + least);
  };
  step = std::clamp(step, -size - 1, size + 1);
  start = std::max<int64_t>(position(start), std::min<int64_t>(0, size + least));
  const int64_t distance = step > 0 ? position(end) - start : start - position(end);
  return strided_part(node, x, axis, start, ceil_div(std::max<int64_t>(distance, 0), std::abs(step)), step);
}

Results import_slice(const ImportNode& node) {
  const Dims starts = node.list("starts", 1);
  const Dims ends = node.list("ends", 2);
  const Dims axes = node.list("axes", 3, sequence(std::ssize(starts)));
  const Dims steps = node.list("steps", 4, Dims(starts.size(), 1));
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size()) {
    fail("its starts, ends, axes and steps differ in length");
  }
  Value x = node.input(0);
  for (size_t i = 0; i < axes.size() && x; ++i) {
    x = slice_axis(node, x, x.shape().axis(axes[i]), starts[i], ends[i], steps[i]);
  }
  return x;
}

Results import_split(const ImportNode& node) {
  const Value x = node.input(0);
  const int axis = x.shape().axis(node.integer("axis", 0));
  const int64_t size = x.shape().fixed(axis);
  const int64_t share = ceil_div(size, node.output_count);
  Dims even(node.output_count, share);
  even.back() = size - share * (node.output_count - 1);
  const Dims sizes = node.list("split", 1, even);
  Results parts;
  int64_t start = 0;
  for (const int64_t count : sizes) {
    if (count < 0 || count > size - start) break;
    parts.push_back(strided_part(node, x, axis, start, count));
    start += count;
  }
  if (start != size || parts.size() != sizes.size() || std::ssize(parts) != node.output_count) {
    fail("an axis of size ", size, " cannot be split into ", node.output_count, " parts as ", to_string(sizes));
  }
  return parts;
}

Results import_concat(const ImportNode& node) {
  Values parts = node.inputs;
  std::erase(parts, Value());
  if (parts.empty()) return Value();
  const Stored first(parts[0]);
  for (Value& part : parts) part = first.alike(part);
  return first.logical(concat(parts, first.axis(node.attributes.get<int64_t>("axis"))));
}

Results import_gather(const ImportNode& node) { return gather(node.input(0), node.input(1), node.integer("axis", 0)); }

Results import_tile(const ImportNode& node) {
  Value x = node.input(0);
  const Shape repeats = node.sizes(1);
  if (repeats.rank() != x.rank()) fail("it needs one count for each axis of ", x.shape());
  for (int axis = 0; x && axis < x.rank(); ++axis) {
    if (repeats[axis] == Dim(1)) continue;
    const int64_t size = x.shape().fixed(axis);
    x = node.pick(x, axis, element_count({size, repeats.fixed(axis)}), [=](int64_t i) { return i % size; });
  }
  return x;
}

/// The position inside an axis whose element a padding mode repeats at `position`.
int64_t padding_source(const std::string& mode, int64_t position, int64_t size) {
  if (mode == "edge" || size <= 1) return std::max<int64_t>(std::min(position, size - 1), 0);
  const int64_t period = mode == "wrap" ? size : 2 * (size - 1);
  const int64_t phase = (position % period + period) % period;
  return phase < size ? phase : period - phase;
}

Results import_pad(const ImportNode& node) {
  Value x = node.input(0);
  const Dims pads = node.list("pads", 1);
  const Dims axes = node.list("axes", 3, sequence(x.rank()));
  if (pads.size() != 2 * axes.size()) fail("it needs two widths for each axis, not ", to_string(pads));
  Dims before(x.rank());
  Dims after(x.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    before[x.shape().axis(axes[i])] = checked_extent(pads[i], -kToEnd, "a width");
    after[x.shape().axis(axes[i])] = checked_extent(pads[axes.size() + i], -kToEnd, "a width");
  }
  const std::string mode = node.word("mode", "constant");
  if (mode == "constant")
    return pad_or_crop(x, before, after, node.has(2) ? node.known_number(2) : node.number("value", 0));
  for (int axis = 0; x && axis < x.rank(); ++axis) {
    if (before[axis] == 0 && after[axis] == 0) continue;
    const int64_t size = x.shape().fixed(axis);
    x = node.pick(x, axis, before[axis] + size + after[axis],
                  [&](int64_t i) { return padding_source(mode, i - before[axis], size); });
  }
  return x;
}

/// How one axis is resized.
struct Resampling {
  Resampling(const ImportNode& resize, int64_t old_size, double wanted_size)
      : node(resize), from(static_cast<double>(old_size)), to(wanted_size) {
    if (!(to >= 1 && to < 0x1p48)) fail("an axis of size ", old_size, " cannot be resized to ", to);
  }

  int64_t count() const { return static_cast<int64_t>(to); }
  int64_t inside(double position) const { return static_cast<int64_t>(std::clamp(position, 0.0, from - 1)); }

  /// Where an element of the result lies on the old axis.
  double position(int64_t index) const {
    const auto i = static_cast<double>(index);
    if (mapping == "asymmetric") return i * from / to;
    if (mapping == "tf_half_pixel_for_nn") return (i + 0.5) * from / to;
    if (mapping != "half_pixel" && count() == 1) return 0;
    return mapping == "align_corners" ? i * (from - 1) / (to - 1) : (i + 0.5) * from / to - 0.5;
  }

  int64_t nearest(int64_t index) const {
    const double at = position(index);
    if (rounding == "round_prefer_floor") return inside(std::ceil(at - 0.5));
    if (rounding == "round_prefer_ceil") return inside(std::floor(at + 0.5));
    return inside(rounding == "floor" ? std::floor(at) : std::ceil(at));
  }

  /// The weight of the element `tap` places after the one before `position(index)`: linear, or Keys's cubic.
  double weight(int64_t index, int tap) const {
    const double at = position(index);
    const double source = std::floor(at) + tap;
    const double d = std::abs(at - source);
    if (node.attributes.flag("exclude_outside") && (source < 0 || source >= from)) return 0;
    if (reach == 1) return 1 - d;
    const double a = node.number("cubic_coeff_a", -0.75);
    return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : a * (((d - 5) * d + 8) * d - 4);
  }

  double share(int64_t index, int tap) const {
    double total = 0;
    for (int other = 1 - reach; other <= reach; ++other) total += weight(index, other);
    return weight(index, tap) / total;
  }

  const ImportNode& node;
  double from;
  double to;  ///< Not rounded yet.
  std::string mapping = node.word("coordinate_transformation_mode", node.opset < 11 ? "asymmetric" : "half_pixel");
  std::string rounding = node.word("nearest_mode", node.opset < 11 ? "floor" : "round_prefer_floor");
  int reach = node.word("mode", "") == "cubic" ? 2 : 1;
};

Value resize_axis(const ImportNode& node, const Value& x, int axis, double size) {
  const Resampling resampling(node, x.shape().fixed(axis), size);
  const int64_t count = resampling.count();
  if (node.word("mode", "nearest") == "nearest") {
    return node.pick(x, axis, count, [&](int64_t i) { return resampling.nearest(i); });
  }
  Values terms;
  for (int tap = 1 - resampling.reach; tap <= resampling.reach; ++tap) {
    const auto source = [&](int64_t i) { return resampling.inside(std::floor(resampling.position(i)) + tap); };
    const Value shares = node.table(count, DType::float64, [&](int64_t i) { return resampling.share(i, tap); });
    terms.push_back(node.pick(as_real(x), axis, count, source));
    terms.push_back(column(shares, x.rank() - 1 - axis));
  }
  return elementwise(terms, [](const Values& factors) {
    Value total = factors[0] * factors[1];
    for (size_t i = 2; i < factors.size(); i += 2) total = total + factors[i] * factors[i + 1];
    return total;
  });
}

Results import_resize(const ImportNode& node) {
  Value x = node.input(0);
  const Dims axes = node.get("axes", sequence(x.rank()));
  const bool by_sizes = node.has(3);
  const Shape sizes = by_sizes ? node.sizes(3) : Shape();
  Tensor scales = node.get("scales", Tensor());
  if (!by_sizes && !scales.defined()) scales = node.folder.tensor(node.input(node.opset < 11 ? 1 : 2));
  if ((by_sizes ? sizes.rank() : scales.size()) != std::ssize(axes)) fail("it needs one size or scale for each axis");
  for (int i = 0; i < std::ssize(axes); ++i) {
    const int axis = x.shape().axis(axes[i]);
    const Dim old = x.shape()[axis];
    if (by_sizes ? sizes[i] == old || sizes[i] == Dim(old.at(node.fixed_batch)) : scales.at(i) == 1) continue;
    const auto size = static_cast<double>(by_sizes ? sizes.fixed(i) : old.fixed());
    // The product is rounded to float32 as the scale was, or 10 times 0.7 would fall short of 7.
    x = resize_axis(node, x, axis, by_sizes ? size : static_cast<float>(size * scales.at(i)));
  }
  return x;
}

}  // namespace

ImportRules indexing_rules() {
  const std::vector<std::string> resize_attributes{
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
      {"Concat", {{"axis"}, import_concat}},
      {"Gather", {{"axis"}, import_gather}},
      {"Pad", {{"mode=constant|reflect|edge|wrap", "pads", "value"}, import_pad, 1}},
      {"Resize", {resize_attributes, import_resize, 1}},
      {"Slice", {{"starts", "ends", "axes"}, import_slice}},
      {"Split", {{"axis", "split", "num_outputs"}, import_split}},
      {"Tile", {{}, import_tile}},
      {"Upsample", {{"mode=nearest|linear", "scales"}, import_resize, 1}},
  };
}

}  // namespace plait::onnx_files
