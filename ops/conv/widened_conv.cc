#include "plait/ops/conv/widened_conv.h"

#include <cmath>
#include <cstring>

#include "plait/graph/base/loop_nest.h"
#include "plait/graph/base/machine.h"
#include "plait/graph/base/vectors.h"
#include "plait/ops/conv/gemm_conv.h"

namespace plait {
namespace {

ConvSizes widened_sizes(ConvSizes sizes, int64_t positions) {
  sizes.filter.width = widened_filter_width(sizes, positions);
  sizes.stride.width *= positions;
  sizes.map.width /= positions;
  sizes.outputs *= positions;
  return sizes;
}

/// The kept memory holds the widened filters and bias, or the widened filters' gradient.
class WidenedConv {
 public:
  WidenedConv(const ConvSizes& sizes, DType dtype, bool has_bias, int64_t positions)
      : sizes_(sizes),
        wide_(widened_sizes(sizes, positions)),
        dtype_(dtype),
        has_bias_(has_bias),
        positions_(positions),
        narrow_gemm_(sizes, dtype),
        wide_gemm_(wide_, dtype) {}

  int64_t kept_bytes() const { return (wide_.taps() + 1) * wide_.outputs * size_of(dtype_); }

  void maps(const Call& call) const {
    void* const wide_bias = has_bias_ ? advance(call.kept, dtype_, wide_.taps() * wide_.outputs) : nullptr;
    if (call.first_tile) {
      std::memset(call.kept, 0, kept_bytes());
      const int64_t taps_in_row = sizes_.filter.width * sizes_.inputs;
      LoopNest{{sizes_.filter.height, taps_in_row * sizes_.outputs, wide_row()},
               {positions_, 0, position_stride()},
               {taps_in_row, sizes_.outputs, wide_.outputs},
               {sizes_.outputs, 1, 1}}
          .copy(dtype_, call.inputs[1], call.kept);
      if (has_bias_)
        LoopNest{{positions_, 0, sizes_.outputs}, {sizes_.outputs, 1, 1}}.copy(dtype_, call.inputs[2], wide_bias);
    }
    const auto [begin, end] = call.share(sizes_.count.at(call.rows) * wide_.map.area());
    // The zeros that pad the filters would turn an infinite or NaN pixel into NaN in outputs that do not read it.
    if (are_finite(call.inputs[0], begin / wide_.map.area(), ceil_div(end, wide_.map.area()))) {
      wide_gemm_.maps(call.inputs[0], call.kept, wide_bias, begin, end, call.output);
    } else {
      narrow_gemm_.maps(call.inputs[0], call.inputs[1], has_bias_ ? call.inputs[2] : nullptr, begin * positions_,
                        end * positions_, call.output);
    }
  }

  void filters(const Call& call) const {
    const auto [begin, end] = call.share(sizes_.filter.height);
    const int64_t wide_taps_in_row = wide_.filter.width * sizes_.inputs;
    wide_gemm_.filters(call.inputs[0], call.inputs[1], sizes_.count.at(call.rows), begin * wide_taps_in_row,
                       end * wide_taps_in_row, !call.first_tile, call.kept);
    if (!call.last_tile) return;
    // Each weight has a copy for each position, and its gradient is the sum of theirs.
    const int64_t taps_in_row = sizes_.filter.width * sizes_.inputs;
    for (int64_t tap = begin * taps_in_row; tap < end * taps_in_row; ++tap) {
      void* const sums = advance(call.output, dtype_, tap * sizes_.outputs);
      const void* const first =
          advance(call.kept, dtype_, tap / taps_in_row * wide_row() + tap % taps_in_row * wide_.outputs);
      for (int64_t i = 1; i < positions_; ++i)
        add_arrays(dtype_, i == 1 ? first : sums, advance(first, dtype_, i * position_stride()), sums, sizes_.outputs);
    }
  }

 private:
  /// The elements in one row of the widened filters.
  int64_t wide_row() const { return wide_.filter.width * sizes_.inputs * wide_.outputs; }
  /// The distance between the copies of a weight that serve neighbouring positions.
  int64_t position_stride() const { return sizes_.stride.width * sizes_.inputs * wide_.outputs + sizes_.outputs; }

  /// Whether the images from `begin` to `end` have a finite sum, as they can only if each pixel is finite.
  bool are_finite(const void* images, int64_t begin, int64_t end) const {
    double sum = 0;
    add_column_sums(dtype_, advance(images, dtype_, begin * sizes_.image_elements()),
                    (end - begin) * sizes_.image_elements(), 1, &sum);
    return std::isfinite(sum);
  }

  ConvSizes sizes_;
  ConvSizes wide_;
  DType dtype_;
  bool has_bias_;
  int64_t positions_;
  ImplicitGemm narrow_gemm_;
  ImplicitGemm wide_gemm_;
};

}  // namespace

Kernel widened_conv_kernel(ConvResult result, const ConvSizes& sizes, DType dtype, bool has_bias, int64_t positions) {
  const WidenedConv conv(sizes, dtype, has_bias, positions);
  return {
      .run = [conv, result](const Call& call) { result == ConvResult::maps ? conv.maps(call) : conv.filters(call); },
      .kept_bytes = conv.kept_bytes(),
      .divisible = true};
}

}  // namespace plait
