#include "plait/ops/norm/batch_norm_kernels.h"

#include <numeric>

#include "plait/graph/base/machine.h"
#include "plait/graph/base/vectors.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/ops/norm/batch_norm_kernels.cc"
#include <hwy/foreach_target.h>

#include "plait/ops/kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

/// The places of some vectors that have the same channels, and so share their coefficients in registers.
struct Strip {
  int64_t first;
  int64_t end;
  int64_t stride;
};

template <class T>
HWY_INLINE void prefetch_after(const T* element) {
  constexpr int64_t kBytesAhead = 512;
  __builtin_prefetch(element + kBytesAhead / sizeof(T));
}

/// Sees the maps as lines that each hold whole positions and, unless the channels are many, whole vectors too.
template <class T>
class ChannelLines {
 public:
  /// A strip has a vector in each of this many parts of the maps. The processor prefetches each part as a stream of its
  /// own, and several streams come from main memory faster than one.
  static constexpr int64_t kStrip = 8;

  explicit ChannelLines(const ChannelPass& pass)
      : channels_(pass.channels), count_(pass.positions * pass.channels), free_(reinterpret_cast<T*>(pass.scratch)) {
    const int64_t joined = kLanes<T> / std::gcd(channels_, kLanes<T>);
    const bool pays = channels_ < kStrip * kLanes<T> && pass.positions >= kStrip * joined;
    width_ = pays ? joined * channels_ : channels_;
  }

  int64_t width() const { return width_; }

  /// Takes one line of the scratch memory.
  T* new_line() { return std::exchange(free_, free_ + round_up(width_, kLanes<T>)); }

  /// Repeats a number for each channel along a line.
  const T* repeated(const void* coefficients) {
    const T* const from = static_cast<const T*>(coefficients);
    if (from == nullptr || width_ == channels_) return from;
    T* const line = new_line();
    for (int64_t i = 0; i < width_; i += channels_) std::copy_n(from, channels_, line + i);
    return line;
  }

  /// Covers the maps with calls of `body(column, strip, lanes)`, and calls `after_lines` whenever the strips have been
  /// through all columns.
  template <class Body, class After>
  HWY_INLINE void for_each_strip(const Body& body, const After& after_lines) const {
    // An odd number of lines between a strip's vectors keeps them from competing for one set of the cache.
    const int64_t apart = count_ / width_ / kStrip;
    const int64_t stride = (apart % 2 == 0 && apart > 0 ? apart - 1 : apart) * width_;
    const int64_t rest = kStrip * stride;
    const int64_t tail = count_ - count_ % width_;
    const int64_t rounds = stride / width_;
    for (int64_t round = 0; round < rounds + 2; ++round) {
      const Strip lines = round < rounds    ? Strip{round * width_, rest, stride}
                          : round == rounds ? Strip{rest, tail, width_}
                                            : Strip{tail, count_, width_};
      for_each_vector<T>(std::min(lines.end - lines.first, width_),
                         [&](int64_t column, auto lanes) PLAIT_INLINE_LAMBDA {
                           body(column, Strip{lines.first + column, lines.end, lines.stride}, lanes);
                         });
      after_lines();
    }
  }

  template <class Body>
  HWY_INLINE void for_each_strip(const Body& body) const {
    for_each_strip(body, []() PLAIT_INLINE_LAMBDA {});
  }

 private:
  int64_t channels_;
  int64_t count_;
  int64_t width_;
  T* free_;
};

/// Keeps `g` where `y` lies within the limits.
template <class V>
HWY_INLINE V gated(V g, V y, V low, V high) {
  return hn::IfThenElseZero(hn::And(hn::Le(low, y), hn::Le(y, high)), g);
}

template <class T, bool Residual>
void normalize_typed(const ChannelPass& pass) {
  ChannelLines<T> lines(pass);
  const T* const x = static_cast<const T*>(pass.x);
  const T* const residual = static_cast<const T*>(pass.other);
  const T* const pivots = lines.repeated(pass.pivot);
  const T* const factors = lines.repeated(pass.factor);
  const T* const shifts = lines.repeated(pass.shift);
  T* const to = static_cast<T*>(pass.output);
  const Vec<T> low = splat(static_cast<T>(pass.low));
  const Vec<T> high = splat(static_cast<T>(pass.high));
  lines.for_each_strip([=](int64_t column, Strip strip, auto lanes) PLAIT_INLINE_LAMBDA {
    const Vec<T> pivot = lanes.load(pivots + column);
    const Vec<T> factor = lanes.load(factors + column);
    const Vec<T> shift = lanes.load(shifts + column);
    for (int64_t i = strip.first; i < strip.end; i += strip.stride) {
      prefetch_after(x + i);
      Vec<T> y = hn::MulAdd(hn::Sub(lanes.load(x + i), pivot), factor, shift);
      if constexpr (Residual) {
        prefetch_after(residual + i);
        y = hn::Add(y, lanes.load(residual + i));
      }
      lanes.store(at_most(at_least(y, low), high), to + i);
    }
  });
}

template <class T, bool Gated>
void backpropagate_typed(const ChannelPass& pass) {
  ChannelLines<T> lines(pass);
  const T* const x = static_cast<const T*>(pass.x);
  const T* const upstream = static_cast<const T*>(pass.other);
  const T* const pivots = lines.repeated(pass.pivot);
  const T* const factors = lines.repeated(pass.factor);
  const T* const shifts = lines.repeated(pass.shift);
  const T* const slopes = lines.repeated(pass.slope);
  const T* const offsets = lines.repeated(pass.offset);
  T* const to = static_cast<T*>(pass.output);
  const Vec<T> low = splat(static_cast<T>(pass.low));
  const Vec<T> high = splat(static_cast<T>(pass.high));
  lines.for_each_strip([=](int64_t column, Strip strip, auto lanes) PLAIT_INLINE_LAMBDA {
    const Vec<T> pivot = lanes.load(pivots + column);
    const Vec<T> factor = lanes.load(factors + column);
    const Vec<T> shift = Gated ? lanes.load(shifts + column) : splat<T>(0);
    const Vec<T> slope = lanes.load(slopes + column);
    const Vec<T> offset = lanes.load(offsets + column);
    for (int64_t i = strip.first; i < strip.end; i += strip.stride) {
      prefetch_after(x + i);
      prefetch_after(upstream + i);
      const Vec<T> deviation = hn::Sub(lanes.load(x + i), pivot);
      Vec<T> g = lanes.load(upstream + i);
      if constexpr (Gated) g = gated(g, hn::MulAdd(deviation, factor, shift), low, high);
      lanes.store(hn::MulAdd(g, factor, hn::MulAdd(deviation, slope, offset)), to + i);
    }
  });
}

template <class T, bool Upstream, bool Gated>
void add_typed_channel_sums(const ChannelPass& pass) {
  // This many strips are summed in the element type, where rounding cannot build up, and their sums in double.
  constexpr int64_t kRun = 32;
  ChannelLines<T> lines(pass);
  const T* const x = static_cast<const T*>(pass.x);
  const T* const upstream = static_cast<const T*>(pass.other);
  const T* const pivots = lines.repeated(pass.pivot);
  const T* const factors = lines.repeated(pass.factor);
  const T* const shifts = lines.repeated(pass.shift);
  T* const sums = lines.new_line();
  T* const products = lines.new_line();
  const Vec<T> low = splat(static_cast<T>(pass.low));
  const Vec<T> high = splat(static_cast<T>(pass.high));
  const int64_t width = lines.width();
  const auto add_strip = [=](int64_t column, Strip strip, auto lanes) PLAIT_INLINE_LAMBDA {
    const Vec<T> pivot = lanes.load(pivots + column);
    const Vec<T> factor = Gated ? lanes.load(factors + column) : splat<T>(0);
    const Vec<T> shift = Gated ? lanes.load(shifts + column) : splat<T>(0);
    Vec<T> sum = splat<T>(0);
    Vec<T> product = splat<T>(0);
    for (int64_t i = strip.first; i < strip.end; i += strip.stride) {
      prefetch_after(x + i);
      const Vec<T> deviation = hn::Sub(lanes.load(x + i), pivot);
      Vec<T> g = deviation;
      if constexpr (Upstream) {
        prefetch_after(upstream + i);
        g = lanes.load(upstream + i);
      }
      if constexpr (Gated) g = gated(g, hn::MulAdd(deviation, factor, shift), low, high);
      sum = hn::Add(sum, g);
      product = hn::MulAdd(g, deviation, product);
    }
    // The lines in the scratch memory end with whole vectors.
    const Whole<T> whole;
    whole.store(hn::Add(whole.load(sums + column), lanes.or_else(sum, splat<T>(0))), sums + column);
    whole.store(hn::Add(whole.load(products + column), lanes.or_else(product, splat<T>(0))), products + column);
  };
  auto* const totals = static_cast<double*>(pass.output);
  const auto clear = [&]() HWY_ATTR { std::fill_n(sums, 2 * (products - sums), T{0}); };
  const auto widen = [&]() HWY_ATTR {
    add_column_sums(dtype_of<T>, sums, width / pass.channels, pass.channels, totals);
    add_column_sums(dtype_of<T>, products, width / pass.channels, pass.channels, totals + pass.channels);
  };
  int64_t rounds = 0;
  clear();
  lines.for_each_strip(add_strip, [&]() PLAIT_INLINE_LAMBDA {
    if (++rounds % kRun != 0) return;
    widen();
    clear();
  });
  widen();
}

void normalize_reals(const ChannelPass& pass) {
  visit_real(pass.dtype, [&]<class T>(T) HWY_ATTR {
    pass.other != nullptr ? normalize_typed<T, true>(pass) : normalize_typed<T, false>(pass);
  });
}

void backpropagate_reals(const ChannelPass& pass) {
  visit_real(pass.dtype, [&]<class T>(T) HWY_ATTR {
    pass.shift != nullptr ? backpropagate_typed<T, true>(pass) : backpropagate_typed<T, false>(pass);
  });
}

void add_real_channel_sums(const ChannelPass& pass) {
  visit_real(pass.dtype, [&]<class T>(T) HWY_ATTR {
    if (pass.other == nullptr) return add_typed_channel_sums<T, false, false>(pass);
    pass.shift != nullptr ? add_typed_channel_sums<T, true, true>(pass) : add_typed_channel_sums<T, true, false>(pass);
  });
}

int64_t channel_lines_bytes(int64_t channels, DType dtype) {
  constexpr int64_t kMaxLines = 5;
  const int64_t widest =
      std::max(channels, std::min(channels, ChannelLines<float>::kStrip * kLanes<float>) * kLanes<float>);
  return kMaxLines * round_up(widest, kLanes<float>) * size_of(dtype);
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait {
namespace {

HWY_EXPORT(channel_lines_bytes);
HWY_EXPORT(normalize_reals);
HWY_EXPORT(backpropagate_reals);
HWY_EXPORT(add_real_channel_sums);

}  // namespace

int64_t channel_scratch_bytes(int64_t channels, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(channel_lines_bytes)(channels, dtype);
}

void normalize_channels(const ChannelPass& pass) { HWY_DYNAMIC_DISPATCH(normalize_reals)(pass); }
void backpropagate_channels(const ChannelPass& pass) { HWY_DYNAMIC_DISPATCH(backpropagate_reals)(pass); }
void add_channel_sums(const ChannelPass& pass) { HWY_DYNAMIC_DISPATCH(add_real_channel_sums)(pass); }

}  // namespace plait
#endif
