#include "plait/graph/base/vectors.h"

#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "plait/graph/base/error.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/graph/base/vectors.cc"
#include <hwy/foreach_target.h>

#include "plait/graph/base/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

// The processor's own prefetching falls behind in these short loops over data from main memory.
constexpr int64_t kBytesAhead = 2048;

int64_t float_lanes() { return kLanes<float>; }

void widen_pixels(const uint8_t* from, float* to, int64_t count) {
  const hn::Rebind<uint8_t, Tag<float>> bytes;
  const Vec<float> white = splat(255.0F);
  const Vec<float> scale = splat(1 / 255.0F);
  int64_t i = 0;
  for (; HWY_NATIVE_FMA && i + kLanes<float> <= count; i += kLanes<float>) {
    __builtin_prefetch(from + i + kBytesAhead);
    const auto pixels = hn::ConvertTo(Tag<float>(), hn::PromoteTo(Tag<int32_t>(), hn::LoadU(bytes, from + i)));
    // One correction makes the product the very quotient that a division would give.
    const auto estimate = hn::Mul(pixels, scale);
    hn::StoreU(hn::MulAdd(hn::NegMulAdd(estimate, white, pixels), scale, estimate), Tag<float>(), to + i);
  }
  for (; i < count; ++i) to[i] = static_cast<float>(from[i]) / 255;
}

template <class T>
void add_typed(const T* a, const T* b, T* to, int64_t count) {
  for_each_vector<T>(count, [=](int64_t i, auto lanes) HWY_ATTR {
    __builtin_prefetch(a + i + 2 * kBytesAhead / sizeof(T));
    __builtin_prefetch(b + i + 2 * kBytesAhead / sizeof(T));
    lanes.store(hn::Add(lanes.load(a + i), lanes.load(b + i)), to + i);
  });
}

void add_reals(DType dtype, const void* a, const void* b, void* to, int64_t count) {
  visit_real(dtype, [=]<class T>(T) HWY_ATTR {
    add_typed(static_cast<const T*>(a), static_cast<const T*>(b), static_cast<T*>(to), count);
  });
}

/// Sums `rows` vectors, `stride` apart, in four chains so that the additions overlap.
template <class T, class Lanes>
HWY_INLINE Vec<T> sum_strided(const T* from, int64_t rows, int64_t stride, Lanes lanes) {
  Vec<T> chains[4] = {splat<T>(0), splat<T>(0), splat<T>(0), splat<T>(0)};
  int64_t row = 0;
  for (; row + 4 <= rows; row += 4) {
    PLAIT_UNROLLED
    for (int chain = 0; chain < 4; ++chain) {
      chains[chain] = hn::Add(chains[chain], lanes.load(from + (row + chain) * stride));
    }
  }
  for (; row < rows; ++row) chains[0] = hn::Add(chains[0], lanes.load(from + row * stride));
  return hn::Add(hn::Add(chains[0], chains[1]), hn::Add(chains[2], chains[3]));
}

// Short runs are summed in the element type, where rounding cannot build up, and their sums in double.
constexpr int64_t kRun = 32;

template <class T>
double total(const T* from, int64_t count) {
  const int64_t vectors = count / kLanes<T>;
  double sum = 0;
  for (int64_t first = 0; first < vectors; first += kRun) {
    sum +=
        sum_of_lanes<T>(sum_strided(from + first * kLanes<T>, std::min(kRun, vectors - first), kLanes<T>, Whole<T>()));
  }
  for (int64_t i = vectors * kLanes<T>; i < count; ++i) sum += from[i];
  return sum;
}

template <class T>
HWY_INLINE void add_widened(Vec<T> vector, int64_t count, double* sums) {
  T lanes[kLanes<T>];
  hn::StoreU(vector, Tag<T>(), lanes);
  for (int64_t i = 0; i < count; i += kLanes<double>) {
    const Partial<double> part(std::min(count - i, kLanes<double>));
    const auto narrow = hn::LoadU(hn::Rebind<T, Tag<double>>(), lanes + i);
    if constexpr (std::is_same_v<T, float>) {
      part.store(hn::Add(part.load(sums + i), hn::PromoteTo(Tag<double>(), narrow)), sums + i);
    } else {
      part.store(hn::Add(part.load(sums + i), narrow), sums + i);
    }
  }
}

template <class T>
void add_runs(const T* matrix, int64_t rows, int64_t columns, double* sums) {
  for (int64_t first = 0; first < rows; first += kRun) {
    for_each_vector<T>(columns, [=](int64_t i, auto lanes) HWY_ATTR {
      const auto run = sum_strided(matrix + first * columns + i, std::min(kRun, rows - first), columns, lanes);
      add_widened<T>(run, std::min(columns - i, kLanes<T>), sums + i);
    });
  }
}

template <class T>
void add_typed_column_sums(const T* matrix, int64_t rows, int64_t columns, double* sums) {
  if (columns == 1) {
    *sums += total(matrix, rows);
    return;
  }
  // Narrow rows are taken several at a time, as one row that fills whole vectors.
  constexpr int64_t kMaxColumns = 32;
  const int64_t joined = kLanes<T> / std::gcd(columns, kLanes<T>);
  if (joined > 1 && columns <= kMaxColumns && rows >= joined * 16) {
    double wide[kMaxColumns * kLanes<T>];
    std::fill_n(wide, joined * columns, 0.0);
    add_runs(matrix, rows / joined, joined * columns, wide);
    for (int64_t part = 0; part < joined; ++part) add_typed(sums, wide + part * columns, sums, columns);
    matrix += rows / joined * joined * columns;
    rows %= joined;
  }
  add_runs(matrix, rows, columns, sums);
}

void add_real_column_sums(DType dtype, const void* matrix, int64_t rows, int64_t columns, double* sums) {
  visit_real(dtype,
             [=]<class T>(T) HWY_ATTR { add_typed_column_sums(static_cast<const T*>(matrix), rows, columns, sums); });
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait {
namespace {

HWY_EXPORT(float_lanes);
HWY_EXPORT(widen_pixels);
HWY_EXPORT(add_reals);
HWY_EXPORT(add_real_column_sums);

template <class To, class From>
bool fits(From number) {
  if constexpr (std::is_floating_point_v<To>) {
    return true;
  } else if constexpr (std::is_floating_point_v<From>) {
    return number == std::trunc(number) && number >= static_cast<double>(std::numeric_limits<To>::min()) &&
           number < std::ldexp(1.0, std::numeric_limits<To>::digits);
  } else {
    return std::in_range<To>(number);
  }
}

template <class From, class To>
void convert_typed(const From* from, To* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    if (!fits<To>(from[i])) fail(+from[i], " is not a whole number that ", dtype_of<To>, " can hold");
    to[i] = static_cast<To>(from[i]);
  }
}

}  // namespace

int64_t host_vector_lanes() { return HWY_DYNAMIC_DISPATCH(float_lanes)(); }

void convert(const void* from, DType from_type, void* to, DType to_type, int64_t count) {
  if (count == 0) return;
  if (from_type == to_type) {
    std::memmove(to, from, count * size_of(to_type));
    return;
  }
  visit(from_type, [&]<class From>(From) {
    visit(to_type, [&]<class To>(To) { convert_typed(static_cast<const From*>(from), static_cast<To*>(to), count); });
  });
}

void scale_pixels(const uint8_t* from, void* to, DType to_type, int64_t count) {
  visit_real(to_type, [&]<class T>(T) {
    if constexpr (std::is_same_v<T, float>) {
      HWY_DYNAMIC_DISPATCH(widen_pixels)(from, static_cast<T*>(to), count);
    } else {
      std::transform(from, from + count, static_cast<T*>(to), [](uint8_t pixel) { return pixel / T{255}; });
    }
  });
}

void add_arrays(DType dtype, const void* a, const void* b, void* to, int64_t count) {
  HWY_DYNAMIC_DISPATCH(add_reals)(dtype, a, b, to, count);
}

void add_column_sums(DType dtype, const void* matrix, int64_t rows, int64_t columns, double* sums) {
  HWY_DYNAMIC_DISPATCH(add_real_column_sums)(dtype, matrix, rows, columns, sums);
}

}  // namespace plait
#endif
