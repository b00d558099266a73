// This file transforms blocks and filters. Each lane holds a channel, so nothing is shuffled.
#if defined(PLAIT_OPS_CONV_WINOGRAD_TRANSFORMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_OPS_CONV_WINOGRAD_TRANSFORMS_INL_H
#undef PLAIT_OPS_CONV_WINOGRAD_TRANSFORMS_INL_H
#else
#define PLAIT_OPS_CONV_WINOGRAD_TRANSFORMS_INL_H
#endif

#include <span>

#include "plait/ops/conv/fft/block-inl.h"
#include "plait/ops/conv/winograd/matrices.h"
#include "plait/ops/conv/winograd/products-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE::winograd {

/// The order in which a row's entries are added. An entry of 1 comes first, since then it needs no multiplication.
template <size_t Columns>
constexpr std::array<int, Columns> order_of_terms(const double (&row)[Columns]) {
  std::array<int, Columns> order{};
  for (int kind = 0, count = 0; kind < 3; ++kind) {
    for (size_t i = 0; i < Columns; ++i) {
      if ((row[i] == 1 ? 0 : row[i] != 0 ? 1 : 2) == kind) order[count++] = static_cast<int>(i);
    }
  }
  return order;
}

template <class Transform, bool First>
constexpr auto factor_of() {
  if constexpr (First) {
    return Transform::kFactors.first;
  } else {
    return Transform::kFactors.second;
  }
}

/// Multiplies one row of a factor by `in`, with no instruction for an entry of zero.
template <class T, class Transform, bool First, int Row>
HWY_INLINE Vec<T> multiply_row(const Vec<T>* in) {
  static constexpr auto kMatrix = factor_of<Transform, First>();
  static constexpr auto kOrder = order_of_terms(kMatrix.at[Row]);
  Vec<T> sum = in[kOrder[0]];
  if constexpr (kMatrix.at[Row][kOrder[0]] != 1) sum = hn::Mul(sum, splat<T>(kMatrix.at[Row][kOrder[0]]));
  PLAIT_UNROLLED
  for (int i = 1; i < kMatrix.kColumns; ++i) {
    const auto entry = static_cast<T>(kMatrix.at[Row][kOrder[i]]);
    const Vec<T> term = in[kOrder[i]];
    if (entry == 0) break;
    sum = entry == 1    ? hn::Add(sum, term)
          : entry == -1 ? hn::Sub(sum, term)
          : entry > 0   ? hn::MulAdd(splat(entry), term, sum)
                        : hn::NegMulAdd(splat(-entry), term, sum);
  }
  return sum;
}

template <class T, class Transform, bool First, int... Row>
HWY_INLINE void multiply_rows(const Vec<T>* in, Vec<T>* out, std::integer_sequence<int, Row...> /*rows*/) {
  ((out[Row] = multiply_row<T, Transform, First, Row>(in)), ...);
}

template <class Transform>
constexpr int kInputsOf = Transform::kFactors.first.kColumns;
template <class Transform>
constexpr int kOutputsOf = Transform::kFactors.second.kRows;

template <class T, class Transform>
HWY_INLINE void transform_line(const Vec<T>* in, Vec<T>* out) {
  constexpr int kInner = Transform::kFactors.first.kRows;
  Vec<T> inner[kInner];
  multiply_rows<T, Transform, true>(in, inner, std::make_integer_sequence<int, kInner>());
  multiply_rows<T, Transform, false>(inner, out, std::make_integer_sequence<int, kOutputsOf<Transform>>());
}

/// Transforms the vectors that `load(y, x)` gives along both axes, and calls `store(y, x, vector)` with the results.
template <class T, class Down, class Across, class Load, class Store>
HWY_INLINE void transform(const Load& load, const Store& store) {
  Vec<T> columns[kOutputsOf<Across>][kInputsOf<Down>];
  PLAIT_UNROLLED
  for (int y = 0; y < kInputsOf<Down>; ++y) {
    Vec<T> in[kInputsOf<Across>];
    Vec<T> out[kOutputsOf<Across>];
    PLAIT_UNROLLED
    for (int x = 0; x < kInputsOf<Across>; ++x) in[x] = load(y, x);
    transform_line<T, Across>(in, out);
    PLAIT_UNROLLED
    for (int x = 0; x < kOutputsOf<Across>; ++x) columns[x][y] = out[x];
  }
  PLAIT_UNROLLED
  for (int x = 0; x < kOutputsOf<Across>; ++x) {
    Vec<T> out[kOutputsOf<Down>];
    transform_line<T, Down>(columns[x], out);
    PLAIT_UNROLLED
    for (int y = 0; y < kOutputsOf<Down>; ++y) store(y, x, out[y]);
  }
}

/// Walks through the planes in the order in which `transform` loads or stores them. The compiler would otherwise work
/// out all their offsets ahead of a loop, and then have to keep them in memory.
template <class T>
class Cursor {
 public:
  HWY_INLINE Cursor(T* first, int64_t stride) : next_(first), stride_(stride) {}

  HWY_INLINE T* next() {
    T* const current = next_;
    next_ += stride_;
    asm("" : "+r"(next_));
    return current;
  }

 private:
  T* next_;
  int64_t stride_;
};

/// Some channels of a run of blocks.
template <class T>
struct Blocks {
  T* first;  ///< The first of those channels, at the start of the array.
  int64_t channels;
  const Grid& grid;
  std::span<const Place> places;
};

/// An energy is a sum of squares, times this. Then the product of two energies is in range for all usual operands.
template <class T>
constexpr T kEnergyScale = 0x1p32;

/// Transforms blocks into rows of `planes`. The plane after the last point gets each block's energy in each channel.
template <class T, class Down, class Across>
void transform_blocks(const Blocks<const T>& blocks, const Planes<T>& planes) {
  const int64_t row_stride = blocks.grid.row_stride;
  const int64_t column_stride = blocks.grid.column_stride;
  for (int64_t row = 0; row < std::ssize(blocks.places); ++row) {
    for (int64_t channel = 0; channel < blocks.channels; channel += kLanes<T>) {
      const Partial<T> lanes(std::min(kLanes<T>, blocks.channels - channel));
      const T* const first = blocks.first + channel;
      Place place = blocks.places[row];
      Cursor<T> to(planes.at(0, row, channel), planes.stride);
      Energy<T> energies[2];
      transform<T, Down, Across>(
          [&](int y, int x) PLAIT_INLINE_LAMBDA {
            if (x == 0 && y > 0) place.offset += row_stride;
            asm("" : "+r"(place.offset), "+r"(place.inside));
            const Vec<T> pixel = HWY_LIKELY((place.inside >> bit_of(y, x)) % 2 == 1)
                                     ? lanes.load(first + place.offset + x * column_stride)
                                     : splat<T>(0);
            energies[x % 2].add(pixel);
            return pixel;
          },
          [&](int, int, Vec<T> vector) PLAIT_INLINE_LAMBDA { Whole<T>().store(vector, to.next()); });
      energies[0].add(energies[1]);
      Whole<T>().store(hn::Mul(energies[0].total(Energy<T>::kMin * 64), splat(kEnergyScale<T>)), to.next());
    }
  }
}

/// Transforms rows of `planes` back into the outputs of blocks. `bias` may be null.
template <class T, class Down, class Across>
void invert_blocks(const Planes<T>& planes, const T* bias, const Blocks<T>& blocks) {
  // The planes are in the order of `transform`'s results, which is column by column. So this goes down first.
  const int64_t row_stride = blocks.grid.row_stride;
  const int64_t column_stride = blocks.grid.column_stride;
  for (int64_t row = 0; row < std::ssize(blocks.places); ++row) {
    for (int64_t channel = 0; channel < blocks.channels; channel += kLanes<T>) {
      const Partial<T> lanes(std::min(kLanes<T>, blocks.channels - channel));
      const Vec<T> start = bias != nullptr ? lanes.load(bias + channel) : splat<T>(0);
      T* const first = blocks.first + channel;
      Place place = blocks.places[row];
      Cursor<T> from(planes.at(0, row, channel), planes.stride);
      transform<T, Across, Down>([&](int, int) PLAIT_INLINE_LAMBDA { return Whole<T>().load(from.next()); },
                                 [&](int x, int y, Vec<T> vector) PLAIT_INLINE_LAMBDA {
                                   if (x == 0 && y > 0) place.offset += row_stride;
                                   if (HWY_LIKELY((place.inside >> bit_of(y, x)) % 2 == 1))
                                     lanes.store(hn::Add(vector, start), first + place.offset + x * column_stride);
                                 });
    }
  }
}

/// The weights that join some input channels to one vector of output channels.
template <class T>
struct Weights {
  const T* first;
  int64_t inputs;
  int64_t input_stride;
  int64_t cell_stride;  ///< It is negative if the filters are flipped.
  int64_t lanes;
};

/// What is known of one vector of filters. Each array has an element for each lane.
template <class T>
struct WeightSizes {
  T limit[kLanes<T>];  ///< A weight below this is tiny.
  T tiny[kLanes<T>];   ///< The number of tiny weights so far.
  T total[kLanes<T>];  ///< The sum of the weights' magnitudes so far.
  T largest[kLanes<T>];
};

/// Transforms weights into the planes from `first` on, with a row for each input, and adds them to `sizes`.
template <class T, class Down, class Across>
void transform_weights(const Weights<T>& weights, T* first, int64_t plane_stride, WeightSizes<T>& sizes) {
  constexpr int64_t kInputsAhead = 4;
  const Partial<T> lanes(weights.lanes);
  const Vec<T> limit = Whole<T>().load(sizes.limit);
  Vec<T> tiny = Whole<T>().load(sizes.tiny);
  Vec<T> total = Whole<T>().load(sizes.total);
  Vec<T> largest = Whole<T>().load(sizes.largest);
  for (int64_t input = 0; input < weights.inputs; ++input) {
    const T* const from = weights.first + input * weights.input_stride;
    const int64_t ahead = input + kInputsAhead < weights.inputs ? kInputsAhead * weights.input_stride : 0;
    Cursor<T> to(first + input * kStrip, plane_stride);
    transform<T, Down, Across>(
        [&](int y, int x) PLAIT_INLINE_LAMBDA {
          const T* const cell = from + (y * kInputsOf<Across> + x) * weights.cell_stride;
          __builtin_prefetch(cell + ahead);
          const Vec<T> weight = lanes.load(cell);
          tiny = hn::Add(tiny, hn::IfThenElseZero(hn::Lt(hn::Abs(weight), limit), splat<T>(1)));
          total = hn::Add(total, hn::Abs(weight));
          largest = hn::Max(largest, hn::Abs(weight));
          return weight;
        },
        [&](int, int, Vec<T> vector) PLAIT_INLINE_LAMBDA { Whole<T>().store(vector, to.next()); });
  }
  Whole<T>().store(tiny, sizes.tiny);
  Whole<T>().store(total, sizes.total);
  Whole<T>().store(largest, sizes.largest);
}

/// Transforms one vector of the planes back into the gradient of a filter's cells, as [cell, lane].
template <class T, class Down, class Across>
void invert_weights(const T* first, int64_t plane_stride, T* cells) {
  Cursor<const T> from(first, plane_stride);
  transform<T, Across, Down>([&](int, int) PLAIT_INLINE_LAMBDA { return Whole<T>().load(from.next()); },
                             [&](int x, int y, Vec<T> vector) PLAIT_INLINE_LAMBDA {
                               Whole<T>().store(vector, cells + (y * kOutputsOf<Across> + x) * kLanes<T>);
                             });
}

/// The transforms of one algorithm. All other code is the same for every algorithm.
template <class T>
struct Transforms {
  void (*from_pixels)(const Blocks<const T>&, const Planes<T>&);
  void (*from_outputs)(const Blocks<const T>&, const Planes<T>&);
  void (*from_weights)(const Weights<T>&, T*, int64_t, WeightSizes<T>&);
  void (*to_outputs)(const Planes<T>&, const T*, const Blocks<T>&);
  void (*to_weights)(const T*, int64_t, T*);
};

template <class T, size_t Index = 0>
Transforms<T> transforms_for(Extent filter) {
  constexpr Algorithm kAlgorithm = kAlgorithms[Index];
  if constexpr (Index + 1 < std::size(kAlgorithms)) {
    if (filter != kAlgorithm.filter) return transforms_for<T, Index + 1>(filter);
  }
  using Down = Line<kAlgorithm.outputs.height, kAlgorithm.filter.height>;
  using Across = Line<kAlgorithm.outputs.width, kAlgorithm.filter.width>;
  return {transform_blocks<T, typename Down::FromPixels, typename Across::FromPixels>,
          transform_blocks<T, typename Down::FromOutputs, typename Across::FromOutputs>,
          transform_weights<T, typename Down::FromTaps, typename Across::FromTaps>,
          invert_blocks<T, typename Down::ToOutputs, typename Across::ToOutputs>,
          invert_weights<T, typename Down::ToTaps, typename Across::ToTaps>};
}

/// Cuts the blocks from `begin` to `end` into runs of at most `limit`, and calls `body(first, count)` for each.
template <class Body>
void for_each_run(int64_t begin, int64_t end, int64_t limit, const Body& body) {
  for (int64_t count = 0; begin < end; begin += count) {
    const int64_t even = ceil_div(end - begin, ceil_div(end - begin, limit));
    count = std::min({round_up(even, kTileRows), limit, end - begin});
    body(begin, count);
  }
}

}  // namespace plait::HWY_NAMESPACE::winograd
HWY_AFTER_NAMESPACE();

#endif
