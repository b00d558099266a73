
#include "plait/ops/conv/conv_widening.h"

#include "plait/ops/layout/layout.h"

namespace plait {
namespace {

// Vectors run along a convolution's outputs, so 12 of them waste a quarter of 16 lanes. But some neighbouring positions
// together are one position of a wider convolution: it strides over them all, and its outputs are theirs side by side,
// each with the filters shifted to its own place and padded with zeros. The maps of both lie alike in memory.

int64_t widened_filter(const ConvSizes& sizes, int64_t positions) {
  return sizes.filter.width + (positions - 1) * sizes.stride.width;
}

double speed_of(const ConvSizes& sizes, int64_t positions, DType dtype) {
  constexpr double kOneVectorSpeed = 0.65;  // A register tile one vector wide waits for its loads.
  const int64_t columns = positions * sizes.outputs;
  const double nonzero =
      static_cast<double>(sizes.filter.width) / static_cast<double>(widened_filter(sizes, positions));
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

Value widened_maps(const Value& node, std::vector<Value> inputs, const ConvSizes& sizes, int64_t positions,
                   const Attributes& attributes) {
  std::vector<Value> shifted;
  for (int64_t i = 0; i < positions; ++i) {
    shifted.push_back(
        pad(inputs[1], {0, i * sizes.stride.width, 0, 0}, {0, (positions - 1 - i) * sizes.stride.width, 0, 0}));
  }
  inputs[1] = concat(shifted, 3);
  if (inputs.size() == 3) inputs[2] = concat(std::vector(positions, inputs[2]), 0);
  return reshape(inputs[0].graph().apply(node.op(), inputs, attributes), node.shape());
}

Value widened_filters(const Value& node, const std::vector<Value>& inputs, const ConvSizes& sizes, int64_t positions,
                      Attributes attributes) {
  attributes["size"] = Dims{sizes.filter.height, widened_filter(sizes, positions)};
  const Value maps =
      reshape(inputs[1], {sizes.count, sizes.map.height, sizes.map.width / positions, positions * sizes.outputs});
  const Value wide = apply(node.op(), inputs[0], {maps}, attributes);
  Value total;
  for (int64_t i = 0; i < positions; ++i) {
    const int64_t shift = i * sizes.stride.width;
    const Value share =
        slice(slice(wide, 1, shift, shift + sizes.filter.width), 3, i * sizes.outputs, (i + 1) * sizes.outputs);
    total = total ? total + share : share;
  }
  return total;
}

}  // namespace

double widened_speed(const ConvSizes& sizes, const Target& target) {
  return speed_of(sizes, positions_to_join(sizes, target), target.precision);
}

Value widened(const Value& node, Rewriter& rewriter) {
  const ConvSizes sizes = conv_sizes(node);
  const int64_t positions = positions_to_join(sizes, rewriter.target());
  if (positions == 1) return {};
  Attributes attributes = node.attributes();
  attributes["stride"] = Dims{sizes.stride.height, positions * sizes.stride.width};
  return node.is(conv_op(ConvResult::maps))
             ? widened_maps(node, rewriter.inputs(node), sizes, positions, attributes)
             : widened_filters(node, rewriter.inputs(node), sizes, positions, attributes);
}

}  // namespace plait
