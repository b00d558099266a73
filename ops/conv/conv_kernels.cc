#include "plait/ops/conv/conv_kernels.h"

#include <algorithm>
#include <cstring>

#include "plait/graph/base/machine.h"

namespace plait {

PatchProducts::PatchProducts(const ConvSizes& sizes, DType dtype)
    : sizes_(sizes), dtype_(dtype), size_(size_of(dtype)) {
  constexpr int64_t kPositionsAtOnce = 512;
  constexpr int64_t kElementsAtOnce = 1 << 20;
  images_at_once_ =
      std::max<int64_t>(1, std::min(kPositionsAtOnce / sizes.map.area(),
                                    kElementsAtOnce / std::max(sizes.image_elements(), sizes.map_elements())));
  const auto pixel = [&](int64_t y, int64_t x) { return (y * sizes.image.width + x) * sizes.inputs; };
  for (int64_t image = 0; image < images_at_once_; ++image) {
    for (int64_t i = 0; i < sizes.map.area(); ++i) {
      const int64_t corner = pixel(i / sizes.map.width * sizes.stride.height, i % sizes.map.width * sizes.stride.width);
      corners_.push_back(static_cast<int32_t>(image * sizes.image_elements() + corner));
    }
    for (int64_t i = 0; i < sizes.map.area(); ++i) {
      const int64_t position = image * sizes.map.area() + i % sizes.map.height * sizes.map.width + i / sizes.map.height;
      corners_by_column_.push_back(corners_[position]);
      maps_by_column_.push_back(static_cast<int32_t>(position * sizes.outputs));
    }
  }
  for (int64_t tap = 0; tap < sizes.taps(); ++tap) {
    const int64_t cell = tap / sizes.group_inputs();
    const int64_t offset =
        pixel(cell / sizes.filter.width * sizes.dilation.height, cell % sizes.filter.width * sizes.dilation.width);
    taps_.push_back(static_cast<int32_t>(offset + tap % sizes.group_inputs()));
  }
}

namespace {

/// How many cells of a filter's row lie side by side in the image.
int64_t adjacent_cells(const ConvSizes& sizes) {
  return sizes.groups == 1 && sizes.dilation.width == 1 ? sizes.filter.width : 1;
}

}  // namespace

void PatchProducts::maps(const void* images, const void* filters, const void* bias, int64_t first, int64_t count,
                         void* maps) const {
  for (int64_t done = 0, rows = 0; done < count; done += rows) {
    const int64_t image = (first + done) / sizes_.map.area();
    const int64_t position = (first + done) % sizes_.map.area();
    rows = std::min(count - done, std::ssize(corners_) - position);
    // A few positions below one another see less of a drawing than a whole row of them, so more zeros can be skipped.
    const bool by_column = sizes_.inputs == 1 && position == 0 && rows % sizes_.map.area() == 0;
    for (int64_t group = 0; group < sizes_.groups; ++group) {
      const int64_t first_output = group * sizes_.group_outputs();
      gemm({.dtype = dtype_,
            .m = rows,
            .n = sizes_.group_outputs(),
            .k = sizes_.taps(),
            .a = at(images, image * sizes_.image_elements() + group * sizes_.group_inputs()),
            .a_rows = {.table = by_column ? corners_by_column_.data() : &corners_[position]},
            .a_columns = {.table = taps_.data()},
            .a_column_run = adjacent_cells(sizes_) * sizes_.group_inputs(),
            .b = at(filters, first_output),
            .b_stride = sizes_.outputs,
            .c = at(maps, done * sizes_.outputs + first_output),
            .c_rows = by_column ? Offsets{.table = maps_by_column_.data()} : Offsets{sizes_.outputs},
            .bias = bias != nullptr ? at(bias, first_output) : nullptr});
    }
  }
}

void PatchProducts::images(const Call& call) const {
  const int64_t run = adjacent_cells(sizes_) * sizes_.group_inputs();
  const auto [begin, end] = call.share(sizes_.count.at(call.rows));
  for (int64_t image = begin; image < end; image += images_at_once_) {
    const int64_t count = std::min(images_at_once_, end - image);
    std::byte* images = at(call.output, image * sizes_.image_elements());
    std::memset(images, 0, count * sizes_.image_elements() * size_);
    for (int64_t group = 0; group < sizes_.groups; ++group) {
      const int64_t first_output = group * sizes_.group_outputs();
      for (int64_t tap = 0; tap < sizes_.taps(); tap += run) {
        gemm({.dtype = dtype_,
              .m = count * sizes_.map.area(),
              .n = run,
              .k = sizes_.group_outputs(),
              .a = at(call.inputs[0], image * sizes_.map_elements() + first_output),
              .a_rows = {.table = maps_by_column_.data()},
              .a_columns = {1},
              .b = at(call.inputs[1], first_output * sizes_.taps() + tap),
              .b_stride = sizes_.taps(),
              .c = at(images, group * sizes_.group_inputs() + taps_[tap]),
              .c_rows = {.table = corners_by_column_.data()},
              .accumulate = true});
      }
    }
  }
}

void PatchProducts::filters(const Call& call) const {
  const int64_t images = sizes_.count.at(call.rows);
  const auto [first_tap, end_tap] = call.share(sizes_.taps());
  for (int64_t image = 0; image < images; image += images_at_once_) {
    for (int64_t group = 0; group < sizes_.groups; ++group) {
      const int64_t first_output = group * sizes_.group_outputs();
      gemm({.dtype = dtype_,
            .m = end_tap - first_tap,
            .n = sizes_.group_outputs(),
            .k = std::min(images_at_once_, images - image) * sizes_.map.area(),
            .a = at(call.inputs[0], image * sizes_.image_elements() + group * sizes_.group_inputs()),
            .a_rows = {.table = taps_.data() + first_tap},
            .a_columns = {.table = corners_.data()},
            .a_row_run = call.parts == 1 && sizes_.inputs == 1 ? adjacent_cells(sizes_) : 1,
            .a_column_run = sizes_.inputs * sizes_.stride.width == 1 ? sizes_.map.width : 1,
            .b = at(call.inputs[1], image * sizes_.map_elements() + first_output),
            .b_stride = sizes_.outputs,
            .c = at(call.output, first_tap * sizes_.outputs + first_output),
            .c_rows = {sizes_.outputs},
            .accumulate = call.accumulate || image > 0});
    }
  }
}

}  // namespace plait
