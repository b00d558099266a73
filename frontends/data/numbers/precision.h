#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "plait/graph/tensor.h"

namespace plait::reading {

/// The least and the greatest of some numbers.
struct NumberRange {
  double least = 0;
  double greatest = 0;

  double magnitude() const;
  /// Whether the numbers differ by no more than float64's rounding.
  bool is_constant() const;
  /// Whether the numbers lie so close together, for their size, that float32 would blur their differences.
  bool needs_float64() const;
  /// Whether these may be 64-bit integers whose differences even float64 has blurred.
  bool exceeds_float64() const;
};

/// The range of each element of a row, over all the rows of `blocks`, which must have some.
std::vector<NumberRange> column_ranges(const std::vector<Tensor>& blocks);

/// Throws if a column `exceeds_float64`. `columns_are` is what the message calls a column.
void check_digits(const std::vector<NumberRange>& ranges, std::string_view columns_are);

/// Throws unless all numbers are finite. `rows_are` is what the message calls a row, and `row_number` gives the
/// number from 0 by which it names one.
void check_finite(const Tensor& numbers, std::string_view rows_are,
                  const std::function<int64_t(int64_t)>& row_number = std::identity());

}  // namespace plait::reading
