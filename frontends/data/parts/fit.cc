// Bringing examples to the sizes that the options or a model ask for.

#include <algorithm>
#include <cmath>

#include "plait/frontends/data/io/text.h"
#include "plait/frontends/data/parts/part.h"

namespace plait::reading {
namespace {

Dims example_sizes(const Tensor& x) { return {x.dims().begin() + 1, x.dims().end()}; }

/// A model that plait trained on images has its channels last, whatever its sizes look like.
bool wants_channels_first(const Schema& schema) {
  const Dims& sizes = schema.example;
  return schema.form != Form::images && sizes.size() == 3 && is_channel_count(sizes[0]) && !is_channel_count(sizes[2]);
}

void resize_images(Part& part, int64_t height, int64_t width) {
  if (part.form != Form::images || part.x.rank() != 4)
    fail(Setting{"image_height"}, " is for images, and these examples are not");
  const ImageSize from{part.x.dim(1), part.x.dim(2), part.x.dim(3)};
  const ImageSize to{height, width, from.channels};
  if (from == to) return;
  if (part.x.dtype() != DType::uint8) part.x = part.x.to(DType::float32);
  const Tensor resized = Tensor::uninitialized({part.x.rows(), to.height, to.width, to.channels}, part.x.dtype());
  for (int64_t row = 0; row < resized.rows(); ++row) {
    resample(part.x.slice(row, row + 1).reshaped(from.dims()), resized.slice(row, row + 1).reshaped(to.dims()));
  }
  part.x = part.x.is_pixels() ? resized.as_pixels() : resized;
  part.notes.push_back(text("The images were resized from ", from, " to ", to, "."));
}

}  // namespace

bool has_channels_first(const Dims& example) {
  if (example.size() != 3 || !is_channel_count(example[0]) || is_channel_count(example[2])) return false;
  // A last axis of 2 or 4 could hold an alpha channel, unless it makes the image square.
  return example[2] > 4 || example[1] == example[2];
}

std::optional<ImageSize> image_size_for(const Schema& schema) {
  const Dims& sizes = schema.example;
  if (schema.form == Form::table || sizes.empty() || element_count(sizes) == 0) return std::nullopt;
  if (wants_channels_first(schema)) return ImageSize{sizes[1], sizes[2], sizes[0]};
  if (sizes.size() == 3) return ImageSize{sizes[0], sizes[1], sizes[2]};
  if (sizes.size() == 2) return ImageSize{sizes[0], sizes[1], 1};
  const std::optional<int64_t> side = sizes.size() == 1 ? square_side(sizes[0]) : std::nullopt;
  return side ? std::optional(ImageSize{*side, *side, 1}) : std::nullopt;
}

void fit_examples(Part& part, const Request& request) {
  const DataOptions& options = request.options;
  const Schema& schema = request.schema;
  if (options.image_height > 0) resize_images(part, options.image_height, options.image_width);
  if (!request.has_schema()) return;

  const Dims& sizes = schema.example;
  const bool either_layout = sizes.size() == 3 && is_channel_count(sizes[0]) && is_channel_count(sizes[2]);
  if (part.decoded && schema.from_graph && either_layout && long_axes(sizes).size() > 1) {
    fail("the model takes ", to_string(sizes),
         ", whose channels could be first or last; give it an array that is laid out as it expects");
  }
  const Dims found = example_sizes(part.x);
  if (part.form == Form::images && part.x.rank() == 4 && wants_channels_first(schema)) {
    const Tensor channels_first = permute_axes(part.x, {0, 3, 1, 2});
    part.x = part.x.is_pixels() ? channels_first.as_pixels() : channels_first;
  }
  const Dims has = long_axes(example_sizes(part.x));
  const Dims wants = long_axes(schema.example);
  const bool flat_fit = (has.size() == 1 || wants.size() == 1) && element_count(has) == element_count(wants);
  if (has != wants && !flat_fit) {
    const bool resizable = part.form == Form::images && image_size_for(schema);
    fail("its examples have the sizes ", to_string(found), ", but those of the model and its training data have ",
         to_string(schema.example), resizable ? text("; ", Setting{"image_height"}, " resizes images") : "");
  }
  Dims dims = schema.example;
  dims.insert(dims.begin(), part.x.rows());
  part.x = part.x.reshaped(dims);
  const bool still_images = part.form == Form::images && part.x.rank() == 4 && !wants_channels_first(schema);
  part.form = still_images && schema.form == Form::array && part.scale.pixel_range ? Form::images : schema.form;
}

void bring_to_schema(Part& part, const Request& request) {
  scale_examples(part, request);
  fit_examples(part, request);
  apply_pixel_range(part, request);
}

}  // namespace plait::reading
