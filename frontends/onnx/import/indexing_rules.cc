// The ops that pick, join and pad elements along axes.

#include <algorithm>
#include <cmath>
#include <limits>

#include "plait/frontends/onnx/import/arithmetic.h"
#include "plait/frontends/onnx/import/node.h"
#include "plait/graph/base/machine.h"

namespace plait::onnx_files {
namespace {

/// Takes `count` elements along an axis, from `start` on and `stride` apart.
Value strided_part(const ImportNode& node, const Value& x, int64_t axis, int64_t start, int64_t count,
                   int64_t stride = 1) {
  if (stride != 1 || count == 0) return node.pick(x, axis, count, [=](int64_t i) { return start + i * stride; });
  if (const std::optional<Shape> sizes = node.folder.listed_sizes(x)) {
    return node.folder.size_list(node.graph, {sizes->begin() + start, sizes->begin() + start + count});
  }
  return part_of(x, axis, start, start + count);
}

Value slice_axis(const ImportNode& node, const Value& x, int axis, int64_t start, int64_t end, int64_t stride) {
  // Exporters write "to the end" as the largest integer of 32 or 64 bits.
  const int64_t far = node.fixed_batch > 0 ? element_count({node.fixed_batch, x.shape()[axis].factor})
                                           : std::numeric_limits<int32_t>::max();
  if (x.shape()[axis].batched && start == 0 && stride == 1 && end >= far) return x;
  if (stride == 0) fail("its steps must not be 0");
  const int64_t size = x.shape().fixed(axis);
  const int64_t lowest = stride > 0 ? 0 : -1;
  const auto position = [&](int64_t given) {
    return std::clamp(given < 0 ? given + size : given, lowest, size + lowest);
  };
  stride = std::clamp(stride, -size - 1, size + 1);
  start = std::max<int64_t>(position(start), std::min<int64_t>(0, size + lowest));
  const int64_t distance = stride > 0 ? position(end) - start : start - position(end);
  return strided_part(node, x, axis, start, ceil_div(std::max<int64_t>(distance, 0), std::abs(stride)), stride);
}

Results import_slice(const ImportNode& node) {
  const Dims starts = node.list("starts", 1);
  const Dims ends = node.list("ends", 2);
  const Dims axes = distinct_axes(node.input(0).shape(), node.list("axes", 3, sequence(std::ssize(starts))));
  const Dims strides = node.list("steps", 4, Dims(starts.size(), 1));
  if (ends.size() != starts.size() || axes.size() != starts.size() || strides.size() != starts.size()) {
    fail("its starts, ends, axes and steps differ in length");
  }
  Value x = node.input(0);
  for (size_t i = 0; i < axes.size() && x; ++i) {
    x = slice_axis(node, x, static_cast<int>(axes[i]), starts[i], ends[i], strides[i]);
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
  Values parts;
  int64_t start = 0;
  for (const int64_t count : sizes) {
    if (count < 0 || count > size - start) break;
    parts.push_back(strided_part(node, x, axis, start, count));
    start += count;
  }
  if (start != size || parts.size() != sizes.size() || std::ssize(parts) != node.output_count) {
    fail("an axis of size ", size, " cannot be split into ", node.output_count, " parts as ", to_string(sizes));
  }
  return Results(parts);
}

Results import_concat(const ImportNode& node) {
  Values parts = node.inputs;
  std::erase(parts, Value());
  return parts.empty() ? Value() : joined(parts, node.attributes.get<int64_t>("axis"));
}

Results import_gather(const ImportNode& node) {
  const Value x = node.input(0);
  const Value indices = node.input(1);
  const int axis = x.shape().axis(node.integer("axis", 0));
  if (node.folder.listed_sizes(x) && is_integer(indices) && constant_number(indices)) {
    const int64_t position = Shape(Dims(x.shape().fixed(0))).axis(integers_in(node.folder.tensor(indices))[0]);
    return reshaped(strided_part(node, x, 0, position, 1), indices.shape());
  }
  const Stored stored(x);
  if (stored.value == x || indices.rank() > 1) return gather(x, indices, axis);
  const Value picked = stored.logical(gather(stored.value, with_rank(indices, 1), stored.axis(axis)));
  return indices.rank() == 1 ? picked : without_axes(picked, {axis});
}

Results import_trilu(const ImportNode& node) {
  const Value x = node.input(0);
  const Value rows = node.positions(x.shape().fixed(-2));
  const Value diagonals = node.positions(x.shape().fixed(-1)) - column(rows, 1);
  const double edge = node.has(1) ? node.known_number(1) : 0;
  const Value kept = node.integer("upper", 1) != 0 ? diagonals >= edge : diagonals <= edge;
  if (is_integer(x)) return combine(Operation::multiply, x, to_integer(kept));
  return elementwise({kept, x}, [](const Values& v) { return where(v[0], v[1], 0); });
}

/// Moves the elements along an axis, towards its end if `distance` is positive, and fills the gap with zeros.
Value shifted(const Value& x, int axis, int64_t distance) {
  if (std::abs(distance) >= x.shape().fixed(axis)) return expanded(number_like(x, 0), x.shape());
  Dims before(x.rank());
  Dims after(x.rank());
  before[axis] = distance;
  after[axis] = -distance;
  return pad_or_crop(x, before, after);
}

Results import_cumsum(const ImportNode& node) {
  Value x = node.input(0);
  const Dims axes = distinct_axes(x.shape(), node.list("axis", 1));
  if (axes.size() != 1) fail("it needs one axis");
  const auto axis = static_cast<int>(axes[0]);
  const int64_t direction = node.attributes.flag("reverse") ? -1 : 1;
  if (node.attributes.flag("exclusive")) x = shifted(x, axis, direction);
  if (const Stored stored(x); !is_integer(x))
    return stored.logical(cumsum(stored.value, stored.axis(axis), direction < 0));
  // plait's cumsum takes only reals. Each round doubles the number of terms that an element holds.
  for (int64_t terms = 1; terms < x.shape().fixed(axis); terms *= 2) {
    x = combine(Operation::add, x, shifted(x, axis, direction * terms));
  }
  return wrapped(x, node.type());
}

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
  const int64_t offset = (position % period + period) % period;
  return offset < size ? offset : period - offset;
}

double fill_of(const ImportNode& node) {
  const double fill = node.has(2) ? node.known_number(2) : node.number("value", 0);
  // plait's pad holds its fill as a float64, which would round a larger integer.
  if (node.input(0).type().kind == Kind::integer && std::abs(fill) >= 0x1p53)
    fail("it can pad integers only with values below 2⁵³");
  return fill;
}

Results import_pad(const ImportNode& node) {
  Value x = node.input(0);
  const Dims pads = node.list("pads", 1);
  const Dims axes = distinct_axes(x.shape(), node.list("axes", 3, sequence(x.rank())));
  if (pads.size() != 2 * axes.size()) fail("it needs two widths for each axis, not ", to_string(pads));
  Dims before(x.rank());
  Dims after(x.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = checked_extent(pads[i], -kToEnd, "a width");
    after[axes[i]] = checked_extent(pads[axes.size() + i], -kToEnd, "a width");
  }
  const std::string mode = node.word("mode", "constant");
  if (mode == "constant") return pad_or_crop(x, before, after, fill_of(node));
  for (int axis = 0; x && axis < x.rank(); ++axis) {
    if (before[axis] == 0 && after[axis] == 0) continue;
    // Negative widths crop the axis first, so that only what remains is repeated.
    const int64_t first = std::max<int64_t>(-before[axis], 0);
    const int64_t size = x.shape().fixed(axis);
    const int64_t remaining = size - first + std::min<int64_t>(after[axis], 0);
    if (remaining < 1) fail("the widths ", to_string(pads), " crop all of axis ", axis, " of ", x.shape());
    x = node.pick(x, axis, before[axis] + size + after[axis],
                  [&](int64_t i) { return first + padding_source(mode, i - before[axis] - first, remaining); });
  }
  return x;
}

}  // namespace

ImportRules indexing_rules() {
  return {
      {"Concat", {{"axis"}, import_concat}},
      {"CumSum", {{"exclusive", "reverse"}, import_cumsum}},
      {"Gather", {{"axis"}, import_gather}},
      {"Pad", {{"mode=constant|reflect|edge|wrap", "pads", "value"}, import_pad, 1}},
      {"Slice", {{"starts", "ends", "axes"}, import_slice}},
      {"Split", {{"axis", "split", "num_outputs"}, import_split}},
      {"Tile", {{}, import_tile}},
      {"Trilu", {{"upper"}, import_trilu}},
  };
}

}  // namespace plait::onnx_files
