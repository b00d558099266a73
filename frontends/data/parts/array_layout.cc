// Which axis of an array counts the examples, and whether they are images.

#include <algorithm>
#include <numeric>

#include "plait/frontends/data/io/text.h"
#include "plait/frontends/data/numbers/precision.h"
#include "plait/frontends/data/parts/part.h"

namespace plait::reading {
namespace {

/// The axis that counts the examples. With `none`, the whole array is one example.
enum class ExampleAxis { first, last, none };

struct AxisChoice {
  ExampleAxis axis;
  bool guessed = false;
};

/// Whether there is a label for each of so many examples. Labels are a vector, or a matrix with the examples along
/// either side.
bool labels_count(const Labels& labels, int64_t examples) {
  const bool matrix = labels.numbers.defined() && labels.numbers.dim(1) > 1;
  return labels.rows() == examples || (matrix && labels.numbers.dim(1) == examples);
}

/// What the sizes alone suggest for a MATLAB array, which may have its examples along either end.
AxisChoice matlab_axis(const Dims& dims) {
  if (dims.size() == 2) {
    if (dims[0] == dims[1]) {
      fail("the examples may be the rows or the columns of ", to_string(dims), "; give ",
           Setting{"examples_in", "rows"}, " or ", Setting{"examples_in", "columns"});
    }
    return {dims[0] > dims[1] ? ExampleAxis::first : ExampleAxis::last, true};
  }
  const bool squares_first = dims[0] == dims[1] && (dims.size() == 3 || is_channel_count(dims[2]));
  const bool squares_last = dims[1] == dims[2] && (dims.size() == 3 || is_channel_count(dims[3]));
  if (squares_first != squares_last) return {squares_first ? ExampleAxis::last : ExampleAxis::first};
  const bool colours_last = dims.size() == 4 && is_channel_count(dims[3]) && !is_channel_count(dims[2]);
  return {colours_last ? ExampleAxis::first : ExampleAxis::last, true};
}

AxisChoice find_example_axis(const StoredArray& array, const Request& request) {
  const Dims& dims = array.dims;
  if (request.options.examples_in != ExamplesIn::automatic) {
    return {request.options.examples_in == ExamplesIn::rows ? ExampleAxis::first : ExampleAxis::last};
  }
  bool first_fits = true;
  // Outside MATLAB, images are stacked along the last axis only if the first two look like their sides.
  bool last_fits =
      dims.size() == 2 || (dims.size() > 2 && (array.convention == Convention::matlab || dims[0] == dims[1]));
  // Images that are yet to be resized have nothing to do with the sizes that the model takes.
  if (request.has_schema() && request.options.image_height == 0) {
    const int64_t size = element_count(dims);
    const int64_t example_size = element_count(request.schema.example);
    const bool like_an_example = long_axes(dims).size() == 1 || long_axes(dims) == long_axes(request.schema.example);
    if (size == example_size && like_an_example && dims[0] > 1) return {ExampleAxis::none};
    const bool rows_match = size / dims.front() == example_size;
    const bool columns_match = last_fits && size / dims.back() == example_size;
    if (rows_match != columns_match) return {rows_match ? ExampleAxis::first : ExampleAxis::last};
  }
  if (request.labels) {
    first_fits = labels_count(*request.labels, dims.front());
    last_fits = last_fits && labels_count(*request.labels, dims.back());
    if (!first_fits && !last_fits) {
      fail("no axis of ", to_string(dims), " matches the ", counted(request.labels->rows(), "label"), " of ",
           request.labels->place);
    }
  }
  if (first_fits != last_fits) return {first_fits ? ExampleAxis::first : ExampleAxis::last};
  if (array.convention == Convention::matlab) return matlab_axis(dims);
  return {ExampleAxis::first, dims.size() == 2 && (request.labels || dims[0] == dims[1])};
}

/// The array with the examples along its first axis.
Tensor examples_first(const StoredArray& array, ExampleAxis axis, const Request& request) {
  std::vector<int> order(array.dims.size());
  std::iota(order.begin(), order.end(), 0);
  if (axis == ExampleAxis::last) std::ranges::rotate(order, order.end() - 1);
  const Tensor x = array.arranged(array.read_stored(request.options.map_files), order);
  Dims dims = x.dims();
  if (axis == ExampleAxis::none) dims.insert(dims.begin(), 1);
  if (dims.size() == 1) dims.push_back(1);
  return x.reshaped(dims);
}

Tensor first_camera(const Tensor& pairs) {
  std::vector<int64_t> images(pairs.rows());
  for (int64_t pair = 0; pair < pairs.rows(); ++pair) images[pair] = 2 * pair;
  return pairs.reshaped({-1, pairs.dim(2), pairs.dim(3)}).take(images);
}

/// Whether the numbers are bytes, or lie between 0 and 1.
bool are_usual_pixels(const Tensor& x) {
  if (holds_only_bytes(x)) return true;
  const auto [least, greatest] = range_of(x);
  return least >= 0 && greatest <= 1;
}

bool are_flat_images(const Tensor& x, const Request& request) {
  if (!square_side(x.dim(1))) return false;
  if (request.options.image_height > 0 || request.options.pixel_max > 0) return true;
  return x.dim(1) >= kMinFlatPixels && are_usual_pixels(x);
}

/// Whether the last axis lists quantities of very different sizes, as in a sequence of measurements. The columns of an
/// image share one scale.
bool are_measurements(const Tensor& x) {
  constexpr double kMaxRatio = 1000;
  if (are_usual_pixels(x)) return false;
  std::vector<double> magnitudes;
  for (const NumberRange& range : column_ranges({x.reshaped({-1, x.dim(-1)})})) {
    if (range.magnitude() > 0) magnitudes.push_back(range.magnitude());
  }
  return std::ranges::max(magnitudes) > kMaxRatio * std::ranges::min(magnitudes);
}

/// Gives images the sizes [n, height, width, channels], and leaves anything else alone.
void recognize_images(Part& part, const Request& request) {
  const Schema& schema = request.schema;
  Tensor& x = part.x;
  const Dims example(x.dims().begin() + 1, x.dims().end());
  if (example == schema.example && schema.form != Form::images) return;
  if (x.rank() == 2 && are_flat_images(x, request)) {
    const int64_t side = square_side(x.dim(1)).value();
    x = x.reshaped({x.rows(), side, side, 1});
    part.notes.push_back(text("Each example is taken as an image of ", side, 'x', side, " pixels, row by row."));
  } else if (x.rank() == 3) {
    const bool measurements = !request.has_schema() && request.options.pixel_max == 0 && are_measurements(x);
    // The axis of channels lets a convolution run over measurements too.
    x = x.reshaped({x.rows(), x.dim(1), x.dim(2), 1});
    if (measurements) return;
  } else if (has_channels_first(example) && example != schema.example) {
    x = permute_axes(x, {0, 2, 3, 1});
    part.notes.emplace_back("The images have their channels first.");
  }
  if (x.rank() == 4) part.form = Form::images;
}

Part stream_examples(const StoredArray& array, const Tensor& all, const Request& request) {
  const int64_t at_once = rows_in_batch(all.row_size() * std::max<int64_t>(size_of(all.dtype()), sizeof(float)));
  for (int64_t first = 0; first < all.rows(); first += at_once) {
    Part part{.x = all.slice(first, std::min(first + at_once, all.rows()))};
    naming_file(array.place(), [&] { check_finite(part.x, "example", [&](int64_t row) { return first + row; }); });
    recognize_images(part, request);
    request.stream->emit(std::move(part));
  }
  return {};
}

}  // namespace

Part read_examples(const StoredArray& array, const Request& request) {
  if (array.dims.empty() || element_count(array.dims) == 0) {
    fail(array.place(), ": an array of sizes ", to_string(array.dims), " holds no examples");
  }
  const AxisChoice choice = naming_file(array.place(), [&] { return find_example_axis(array, request); });
  Part part{.x = examples_first(array, choice.axis, request)};
  const Tensor all = part.x;
  const bool as_stored = choice.axis == ExampleAxis::first && array.convention != Convention::stereo_pairs;
  const bool large = request.options.map_files && array.mapped_with_moves && as_stored &&
                     all.byte_size() > request.options.large_file_bytes;
  if (large && request.stream != nullptr) return stream_examples(array, all, request);
  if (large) {
    part.large = {all, {}, std::make_shared<MappedRows>(MappedRows{array.mapped_with_moves, all.dtype()})};
    part.x = part.large.overview().x;
  }
  naming_file(array.place(),
              [&] { check_finite(part.x, "example", [&](int64_t row) { return row * all.rows() / part.x.rows(); }); });
  if (choice.guessed || choice.axis == ExampleAxis::last) {
    const bool first = choice.axis == ExampleAxis::first;
    part.notes.push_back(text(
        "The examples are taken to lie along the ", first ? "first" : "last", " axis of ", to_string(array.dims),
        choice.guessed ? text("; ", Setting{"examples_in", first ? "columns" : "rows"}, " takes the other.") : "."));
  }
  if (array.convention == Convention::stereo_pairs && choice.axis == ExampleAxis::first) {
    part.x = first_camera(part.x);
    part.notes.emplace_back("Of each stereo pair, the first image is used.");
  }
  recognize_images(part, request);
  return part;
}

}  // namespace plait::reading
