#include "plait/ops/toom_cook.h"

#include <array>
#include <cmath>

namespace plait {
namespace {

// The last point is infinity, where a polynomial's value is its leading coefficient.
constexpr int64_t kInfinity = ToomCook::kPoints - 1;
constexpr std::array<double, kInfinity> kFinitePoints{0, 1, -1, 2, -2, 0.5, -0.5};

double power_at(int64_t point, int64_t exponent, int64_t terms) {
  if (point == kInfinity) return exponent == terms - 1 ? 1 : 0;
  return std::pow(kFinitePoints[point], static_cast<double>(exponent));
}

}  // namespace

ToomCook::ToomCook(int64_t taps, DType dtype)
    : from_data({kPoints, kPoints}, dtype),
      from_filter({kPoints, taps}, dtype),
      to_outputs({outputs_for(taps), kPoints}, dtype) {
  for (int64_t point = 0; point < kPoints; ++point) {
    // The polynomial that is zero at every other finite point, and its value at this one.
    std::array<double, kPoints> coefficients{1};
    double value = 1;
    for (int64_t other = 0; other < kInfinity; ++other) {
      if (other == point) continue;
      for (int64_t i = kPoints - 1; i >= 0; --i) {
        coefficients[i] = (i > 0 ? coefficients[i - 1] : 0) - kFinitePoints[other] * coefficients[i];
      }
      if (point != kInfinity) value *= kFinitePoints[point] - kFinitePoints[other];
    }
    for (int64_t i = 0; i < kPoints; ++i) from_data.set(point * kPoints + i, coefficients[i]);
    for (int64_t i = 0; i < taps; ++i) from_filter.set(point * taps + i, power_at(point, i, taps) / value);
    for (int64_t i = 0; i < outputs_for(taps); ++i)
      to_outputs.set(i * kPoints + point, power_at(point, i, outputs_for(taps)));
  }
}

}  // namespace plait
