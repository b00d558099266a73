// Convolutions and pools over 1 to 3 axes, which are all built from plait's two-dimensional ones.

#include <algorithm>

#include "plait/frontends/onnx/import/arithmetic.h"
#include "plait/frontends/onnx/import/node.h"
#include "plait/graph/base/machine.h"

namespace plait::onnx_files {
namespace {

/// How a window moves along one axis.
struct Sweep {
  int64_t size = 1;  ///< The size of the input.
  int64_t taps = 1;  ///< The number of elements in the window.
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;  ///< The padding on each side. A negative one crops.
  int64_t after = 0;

  /// The distance that the dilated window covers.
  int64_t reach() const { return (taps - 1) * dilation + 1; }
  int64_t padded() const { return before + size + after; }
  int64_t count() const { return padded() < reach() ? 0 : (padded() - reach()) / stride + 1; }
  /// The position of the i-th of all windows' taps, in the padded input.
  int64_t tap(int64_t i) const { return i / taps * stride + i % taps * dilation; }
  /// The size that a transposed convolution gives before its padding is cut off.
  int64_t transposed_size() const { return (size - 1) * stride + reach(); }

  /// Shares out a total padding as "auto_pad" says.
  void centre(int64_t total, const std::string& mode) {
    before = (mode == "SAME_UPPER" ? total : total + 1) / 2;
    after = total - before;
  }
};

using Sweeps = std::vector<Sweep>;

/// Reads an attribute with `per_axis` numbers for each spatial axis.
Dims window_list(const ImportNode& node, const char* name, int64_t min, size_t per_axis = 1) {
  const size_t count = per_axis * (node.input(0).rank() - 2);
  Dims list = node.get(name, Dims(count, min));
  if (list.size() != count) fail(name, " must have ", count, " elements, not ", list.size());
  for (const int64_t extent : list) checked_extent(extent, min, name);
  return list;
}

Sweeps read_sweeps(const ImportNode& node, const Dims& taps) {
  const Shape shape = node.input(0).shape();
  if (shape.rank() < 3 || shape.rank() > 5) fail("it needs [batch, channels] and 1 to 3 more axes, not ", shape);
  if (std::ssize(taps) != shape.rank() - 2 || node.get("kernel_shape", taps) != taps) {
    fail("a window of ", to_string(taps), " does not fit ", shape, " or the kernel_shape");
  }
  const Dims strides = window_list(node, "strides", 1);
  const Dims dilations = window_list(node, "dilations", 1);
  const Dims pads = window_list(node, "pads", 0, 2);
  Sweeps sweeps;
  for (size_t i = 0; i < taps.size(); ++i) {
    sweeps.push_back({checked_extent(shape[i + 2].fixed(), 1, "a size"), checked_extent(taps[i], 1, "a window"),
                      strides[i], dilations[i], pads[i], pads[taps.size() + i]});
  }
  return sweeps;
}

/// Reads the sweeps of a convolution or a pool, with the padding that "auto_pad" asks for.
/// If the stride is larger than the window, that padding can be negative. ONNX Runtime's pools then crop their input.
Sweeps sliding_sweeps(const ImportNode& node, const Dims& taps) {
  Sweeps sweeps = read_sweeps(node, taps);
  const std::string mode = node.word("auto_pad", "");
  for (Sweep& sweep : sweeps) {
    const int64_t padding = (ceil_div(sweep.size, sweep.stride) - 1) * sweep.stride + sweep.reach() - sweep.size;
    if (mode.starts_with("SAME")) sweep.centre(padding, mode);
    // Rounding up allows a first window that overhangs by less than a stride.
    const int64_t overhang = node.attributes.flag("ceil_mode") ? sweep.stride - 1 : 0;
    if (sweep.reach() > sweep.padded() + overhang)
      fail("a window of ", to_string(taps), " is larger than ", node.input(0).shape());
  }
  return sweeps;
}

Value channels_last(const Value& x) {
  Dims order = sequence(x.rank());
  std::ranges::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return permuted(x, order);
}

Value channels_first(const Value& x) {
  Dims order = sequence(x.rank());
  std::ranges::rotate(order.begin() + 1, order.end() - 1, order.end());
  return permuted(x, order);
}

/// Adds the sweeps' padding to `x`, which has its channels last.
Value padded(const Value& x, const Sweeps& sweeps, double fill = 0) {
  Dims before(x.rank());
  Dims after(x.rank());
  for (size_t i = 0; i < sweeps.size(); ++i) {
    before[i + 1] = sweeps[i].before;
    after[i + 1] = sweeps[i].after;
  }
  return pad_or_crop(x, before, after, fill);
}

/// The sweeps down and across an image, which are the last two. A line counts as an image of height 1.
struct Plane {
  explicit Plane(const Sweeps& sweeps) : down(sweeps.size() > 1 ? sweeps.end()[-2] : Sweep()), across(sweeps.back()) {}

  ConvOptions options(const ImportNode& node) const {
    return {.stride = {down.stride, across.stride},
            .dilation = {down.dilation, across.dilation},
            .groups = node.integer("group", 1)};
  }

  /// Turns ONNX's filters [a, b, ...] into [height, width, b, a]. The depth of a 3-D filter is merged into b.
  Value filters(const Value& weights) const {
    return permuted(reshaped(weights, {weights.shape()[0], -1, down.taps, across.taps}), {2, 3, 1, 0});
  }

  Sweep down;
  Sweep across;
};

Dims filter_window(const ImportNode& node) {
  const Shape filters = node.input(1).shape();
  if (filters.rank() < 3 || filters.batched()) fail(filters, " is not a shape for filters");
  return Shape(filters.begin() + 2, filters.end()).at(1);
}

Value add_bias(const ImportNode& node, const Value& maps) {
  if (!node.has(2)) return maps;
  if (node.input(2).shape() != Shape{maps.shape().back()}) fail("its bias must have one element for each map");
  return maps + node.real(2);
}

Sweeps conv_sweeps(const ImportNode& node) {
  Sweeps sweeps = sliding_sweeps(node, filter_window(node));
  for (Sweep& sweep : sweeps) {
    // ONNX never crops a convolution's input. ONNX Runtime does once more than two elements are left over.
    if (sweep.before + sweep.after < -2) {
      fail("ONNX and ONNX Runtime disagree on auto_pad for a stride so far above the window; give it pads instead");
    }
    sweep.before = std::max<int64_t>(sweep.before, 0);
    sweep.after = std::max<int64_t>(sweep.after, 0);
  }
  return sweeps;
}

Results import_conv(const ImportNode& node) {
  const Sweeps sweeps = conv_sweeps(node);
  const Plane plane(sweeps);
  Value x = padded(channels_last(node.real(0)), sweeps);
  Shape result{x.shape()[0]};
  for (const Sweep& sweep : sweeps) result.emplace_back(sweep.count());
  result.push_back(node.input(1).shape()[0]);

  Dim rows = result[0];
  if (sweeps.size() == 3) {
    // Each window along the depth becomes an image, whose channels are the window's layers.
    const Sweep& depth = sweeps[0];
    rows = rows * depth.count();
    const Value layers = node.pick(x, 1, depth.count() * depth.taps, [&](int64_t i) { return depth.tap(i); });
    x = permuted(reshaped(layers, {rows, depth.taps, -1}), {0, 2, 1});
  }
  const Value images = reshaped(x, {rows, plane.down.padded(), plane.across.padded(), -1});
  const Value maps = conv2d(images, plane.filters(node.real(1)), plane.options(node));
  return channels_first(reshaped(add_bias(node, maps), result));
}

/// Reads the sweeps of a transposed convolution. Their padding is negative, because it is cut off the result.
Sweeps cropping_sweeps(const ImportNode& node) {
  Sweeps sweeps = read_sweeps(node, filter_window(node));
  const Dims extra = window_list(node, "output_padding", 0);
  const Dims wanted = window_list(node, "output_shape", 0);
  const std::string mode = node.word("auto_pad", "");
  for (size_t i = 0; i < sweeps.size(); ++i) {
    Sweep& sweep = sweeps[i];
    const int64_t size = wanted[i] > 0 ? wanted[i] : sweep.size * sweep.stride;
    if (wanted[i] > 0 || mode.starts_with("SAME")) {
      const int64_t excess = sweep.transposed_size() + extra[i] - size;
      // ONNX and ONNX Runtime disagree on a result that is larger than the windows can fill.
      if (excess < (wanted[i] > 0 ? extra[i] + 1 - sweep.stride : 0)) {
        fail("its windows do not fill an output of size ", size, "; give it pads in place of auto_pad or output_shape");
      }
      sweep.centre(std::max<int64_t>(excess, 0), mode);
      sweep.after = excess - sweep.before;
    }
    sweep.before = -sweep.before;
    sweep.after = extra[i] - sweep.after;
  }
  return sweeps;
}

/// Adds up layers [rows, depth, ..., taps] where the windows along the depth overlap, as a product with zeros and ones.
Value overlap_layers(const ImportNode& node, const Value& layers, Dim rows, const Sweep& depth) {
  const int64_t from = depth.size * depth.taps;
  const int64_t to = depth.transposed_size();
  const Value overlap = node.table<float>(element_count({from, to}),
                                          [&](int64_t i) { return depth.tap(i / to) == i % to ? 1.0F : 0.0F; });
  const Value lines = permuted(reshaped(layers, {rows, depth.size, -1, depth.taps}), {0, 2, 1, 3});
  return permuted(matmul(reshaped(lines, {rows, -1, from}), reshaped(overlap, {from, to})), {0, 2, 1});
}

Results import_conv_transpose(const ImportNode& node) {
  const Sweeps sweeps = cropping_sweeps(node);
  const Plane plane(sweeps);
  const Value x = channels_last(node.real(0));
  const Dim rows = x.shape()[0];
  const Value maps =
      reshaped(x, {sweeps.size() == 3 ? rows * sweeps[0].size : rows, plane.down.size, plane.across.size, -1});
  Value images = conv2d_transpose(maps, plane.filters(node.real(1)),
                                  {plane.down.transposed_size(), plane.across.transposed_size()}, plane.options(node));
  if (sweeps.size() == 3) images = overlap_layers(node, images, rows, sweeps[0]);
  Shape result{rows};
  for (const Sweep& sweep : sweeps) result.emplace_back(sweep.transposed_size());
  result.emplace_back(-1);
  return channels_first(add_bias(node, padded(reshaped(images, result), sweeps)));
}

using Pool = Value (*)(const Arg& images, Extent window, Extent stride, Extent padding);

/// Adds the padding that "ceil_mode" needs for one more window, unless that window would start beyond the input.
Sweeps rounded_up(const ImportNode& node, Sweeps sweeps) {
  for (Sweep& sweep : sweeps) {
    const int64_t next = sweep.count() * sweep.stride;
    const bool leaves_some = (sweep.padded() - sweep.reach()) % sweep.stride != 0;
    if (node.attributes.flag("ceil_mode") && leaves_some && next < sweep.before + sweep.size) {
      sweep.after += next + sweep.reach() - sweep.padded();
    }
  }
  return sweeps;
}

Value pool_windows(const ImportNode& node, Sweeps sweeps, Pool pool, double fill) {
  Value x = padded(channels_last(as_real(node.input(0))), sweeps, fill);
  for (int axis = 1; Sweep & sweep : sweeps) {
    if (sweep.dilation > 1) {
      x = node.pick(x, axis, sweep.count() * sweep.taps, [&](int64_t i) { return sweep.tap(i); });
      sweep.stride = sweep.taps;
    }
    ++axis;
  }
  if (sweeps.size() == 2) return pool(x, {sweeps[0].taps, sweeps[1].taps}, {sweeps[0].stride, sweeps[1].stride}, 0);
  for (int axis = 1; const Sweep& sweep : sweeps) {
    Shape shape = x.shape();
    const Shape lines{joined_size(shape, 0, axis), 1, shape[axis], joined_size(shape, axis + 1, shape.rank())};
    x = pool(reshaped(x, lines), {1, sweep.taps}, {1, sweep.stride}, 0);
    shape[axis++] = x.shape()[2];
    x = reshaped(x, shape);
  }
  return x;
}

Sweeps pool_sweeps(const ImportNode& node) {
  const Sweeps sweeps = sliding_sweeps(node, node.attributes.get<Dims>("kernel_shape"));
  const auto is_dilated = [](const Sweep& sweep) { return sweep.reach() > sweep.taps; };
  if (node.word("auto_pad", "").starts_with("SAME") && std::ranges::any_of(sweeps, is_dilated)) {
    fail("ONNX and ONNX Runtime disagree on auto_pad for a dilated pool; give it pads instead");
  }
  return sweeps;
}

Results import_max_pool(const ImportNode& node) {
  const ElementTraits& traits = traits_of(node.type());
  // ONNX pools only 8-bit integers, which reals hold exactly.
  if (traits.kind == Kind::integer && traits.bytes > 1) fail("it takes floats or 8-bit integers, not ", traits.name);
  const double lowest = traits.kind == Kind::integer ? static_cast<double>(traits.min) : -node.largest_real();
  const Value maxima = channels_first(pool_windows(node, rounded_up(node, pool_sweeps(node)), max_pool, lowest));
  return traits.kind == Kind::integer ? cast(maxima, ElementType::float32, node.type()) : maxima;
}

Results import_average_pool(const ImportNode& node) {
  const Sweeps given = pool_sweeps(node);
  const Sweeps sweeps = rounded_up(node, given);
  Value means = pool_windows(node, sweeps, mean_pool, 0);
  const bool counts_padding = node.attributes.flag("count_include_pad");
  for (size_t axis = 0; axis < sweeps.size(); ++axis) {
    const Sweep& sweep = sweeps[axis];
    // Only the taps from `begin` to `end` count, so the mean of a window that has others is scaled up.
    const int64_t begin = counts_padding ? 0 : sweep.before;
    const int64_t end = counts_padding ? given[axis].padded() : sweep.before + sweep.size;
    if (begin == 0 && end == sweep.padded()) continue;
    const Value scales = node.table<double>(sweep.count(), [&](int64_t window) {
      const auto taps_below = [&](int64_t limit) {
        return std::min(ceil_div(std::max<int64_t>(limit - window * sweep.stride, 0), sweep.dilation), sweep.taps);
      };
      const int64_t counted = std::max<int64_t>(taps_below(end) - taps_below(begin), 1);
      return static_cast<double>(sweep.taps) / static_cast<double>(counted);
    });
    means = means * column(scales, std::ssize(sweeps) - static_cast<int64_t>(axis));
  }
  return channels_first(means);
}

Results import_local_response_normalization(const ImportNode& node) {
  if (node.input(0).rank() < 2) fail("it needs [batch, channels, ...], not ", node.input(0).shape());
  const Value x = channels_last(node.real(0));
  const int64_t size = checked_extent(node.attributes.get<int64_t>("size"), 1, "size");
  const Value lines = reshaped(square(x), {x.shape()[0], -1, x.shape().back(), 1});
  // A window that reaches past all the channels would only add more zeros, so it is shortened.
  const int64_t before = std::min((size - 1) / 2, x.shape().fixed(-1));
  const int64_t after = std::min(size / 2, x.shape().fixed(-1));
  const int64_t window = before + 1 + after;
  const Value means = mean_pool(pad(lines, {0, 0, before, 0}, {0, 0, after, 0}), {1, window}, 1);
  const double alpha = node.number("alpha", 1e-4) * (static_cast<double>(window) / static_cast<double>(size));
  const Value base = node.number("bias", 1) + alpha * reshaped(means, x.shape());
  return channels_first(x * pow(base, -node.number("beta", 0.75)));
}

std::vector<std::string> window_attributes(std::vector<std::string> own) {
  own.insert(own.end(),
             {"auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER", "dilations", "kernel_shape", "pads", "strides"});
  return own;
}

}  // namespace

ImportRules window_rules() {
  return {
      {"AveragePool", {window_attributes({"ceil_mode", "count_include_pad"}), import_average_pool}},
      {"Conv", {window_attributes({"group"}), import_conv}},
      {"ConvTranspose", {window_attributes({"group", "output_padding", "output_shape"}), import_conv_transpose}},
      {"LRN", {{"alpha", "beta", "bias", "size"}, import_local_response_normalization}},
      {"MaxPool", {window_attributes({"ceil_mode", "storage_order"}), import_max_pool}},
  };
}

}  // namespace plait::onnx_files
