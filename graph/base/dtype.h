#pragma once

#include <cstdint>
#include <iosfwd>
#include <type_traits>

#include "plait/graph/base/error.h"

namespace plait {

/// How a tensor stores its elements.
enum class DType { uint8, int32, int64, float32, float64 };

std::ostream& operator<<(std::ostream& out, DType dtype);

template <class T>
concept Element = std::is_same_v<T, uint8_t> || std::is_same_v<T, int32_t> || std::is_same_v<T, int64_t> ||
                  std::is_same_v<T, float> || std::is_same_v<T, double>;

template <Element T>
inline constexpr DType dtype_of = std::is_same_v<T, uint8_t>   ? DType::uint8
                                  : std::is_same_v<T, int32_t> ? DType::int32
                                  : std::is_same_v<T, int64_t> ? DType::int64
                                  : std::is_same_v<T, float>   ? DType::float32
                                                               : DType::float64;

/// Calls `function` with a zero of the element type: `visit(dtype, []<class T>(T) { ... })`.
template <class F>
decltype(auto) visit(DType dtype, F&& function) {
  switch (dtype) {
    case DType::uint8:
      return function(uint8_t{});
    case DType::int32:
      return function(int32_t{});
    case DType::int64:
      return function(int64_t{});
    case DType::float32:
      return function(float{});
    case DType::float64:
      return function(double{});
  }
  fail("there is no element type ", static_cast<int>(dtype));
}

/// Like `visit`, but throws unless the type is float32 or float64.
template <class F>
decltype(auto) visit_real(DType dtype, F&& function) {
  if (dtype == DType::float32) return function(float{});
  if (dtype != DType::float64) fail("float32 or float64 is needed, not ", dtype);
  return function(double{});
}

constexpr bool is_real(DType dtype) { return dtype == DType::float32 || dtype == DType::float64; }

inline int64_t size_of(DType dtype) {
  return visit(dtype, [](auto zero) { return static_cast<int64_t>(sizeof zero); });
}

}  // namespace plait
