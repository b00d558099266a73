#include "plait/ops/pool_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/ops/pool_kernels.cc"
#include <hwy/foreach_target.h>

#include "plait/graph/simd-inl.h"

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
    for (int64_t y = 0; y < window.height; ++y) {
      for (int64_t x = 0; x < window.width; ++x) visit(y * line + x * sizes.channels);
    }
  };
  for (int64_t image = 0, pooled = 0; image < pooling.count; ++image) {
    for (int64_t y = 0; y < sizes.pooled.height; ++y) {
      int64_t corner = image * sizes.image_elements() + y * sizes.stride.height * line;
      for (int64_t x = 0; x < sizes.pooled.width; ++x) {
        for_each_vector<T>(sizes.channels, [&](int64_t channel, auto lanes) PLAIT_INLINE_LAMBDA {
          body(cells, corner + channel, pooled + channel, lanes);
        });
        corner += sizes.stride.width * sizes.channels;
        pooled += sizes.channels;
      }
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

template <class T>
void unpool_typed(const Pooling& pooling) {
  const PoolSizes& sizes = pooling.sizes;
  const T* const ranked = static_cast<const T*>(pooling.ranked);
  const T* const from = static_cast<const T*>(pooling.from);
  T* const to = static_cast<T*>(pooling.to);
  const bool overlap = sizes.stride.height < sizes.window.height || sizes.stride.width < sizes.window.width;
  if (overlap || sizes.pooled.area() * sizes.window.area() != sizes.image.area()) {
    std::fill_n(to, pooling.count * sizes.image_elements(), T{0});
  }
  const auto put = [=](Vec<T> share, int64_t at, auto lanes) PLAIT_INLINE_LAMBDA {
    lanes.store(overlap ? hn::Add(share, lanes.load(to + at)) : share, to + at);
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
  return pooling.dtype == DType::float32 ? unpool_typed<float>(pooling) : unpool_typed<double>(pooling);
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
