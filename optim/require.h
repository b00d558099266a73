#pragma once

#include <cmath>
#include <string_view>

#include "plait/graph/base/error.h"

namespace plait::optim {

// Checks of settings. Each returns the value, or throws with the setting's name.

template <class Number>
Number require_at_least(std::string_view name, Number value, std::type_identity_t<Number> least) {
  if (!(value >= least) || !std::isfinite(static_cast<double>(value))) {
    fail(name, " must be a number of at least ", least, ", not ", value);
  }
  return value;
}

inline double require_positive(std::string_view name, double value) {
  if (!(value > 0) || !std::isfinite(value)) fail(name, " must be a number above 0, not ", value);
  return value;
}

inline double require_fraction(std::string_view name, double value) {
  if (!(value >= 0 && value < 1)) fail(name, " must be at least 0 and below 1, not ", value);
  return value;
}

}  // namespace plait::optim
