#include "plait/ops/conv/conv.h"

#include <limits>

#include "plait/ops/conv/conv_kernels.h"
#include "plait/ops/conv/conv_op.h"
#include "plait/ops/elementwise/arithmetic.h"
#include "plait/ops/layout/layout.h"
#include "plait/ops/matmul/bias.h"

namespace plait {
namespace {

// A convolution relates images, filters and maps, and is linear in each. So three ops, each of which computes one from
// the other two, are one another's gradients.

Dims filter_dims(const Value& filters) {
  if (filters.rank() != 4 || filters.shape().batched()) {
    fail("the filters ", filters, " do not have the axes [height, width, inputs, outputs]");
  }
  return filters.shape().at(1);
}

Value maps_of(const Value& images, const Value& filters, const ConvSizes& sizes);
Value images_of(const Value& maps, const Value& filters, const ConvSizes& sizes);
Value filters_of(const Value& images, const Value& maps, const ConvSizes& sizes);

}  // namespace

ConvSizes conv_sizes(ConvResult result, const std::vector<Value>& inputs, const Attributes& attributes) {
  const Value& first = inputs[0];
  const Value& second = inputs[1];
  const Extent first_size = image_size(first);
  ConvSizes sizes{.count = first.shape()[0],
                  .image = result == ConvResult::images ? extent_attribute(attributes, "size") : first_size,
                  .stride = extent_attribute(attributes, "stride"),
                  .dilation = extent_attribute(attributes, "dilation"),
                  .inputs = first.shape().fixed(3),
                  .groups = attributes.get<int64_t>("groups")};
  if (sizes.groups < 1) fail("there must be at least 1 group, not ", sizes.groups);

  if (result == ConvResult::filters) {
    image_size(second);
    sizes.filter = extent_attribute(attributes, "size");
    sizes.outputs = second.shape().fixed(3);
  } else {
    const Dims dims = filter_dims(second);
    const bool transposed = result == ConvResult::images;
    const int64_t read = element_count({dims[transposed ? 3 : 2], sizes.groups});
    sizes.filter = transposed ? Extent(dims[1], dims[2]) : Extent(dims[0], dims[1]);
    sizes.outputs = dims[transposed ? 0 : 3];
    if (!transposed && read != sizes.inputs)
      fail(first, " has ", sizes.inputs, " channels but ", second, " reads ", read);
    sizes.inputs = read;
  }
  if (sizes.inputs % sizes.groups != 0 || sizes.outputs % sizes.groups != 0) {
    fail(sizes.inputs, " inputs and ", sizes.outputs, " outputs cannot be cut into ", sizes.groups, " groups");
  }

  if (attributes.contains("padding")) {
    const auto& widths = attributes.get<Dims>("padding");
    if (widths.size() != 4) fail("the padding must be four numbers, not ", to_string(widths));
    sizes.before = {widths[0], widths[1]};
    sizes.after = {widths[2], widths[3]};
    window_count(std::numeric_limits<int32_t>::max(), sizes.filter, 1, sizes.dilation);  // The span cannot overflow.
    if (!sizes.has_narrow_padding()) fail("the padding ", to_string(widths), " is negative or spans a whole filter");
  }
  const Extent padded = sizes.padded_image();
  sizes.map = window_count(padded, sizes.filter, sizes.stride, sizes.dilation);
  const Shape map_shape{sizes.count, sizes.map.height, sizes.map.width, sizes.outputs};
  const Value& maps = result == ConvResult::images ? first : second;
  if (result != ConvResult::maps && maps.shape() != map_shape)
    fail("the maps must have the shape ", map_shape, ", unlike ", maps);
  // The kernels address an image with 32 bits, and keep a table of its positions.
  constexpr int64_t kMaxPixels = 1 << 26;
  const int64_t largest = element_count({padded.height, padded.width, std::max(sizes.inputs, sizes.outputs)});
  if (padded.area() > kMaxPixels || largest > std::numeric_limits<int32_t>::max()) {
    fail("an image may have 2^26 pixels, and it or its maps 2^31 numbers; this has ", padded.area(), " and ", largest);
  }
  return sizes;
}

namespace {

class Conv : public Op {
 public:
  Conv(std::string name, ConvResult result) : Op(std::move(name)), result_(result) {}

  Type infer(const Application& application) const override {
    application.expect_real_inputs(result_ == ConvResult::maps && application.inputs.size() == 3 ? 3 : 2);
    const ConvSizes sizes = conv_sizes(result_, application.inputs, application.attributes);
    check_bias(application, sizes.outputs);
    if (result_ == ConvResult::maps) return {{sizes.count, sizes.map.height, sizes.map.width, sizes.outputs}};
    if (result_ == ConvResult::images) return {{sizes.count, sizes.image.height, sizes.image.width, sizes.inputs}};
    return {{sizes.filter.height, sizes.filter.width, sizes.group_inputs(), sizes.outputs}};
  }

  Value gradient(const Value& node, const Value& g, size_t index) const override {
    if (index == 2) return g;
    const ConvSizes sizes = conv_sizes(node);
    const Value first = node.input(0);
    const Value second = node.input(1);
    if (result_ == ConvResult::maps) return index == 0 ? images_of(g, second, sizes) : filters_of(first, g, sizes);
    if (result_ == ConvResult::filters) return index == 0 ? images_of(second, g, sizes) : maps_of(first, g, sizes);
    return index == 0 ? maps_of(g, transpose(second, {1, 2, 3, 0}), sizes)
                      : transpose(filters_of(g, first, sizes), {3, 0, 1, 2});
  }

  BatchRule batch_rule(const Value& /*node*/) const override {
    return result_ == ConvResult::filters ? BatchRule::summed : BatchRule::row_wise;
  }

  Kernel kernel(const KernelSpec& spec) const override { return conv_kernel(spec); }

  TileRows wanted_tile_rows(const Value& node) const override { return conv_tile_rows(node); }

  std::vector<KernelCandidate> candidates(const KernelSpec& spec, const Target& target) const override {
    return conv_candidates(spec, target);
  }

  double flops(const Value& node, int64_t batch_size) const override { return conv_sizes(node).flops(batch_size); }

  ConvResult result() const { return result_; }

 private:
  ConvResult result_;
};

const Conv kConv2d("conv2d", ConvResult::maps);
const Conv kConv2dTranspose("conv2d_transpose", ConvResult::images);
const Conv kConv2dFilters("conv2d_filters", ConvResult::filters);

const RewriteRule kConvWithBias("conv-with-bias", [](const Value& node, Rewriter& rewriter) {
  return absorb_bias(kConv2d, node, rewriter);
});

Attributes conv_attributes(const ConvSizes& sizes, std::optional<Extent> size = {}) {
  Attributes attributes{{"stride", sizes.stride.dims()}, {"dilation", sizes.dilation.dims()}, {"groups", sizes.groups}};
  if (size) attributes["size"] = size->dims();
  return with_padding(std::move(attributes), sizes);
}

Value maps_of(const Value& images, const Value& filters, const ConvSizes& sizes) {
  return apply(kConv2d, images, {filters}, conv_attributes(sizes));
}

Value images_of(const Value& maps, const Value& filters, const ConvSizes& sizes) {
  return apply(kConv2dTranspose, maps, {transpose(filters, {3, 0, 1, 2})}, conv_attributes(sizes, sizes.image));
}

Value filters_of(const Value& images, const Value& maps, const ConvSizes& sizes) {
  return apply(kConv2dFilters, images, {maps}, conv_attributes(sizes, sizes.filter));
}

/// Checks what the nodes cannot, and returns the filters with those that are not connected set to zero.
Value connected_filters(const Composite& call, const Value& filters, const ConvOptions& options) {
  if (options.padding.height < 0 || options.padding.width < 0) call.fail("the padding cannot be negative");
  if (!filters || filters.rank() != 4)
    call.fail("the filters ", filters, " do not have the axes [height, width, inputs, outputs]");
  const Tensor& table = options.connections;
  if (!table.defined()) return filters;
  const Shape wanted(filters.shape().begin() + 2, filters.shape().end());
  if (Shape(table.dims()) != wanted) {
    call.fail("the filters ", filters, " need a connection table of sizes ", wanted, ", not ", to_string(table.dims()));
  }
  const Tensor mask(table.dims());
  for (int64_t i = 0; i < table.size(); ++i) mask.set(i, table.at(i) != 0 ? 1 : 0);
  return filters * filters.graph().constant(mask);
}

}  // namespace

const Op& conv_op(ConvResult result) {
  return result == ConvResult::maps ? kConv2d : result == ConvResult::images ? kConv2dTranspose : kConv2dFilters;
}

ConvResult conv_result(const Value& node) { return dynamic_cast<const Conv&>(node.op()).result(); }

ConvSizes conv_sizes(const Value& node) { return conv_sizes(conv_result(node), node.inputs(), node.attributes()); }

Attributes with_padding(Attributes attributes, const ConvSizes& sizes) {
  if (sizes.is_padded())
    attributes["padding"] = Dims{sizes.before.height, sizes.before.width, sizes.after.height, sizes.after.width};
  return attributes;
}

Value conv2d(const Arg& images, const Value& filters, const ConvOptions& options) {
  const Composite call("conv2d", images);
  const Value connected = connected_filters(call, filters, options);
  const Dims border{0, options.padding.height, options.padding.width, 0};
  const Value padded = options.padding == Extent(0) || images.rank() != 4 ? Value(images) : pad(images, border, border);
  return maps_of(padded, connected, {.stride = options.stride, .dilation = options.dilation, .groups = options.groups});
}

Value conv2d_transpose(const Arg& maps, const Value& filters, Extent size, const ConvOptions& options) {
  const Composite call("conv2d_transpose", maps);
  const Extent border = options.padding;
  const ConvSizes sizes{.image = {size.height + 2 * border.height, size.width + 2 * border.width},
                        .stride = options.stride,
                        .dilation = options.dilation,
                        .groups = options.groups};
  const Value padded = images_of(maps, connected_filters(call, filters, options), sizes);
  if (border == Extent(0)) return padded;
  return slice(slice(padded, 1, border.height, border.height + size.height), 2, border.width,
               border.width + size.width);
}

}  // namespace plait
