#include "plait/ops/conv_pool_kernel.h"

#include <algorithm>
#include <cstring>

#include "plait/graph/machine.h"
#include "plait/ops/toom_cook.h"

namespace plait {
namespace {

constexpr int64_t kPoints = ToomCook::kPoints;

/// The filters' rows cut into pieces, and the maps' rows into the bands that one such piece yields.
struct Cut {
  Cut(const ConvSizes& sizes, int64_t rows)
      : piece_rows(rows),
        pieces(ceil_div(sizes.filter.height, rows)),
        band_rows(ToomCook::outputs_for(rows)),
        bands(ceil_div(sizes.map.height, band_rows)),
        steps(pieces * sizes.filter.width * sizes.inputs) {}

  /// For one column of one map, with the interpolation.
  int64_t multiplications() const { return bands * kPoints * (steps + 2 * band_rows); }

  int64_t piece_rows;
  int64_t pieces;
  int64_t band_rows;
  int64_t bands;
  int64_t steps;  ///< Of the product at each point.
};

Cut best_cut(const ConvSizes& sizes) {
  const auto cuts = {Cut(sizes, 3), Cut(sizes, 4), Cut(sizes, 5)};
  return std::ranges::min(cuts, {}, &Cut::multiplications);
}

template <class T>
class ConvPool {
 public:
  explicit ConvPool(const ConvPoolSizes& sizes)
      : sizes_(sizes),
        conv_(sizes.conv),
        cut_(best_cut(conv_)),
        matrices_(cut_.piece_rows, dtype_of<T>),
        line_(conv_.image.width * conv_.inputs),
        bands_at_once_(std::min(cut_.bands, ceil_div(kFewestPositions, conv_.map.width))),
        activate_(sizes.activation != nullptr ? sizes.activation->loop(dtype_of<T>) : nullptr) {
    const int64_t positions = bands_at_once_ * conv_.map.width;
    const int64_t bytes_per_map = (kPoints * (cut_.steps + positions) + cut_.band_rows * conv_.map.width) * kSize;
    const int64_t fitting = std::max<int64_t>(core_cache_size() * 2 / 3 / bytes_per_map, 64);
    maps_at_once_ = std::min(conv_.outputs,
                             round_up(ceil_div(conv_.outputs, ceil_div(conv_.outputs, fitting)), kCacheLine / kSize));

    for (int64_t i = 0; i < positions; ++i) {
      corners_.push_back(
          static_cast<int32_t>(i / conv_.map.width * cut_.pieces * line_ + i % conv_.map.width * conv_.inputs));
    }
    for (int64_t step = 0; step < cut_.steps; ++step)
      taps_.push_back(static_cast<int32_t>(step / run() * line_ + step % run()));

    filters_ = reserve(kPoints * cut_.steps * maps_at_once_);
    data_ = reserve(kPoints * bands_at_once_ * cut_.pieces * line_);
    products_ = reserve(kPoints * positions * maps_at_once_);
    band_ = reserve(cut_.band_rows * conv_.map.width * maps_at_once_);
    narrowed_ = reserve(conv_.map.height * sizes.pool.pooled.width * maps_at_once_);
    pooled_ = reserve(sizes.pool.pooled.area() * maps_at_once_);
  }

  int64_t scratch_bytes() const { return scratch_elements_ * kSize; }

  void operator()(const Call& call) const {
    const auto [begin, end] = call.share(conv_.count.at(call.rows));
    for (int64_t first = 0; first < conv_.outputs && begin < end; first += maps_at_once_) {
      const Maps maps{reinterpret_cast<T*>(call.scratch), first, std::min(maps_at_once_, conv_.outputs - first)};
      evaluate_filters(call.in<T>(1), maps);
      for (int64_t image = begin; image < end; ++image) {
        for (int64_t band = 0; band < cut_.bands; band += bands_at_once_) {
          const int64_t bands = std::min(bands_at_once_, cut_.bands - band);
          evaluate_image(call.in<T>(0) + image * conv_.image_elements(), band, bands, maps);
          multiply_at_points(sizes_.has_bias ? call.in<T>(2) + first : nullptr, bands, maps);
          for (int64_t i = 0; i < bands; ++i) finish_band(band + i, i, bands, maps);
        }
        pool_down(maps, call.out<T>() + image * sizes_.pool.pooled_elements());
      }
    }
  }

 private:
  static constexpr int64_t kSize = sizeof(T);
  static constexpr int64_t kFewestPositions = 48;  // In one product, for its register tiles to be full.

  /// The maps that are being worked on, few enough for the cache.
  struct Maps {
    T* scratch;
    int64_t first;
    int64_t count;
  };

  int64_t run() const { return conv_.filter.width * conv_.inputs; }

  int64_t reserve(int64_t elements) {
    return std::exchange(scratch_elements_, scratch_elements_ + round_up(elements, kCacheLine));
  }

  /// to = matrix · from, with the first `rows` and `steps` of the matrix, for rows of `columns` numbers.
  static void mix(const Tensor& matrix, int64_t rows, int64_t steps, int64_t columns, const T* from,
                  int64_t from_stride, T* to, int64_t to_stride) {
    multiply({.dtype = dtype_of<T>,
              .rows = rows,
              .columns = columns,
              .steps = steps,
              .a = matrix.bytes(),
              .a_rows = {matrix.dims()[1]},
              .a_steps = {1},
              .b = from,
              .b_stride = from_stride,
              .c = to,
              .c_rows = {to_stride}});
  }

  void evaluate_filters(const T* filters, const Maps& maps) const {
    for (int64_t step = 0; step < cut_.steps; ++step) {
      const int64_t top = step / run() * cut_.piece_rows;
      mix(matrices_.from_filter, kPoints, std::min(cut_.piece_rows, conv_.filter.height - top), maps.count,
          filters + (top * run() + step % run()) * conv_.outputs + maps.first, run() * conv_.outputs,
          maps.scratch + filters_ + step * maps.count, cut_.steps * maps.count);
    }
  }

  void evaluate_image(const T* image, int64_t first_band, int64_t bands, const Maps& maps) const {
    for (int64_t i = 0; i < bands * cut_.pieces; ++i) {
      const int64_t top = (first_band + i / cut_.pieces) * cut_.band_rows + i % cut_.pieces * cut_.piece_rows;
      mix(matrices_.from_data, kPoints, std::min(kPoints, conv_.image.height - top), line_, image + top * line_, line_,
          maps.scratch + data_ + i * line_, bands * cut_.pieces * line_);
    }
  }

  void multiply_at_points(const T* bias, int64_t bands, const Maps& maps) const {
    const int64_t positions = bands * conv_.map.width;
    for (int64_t point = 0; point < kPoints; ++point) {
      multiply({.dtype = dtype_of<T>,
                .rows = positions,
                .columns = maps.count,
                .steps = cut_.steps,
                .a = maps.scratch + data_ + point * bands * cut_.pieces * line_,
                .a_rows = {.table = corners_.data()},
                .a_steps = {.table = taps_.data()},
                .a_run = run(),
                .b = maps.scratch + filters_ + point * cut_.steps * maps.count,
                .b_stride = maps.count,
                .c = maps.scratch + products_ + point * positions * maps.count,
                .c_rows = {maps.count},
                .bias = point == ToomCook::kUnitPoint ? bias : nullptr});
    }
  }

  /// Interpolates the band that is `place` among the `bands` just multiplied, activates it, and pools it across.
  void finish_band(int64_t band, int64_t place, int64_t bands, const Maps& maps) const {
    const int64_t top = band * cut_.band_rows;
    const int64_t rows = std::min(cut_.band_rows, conv_.map.height - top);
    const int64_t row_size = conv_.map.width * maps.count;
    T* const values = maps.scratch + band_;
    mix(matrices_.to_outputs, rows, kPoints, row_size, maps.scratch + products_ + place * row_size, bands * row_size,
        values, row_size);
    const LoopOperand operand{values};
    if (activate_ != nullptr) activate_(&operand, values, rows * row_size);
    const PoolSizes& whole = sizes_.pool;
    pool_part({{rows, conv_.map.width},
               {1, whole.window.width},
               {1, whole.stride.width},
               {rows, whole.pooled.width},
               maps.count},
              values, maps.scratch + narrowed_ + top * whole.pooled.width * maps.count);
  }

  void pool_down(const Maps& maps, T* output) const {
    const PoolSizes& whole = sizes_.pool;
    pool_part({{conv_.map.height, whole.pooled.width},
               {whole.window.height, 1},
               {whole.stride.height, 1},
               whole.pooled,
               maps.count},
              maps.scratch + narrowed_, maps.scratch + pooled_);
    for (int64_t i = 0; i < whole.pooled.area(); ++i) {
      std::copy_n(maps.scratch + pooled_ + i * maps.count, maps.count, output + i * conv_.outputs + maps.first);
    }
  }

  void pool_part(const PoolSizes& part, const T* from, T* to) const {
    pool({dtype_of<T>, part, 1, sizes_.by_maximum ? from : nullptr, from, to});
  }

  ConvPoolSizes sizes_;
  ConvSizes conv_;
  Cut cut_;
  ToomCook matrices_;
  int64_t line_;  // The elements in a row of an image.
  int64_t bands_at_once_;
  int64_t maps_at_once_;
  Loop activate_;
  std::vector<int32_t> corners_;
  std::vector<int32_t> taps_;

  // Places in the scratch memory.
  int64_t scratch_elements_ = 0;
  int64_t filters_;   // [point, piece, filter column, input, map]
  int64_t data_;      // [point, band, piece, column, input]
  int64_t products_;  // [point, band, column, map]
  int64_t band_;      // [row, column, map]
  int64_t narrowed_;  // [row, pooled column, map]
  int64_t pooled_;    // [pooled row, pooled column, map]
};

}  // namespace

double conv_pool_effort(const ConvSizes& sizes) {
  return static_cast<double>(best_cut(sizes).multiplications()) / static_cast<double>(sizes.map.height * sizes.taps());
}

Kernel conv_pool_kernel(const ConvPoolSizes& sizes, DType dtype) {
  return visit_real(dtype, [&]<class T>(T) {
    const ConvPool<T> runner(sizes);
    return Kernel{.run = runner, .scratch_bytes = runner.scratch_bytes(), .divisible = true};
  });
}

}  // namespace plait
