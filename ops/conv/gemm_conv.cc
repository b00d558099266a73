#include "plait/ops/conv/gemm_conv.h"

#include <algorithm>
#include <cstring>

#include "plait/graph/base/loop_nest.h"
#include "plait/graph/base/tuning.h"
#include "plait/ops/kernels/gemm.h"

namespace plait {

ImplicitGemm::ImplicitGemm(const ConvSizes& sizes, DType dtype)
    : sizes_(sizes), dtype_(dtype), taps_(patch_taps(sizes)) {
  images_at_once_ = std::max<int64_t>(
      1, std::min(tuning::kMaxPositionsPerGemm / sizes.map.area(),
                  tuning::kMaxElementsPerGemm / std::max(sizes.image_elements(), sizes.map_elements())));
  const std::vector<int32_t> corners = patch_corners(sizes);
  for (int64_t image = 0; image < images_at_once_; ++image) {
    for (const int32_t corner : corners)
      corners_.push_back(static_cast<int32_t>(image * sizes.image_elements() + corner));
    for (int64_t i = 0; i < sizes.map.area(); ++i) {
      const int64_t position = image * sizes.map.area() + i % sizes.map.height * sizes.map.width + i / sizes.map.height;
      corners_by_column_.push_back(corners_[position]);
      maps_by_column_.push_back(static_cast<int32_t>(position * sizes.outputs));
    }
  }
}

namespace {

/// How many cells of a filter's row lie side by side in the image.
int64_t adjacent_cells(const ConvSizes& sizes) {
  return sizes.groups == 1 && sizes.dilation.width == 1 ? sizes.filter.width : 1;
}

}  // namespace

void ImplicitGemm::maps(const void* images, const void* filters, const void* bias, int64_t begin, int64_t end,
                        void* maps) const {
  for (int64_t first = begin, rows = 0; first < end; first += rows) {
    const int64_t image = first / sizes_.map.area();
    const int64_t position = first % sizes_.map.area();
    rows = std::min(end - first, std::ssize(corners_) - position);
    // A few positions below one another cover less of a sparse image than a row does, so more zeros are skipped.
    const bool by_column = sizes_.inputs == 1 && position == 0 && rows % sizes_.map.area() == 0;
    for (int64_t group = 0; group < sizes_.groups; ++group) {
      const int64_t first_output = group * sizes_.group_outputs();
      gemm({.dtype = dtype_,
            .m = rows,
            .n = sizes_.group_outputs(),
            .k = sizes_.taps(),
            .a = advance(images, dtype_, image * sizes_.image_elements() + group * sizes_.group_inputs()),
            .a_rows = {.table = by_column ? corners_by_column_.data() : &corners_[position]},
            .a_columns = {.table = taps_.data()},
            .a_column_run = adjacent_cells(sizes_) * sizes_.group_inputs(),
            .b = advance(filters, dtype_, first_output),
            .b_stride = sizes_.outputs,
            .c = advance(maps, dtype_, first * sizes_.outputs + first_output),
            .c_rows = by_column ? Offsets{.table = maps_by_column_.data()} : Offsets{sizes_.outputs},
            .bias = bias != nullptr ? advance(bias, dtype_, first_output) : nullptr});
    }
  }
}

void ImplicitGemm::images(const void* maps, const void* filters, int64_t begin, int64_t end, void* images) const {
  const int64_t run = adjacent_cells(sizes_) * sizes_.group_inputs();
  const bool patches_tile_image = sizes_.stride == sizes_.filter && sizes_.dilation == Extent(1) &&
                                  sizes_.map.area() * sizes_.filter.area() == sizes_.image.area();
  for (int64_t image = begin; image < end; image += images_at_once_) {
    const int64_t count = std::min(images_at_once_, end - image);
    void* const first = advance(images, dtype_, image * sizes_.image_elements());
    if (!patches_tile_image) std::memset(first, 0, count * sizes_.image_elements() * size_of(dtype_));
    for (int64_t group = 0; group < sizes_.groups; ++group) {
      const int64_t first_output = group * sizes_.group_outputs();
      for (int64_t tap = 0; tap < sizes_.taps(); tap += run) {
        gemm({.dtype = dtype_,
              .m = count * sizes_.map.area(),
              .n = run,
              .k = sizes_.group_outputs(),
              .a = advance(maps, dtype_, image * sizes_.map_elements() + first_output),
              .a_rows = {.table = maps_by_column_.data()},
              .a_columns = {1},
              .b = advance(filters, dtype_, first_output * sizes_.taps() + tap),
              .b_stride = sizes_.taps(),
              .c = advance(first, dtype_, group * sizes_.group_inputs() + taps_[tap]),
              .c_rows = {.table = corners_by_column_.data()},
              .accumulate = !patches_tile_image});
      }
    }
  }
}

void ImplicitGemm::filters(const void* images, const void* maps, int64_t count, int64_t begin, int64_t end,
                           bool accumulate, void* filters) const {
  const int64_t run = adjacent_cells(sizes_);
  const bool has_whole_runs = sizes_.inputs == 1 && begin % run == 0 && end % run == 0;
  for (int64_t image = 0; image < count; image += images_at_once_) {
    for (int64_t group = 0; group < sizes_.groups; ++group) {
      const int64_t first_output = group * sizes_.group_outputs();
      gemm({.dtype = dtype_,
            .m = end - begin,
            .n = sizes_.group_outputs(),
            .k = std::min(images_at_once_, count - image) * sizes_.map.area(),
            .a = advance(images, dtype_, image * sizes_.image_elements() + group * sizes_.group_inputs()),
            .a_rows = {.table = taps_.data() + begin},
            .a_columns = {.table = corners_.data()},
            .a_row_run = has_whole_runs ? run : 1,
            .a_column_run = sizes_.inputs * sizes_.stride.width == 1 ? sizes_.map.width : 1,
            .b = advance(maps, dtype_, image * sizes_.map_elements() + first_output),
            .b_stride = sizes_.outputs,
            .c = advance(filters, dtype_, begin * sizes_.outputs + first_output),
            .c_rows = {sizes_.outputs},
            .accumulate = accumulate || image > 0});
    }
  }
}

Kernel gemm_conv_kernel(ConvResult result, const ConvSizes& sizes, DType dtype, bool has_bias) {
  const auto run = [=, direct = ImplicitGemm(sizes, dtype)](const Call& call) {
    const int64_t count = sizes.count.at(call.rows);
    if (result == ConvResult::maps) {
      const auto [begin, end] = call.share(count * sizes.map.area());
      direct.maps(call.inputs[0], call.inputs[1], has_bias ? call.inputs[2] : nullptr, begin, end, call.output);
    } else if (result == ConvResult::images) {
      const auto [begin, end] = call.share(count);
      direct.images(call.inputs[0], call.inputs[1], begin, end, call.output);
    } else {
      const auto [begin, end] = call.share(sizes.taps());
      direct.filters(call.inputs[0], call.inputs[1], count, begin, end, call.accumulate, call.output);
    }
  };
  return {.run = run, .divisible = true};
}

}  // namespace plait
