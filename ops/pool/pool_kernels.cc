#include "plait/ops/pool/pool_kernels.h"

#include "plait/ops/common/long_sums.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/ops/pool/pool_kernels.cc"
#include <hwy/foreach_target.h>

#include "plait/ops/kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

/// A window whose size is known when compiling, so that the loops over it vanish.
template <int64_t Side>
struct SquareWindow {
  static constexpr int64_t height = Side;
  static constexpr int64_t width = Side;
};

/// Calls `body(cells, corner, pooled, lanes)` for each vector of channels of each window. `corner` and `pooled` are its
/// offsets in the images and in the pooled maps, and `cells(visit)` calls `visit` with each cell's offset from the
/// corner.
template <class T, class Window, class Body>
HWY_INLINE void for_each_window(const Pooling& pooling, Window window, const Body& body) {
  const PoolSizes sizes = pooling.sizes;
  const int64_t line = sizes.image.width * sizes.channels;
  const auto cells = [=](const auto& visit) PLAIT_INLINE_LAMBDA {
#pragma GCC unroll 2
    for (int64_t y = 0; y < window.height; ++y) {
#pragma GCC unroll 2
      for (int64_t x = 0; x < window.width; ++x) visit(y * line + x * sizes.channels);
    }
  };
  const int64_t stride = sizes.stride.width * sizes.channels;
  const int64_t pooled_line = sizes.pooled.width * sizes.channels;
  for (int64_t image = 0, row = 0; image < pooling.count; ++image) {
    for (int64_t y = 0; y < sizes.pooled.height; ++y, row += pooled_line) {
      const int64_t first = image * sizes.image_elements() + y * sizes.stride.height * line;
      // The loop along the row is the inner one, because it is usually the longer.
      for_each_vector<T>(sizes.channels, [&](int64_t channel, auto lanes) PLAIT_INLINE_LAMBDA {
        for (int64_t corner = first + channel, pooled = row + channel; pooled < row + pooled_line;
             corner += stride, pooled += sizes.channels)
          body(cells, corner, pooled, lanes);
      });
    }
  }
}

template <class T, class Body>
HWY_INLINE void for_each_window(const Pooling& pooling, const Body& body) {
  if (pooling.sizes.window == Extent(2)) return for_each_window<T>(pooling, SquareWindow<2>(), body);
  for_each_window<T>(pooling, pooling.sizes.window, body);
}

/// Whether `candidate` takes the place of `best`: it is greater, or it is the first NaN.
template <class V>
HWY_INLINE auto beats(V candidate, V best) {
  return hn::AndNot(hn::Le(candidate, best), hn::Eq(best, best));
}

/// Averages windows of any size without losing digits. Short runs of cells are summed plainly, and the runs' sums are
/// added with Knuth's two-sum, which keeps the rounding error of each addition.
template <class T>
void average_large_windows(const Pooling& pooling) {
  constexpr int64_t kRun = 32;
  const Extent window = pooling.sizes.window;
  const int64_t channels = pooling.sizes.channels;
  const int64_t line = pooling.sizes.image.width * channels;
  const T* const from = static_cast<const T*>(pooling.from);
  T* const to = static_cast<T*>(pooling.to);
  const Vec<T> share = splat(T{1} / static_cast<T>(window.area()));
  for_each_window<T>(pooling, window, [=](const auto&, int64_t corner, int64_t pooled, auto lanes) PLAIT_INLINE_LAMBDA {
    Vec<T> sum = splat<T>(0);
    Vec<T> error = splat<T>(0);
    for (int64_t y = 0; y < window.height; ++y) {
      for (int64_t first = 0; first < window.width; first += kRun) {
        Vec<T> run = splat<T>(0);
        for (int64_t x = first, end = std::min(first + kRun, window.width); x < end; ++x)
          run = hn::Add(run, lanes.load(from + corner + y * line + x * channels));
        const Vec<T> next = hn::Add(sum, run);
        const Vec<T> added = hn::Sub(next, sum);
        error = hn::Add(error, hn::Add(hn::Sub(sum, hn::Sub(next, added)), hn::Sub(run, added)));
        sum = next;
      }
    }
    lanes.store(hn::Mul(hn::Add(sum, hn::IfThenElseZero(hn::IsFinite(error), error)), share), to + pooled);
  });
}

template <class T>
void pool_typed(const Pooling& pooling) {
  const T* const ranked = static_cast<const T*>(pooling.ranked);
  const T* const from = static_cast<const T*>(pooling.from);
  T* const to = static_cast<T*>(pooling.to);
  if (ranked == nullptr) {
    if (pooling.sizes.window.area() > kMaxSequentialTerms) return average_large_windows<T>(pooling);
    const Vec<T> share = splat(T{1} / static_cast<T>(pooling.sizes.window.area()));
    return for_each_window<T>(
        pooling, [=](const auto& cells, int64_t corner, int64_t pooled, auto lanes) PLAIT_INLINE_LAMBDA {
          Vec<T> sum = splat<T>(0);
          cells([&](int64_t cell) PLAIT_INLINE_LAMBDA { sum = hn::Add(sum, lanes.load(from + corner + cell)); });
          lanes.store(hn::Mul(sum, share), to + pooled);
        });
  }
  if (ranked == from) {
    return for_each_window<T>(pooling,
                              [=](const auto& cells, int64_t corner, int64_t pooled, auto lanes) PLAIT_INLINE_LAMBDA {
                                Vec<T> best = splat(-std::numeric_limits<T>::infinity());
                                cells([&](int64_t cell) PLAIT_INLINE_LAMBDA {
                                  const Vec<T> candidate = lanes.load(from + corner + cell);
                                  best = keeping_nan(candidate, at_least(best, candidate));
                                });
                                lanes.store(best, to + pooled);
                              });
  }
  for_each_window<T>(pooling, [=](const auto& cells, int64_t corner, int64_t pooled, auto lanes) PLAIT_INLINE_LAMBDA {
    Vec<T> best = lanes.load(ranked + corner);
    Vec<T> chosen = lanes.load(from + corner);
    cells([&](int64_t cell) PLAIT_INLINE_LAMBDA {
      const Vec<T> candidate = lanes.load(ranked + corner + cell);
      const auto wins = beats(candidate, best);
      best = hn::IfThenElse(wins, candidate, best);
      chosen = hn::IfThenElse(wins, lanes.load(from + corner + cell), chosen);
    });
    lanes.store(chosen, to + pooled);
  });
}

template <class T, bool Overlap>
void unpool_typed(const Pooling& pooling) {
  const PoolSizes& sizes = pooling.sizes;
  const T* const ranked = static_cast<const T*>(pooling.ranked);
  const T* const from = static_cast<const T*>(pooling.from);
  T* const to = static_cast<T*>(pooling.to);

  if (Overlap || sizes.pooled.area() * sizes.window.area() != sizes.image.area()) {
    std::fill_n(to, pooling.count * sizes.image_elements(), T{0});
  }
  const auto put = [=](Vec<T> share, int64_t at, auto lanes) PLAIT_INLINE_LAMBDA {
    lanes.store(Overlap ? hn::Add(share, lanes.load(to + at)) : share, to + at);
  };
  if (ranked == nullptr) {
    const Vec<T> share = splat(T{1} / static_cast<T>(sizes.window.area()));
    return for_each_window<T>(pooling,
                              [=](const auto& cells, int64_t corner, int64_t pooled, auto lanes) PLAIT_INLINE_LAMBDA {
                                const Vec<T> each = hn::Mul(lanes.load(from + pooled), share);
                                cells([&](int64_t cell) PLAIT_INLINE_LAMBDA { put(each, corner + cell, lanes); });
                              });
  }
  for_each_window<T>(pooling, [=](const auto& cells, int64_t corner, int64_t pooled, auto lanes) PLAIT_INLINE_LAMBDA {
    Vec<T> best = lanes.load(ranked + corner);
    cells([&](int64_t cell) PLAIT_INLINE_LAMBDA { best = hn::Max(best, lanes.load(ranked + corner + cell)); });
    Vec<T> remaining = lanes.load(from + pooled);
    cells([&](int64_t cell) PLAIT_INLINE_LAMBDA {
      const auto loses = hn::Lt(lanes.load(ranked + corner + cell), best);
      put(hn::IfThenZeroElse(loses, remaining), corner + cell, lanes);
      remaining = hn::IfThenElseZero(loses, remaining);
    });
  });
}

void pool_reals(const Pooling& pooling) {
  return pooling.dtype == DType::float32 ? pool_typed<float>(pooling) : pool_typed<double>(pooling);
}

void unpool_reals(const Pooling& pooling) {
  const PoolSizes& sizes = pooling.sizes;
  const bool overlap = sizes.stride.height < sizes.window.height || sizes.stride.width < sizes.window.width;
  visit_real(pooling.dtype,
             [&]<class T>(T) HWY_ATTR { overlap ? unpool_typed<T, true>(pooling) : unpool_typed<T, false>(pooling); });
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait {
namespace {

HWY_EXPORT(pool_reals);
HWY_EXPORT(unpool_reals);

}  // namespace

void pool(const Pooling& pooling) { HWY_DYNAMIC_DISPATCH(pool_reals)(pooling); }
void unpool(const Pooling& pooling) { HWY_DYNAMIC_DISPATCH(unpool_reals)(pooling); }

}  // namespace plait
#endif
