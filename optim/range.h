#pragma once

#include <limits>
#include <string_view>

#include "plait/graph/base/error.h"

namespace plait {

/// The numbers that a setting allows: from `min` up to but not including `limit`.
struct Range {
  double min;
  double limit;
  std::string_view wording;  ///< Completes the sentence "It must be ...".

  constexpr bool contains(double number) const { return number >= min && number < limit; }

  /// Returns `value`, or throws if it is out of range. `name` is a Setting or a phrase such as "the rate's factor".
  template <class Name, class Number>
  Number check(const Name& name, Number value) const {
    if (!contains(static_cast<double>(value))) fail(name, " must be ", wording, ", not ", value);
    return value;
  }
};

inline constexpr Range kFinite{std::numeric_limits<double>::lowest(), std::numeric_limits<double>::max(), "a number"};
inline constexpr Range kNotNegative{0, kFinite.limit, "a number, 0 or more"};
inline constexpr Range kAtLeastOne{1, kFinite.limit, "a number, 1 or more"};
inline constexpr Range kPositive{std::numeric_limits<double>::min(), kFinite.limit, "a number above 0"};
inline constexpr Range kShare{kPositive.min, 1, "a number above 0 and below 1"};
inline constexpr Range kProbability{0, 1, "a number from 0 to below 1"};

}  // namespace plait
