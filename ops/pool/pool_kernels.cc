#include "plait/ops/pool/pool_kernels.h"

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
  const int64_t step = sizes.stride.width * sizes.channels;
  const int64_t pooled_line = sizes.pooled.width * sizes.channels;
  for (int64_t image = 0, row = 0; image < pooling.count; ++image) {
    for (int64_t y = 0; y < sizes.pooled.height; ++y, row += pooled_line) {
      const int64_t first = image * sizes.image_elements() + y * sizes.stride.height * line;
      // The long loop is the inner one.
      for_each_vector<T>(sizes.channels, [&](int64_t channel, auto lanes) PLAIT_INLINE_LAMBDA {
        for (int64_t corner = first + channel, pooled = row + channel; pooled < row + pooled_line;
             corner += step, pooled += sizes.channels)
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

template <class T>
void pool_typed(const Pooling& pooling) {
  const T* const ranked = static_cast<const T*>(pooling.ranked);
  const T* const from = static_cast<const T*>(pooling.from);
  T* const to = static_cast<T*>(pooling.to);
  if (ranked == nullptr) {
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
    Vec<T> unclaimed = lanes.load(from + pooled);
    cells([&](int64_t cell) PLAIT_INLINE_LAMBDA {
      const auto loses = hn::Lt(lanes.load(ranked + corner + cell), best);
      put(hn::IfThenZeroElse(loses, unclaimed), corner + cell, lanes);
      unclaimed = hn::IfThenElseZero(loses, unclaimed);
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
