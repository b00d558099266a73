#include "plait/ops/common/conv_sizes.h"

#include <algorithm>

#include "plait/graph/base/loop_nest.h"

namespace plait {
namespace {

std::vector<int32_t> offsets_visited(const LoopNest& loops) {
  std::vector<int32_t> offsets;
  loops.for_each([&](int64_t offset, int64_t /*unused*/) { offsets.push_back(static_cast<int32_t>(offset)); });
  return offsets;
}

}  // namespace

bool ConvSizes::has_narrow_padding() const {
  return std::ranges::all_of(std::initializer_list<Extent>{before, after}, [&](Extent side) {
    return side.height >= 0 && side.height <= (filter.height - 1) * dilation.height && side.width >= 0 &&
           side.width <= (filter.width - 1) * dilation.width;
  });
}

ConvSizes ConvSizes::on_padded_images() const {
  ConvSizes sizes = *this;
  sizes.image = padded_image();
  sizes.before = sizes.after = 0;
  return sizes;
}

std::vector<int32_t> patch_corners(const ConvSizes& sizes) {
  return offsets_visited({{sizes.map.height, sizes.stride.height * sizes.image.width * sizes.inputs},
                          {sizes.map.width, sizes.stride.width * sizes.inputs}});
}

std::vector<int32_t> patch_taps(const ConvSizes& sizes) {
  return offsets_visited({{sizes.filter.height, sizes.dilation.height * sizes.image.width * sizes.inputs},
                          {sizes.filter.width, sizes.dilation.width * sizes.inputs},
                          {sizes.group_inputs(), 1}});
}

}  // namespace plait
