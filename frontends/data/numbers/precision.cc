#include "plait/frontends/data/numbers/precision.h"

#include <algorithm>
#include <cmath>

namespace plait::reading {

double NumberRange::magnitude() const { return std::max(std::abs(least), std::abs(greatest)); }

bool NumberRange::is_constant() const { return greatest - least <= 0x1p-50 * magnitude(); }

bool NumberRange::needs_float64() const {
  // Beyond this ratio, fewer than 12 of float32's 24 bits tell the numbers apart.
  constexpr double kMaxSizeOverSpan = 0x1p12;
  return !is_constant() && magnitude() > kMaxSizeOverSpan * (greatest - least);
}

bool NumberRange::exceeds_float64() const {
  return magnitude() >= 0x1p53 && magnitude() <= 0x1p64 && magnitude() > 0x1p41 * (greatest - least);
}

std::vector<NumberRange> column_ranges(const std::vector<Tensor>& blocks) {
  const int64_t width = blocks.at(0).row_size();
  std::vector<NumberRange> ranges(width, {HUGE_VAL, -HUGE_VAL});
  for (const Tensor& block : blocks) {
    visit(block.dtype(), [&]<class T>(T) {
      const T* end = block.data<T>() + block.size();
      for (const T* row = block.data<T>(); row < end; row += width) {
        for (int64_t column = 0; column < width; ++column) {
          const auto number = static_cast<double>(row[column]);
          ranges[column] = {std::min(ranges[column].least, number), std::max(ranges[column].greatest, number)};
        }
      }
    });
  }
  return ranges;
}

void check_digits(const std::vector<NumberRange>& ranges, std::string_view columns_are) {
  const auto blurred = std::ranges::find_if(ranges, &NumberRange::exceeds_float64);
  if (blurred == ranges.end()) return;
  fail("the numbers of ", columns_are, ' ', blurred - ranges.begin() + 1, ", near ", blurred->least,
       ", agree in nearly all of the 16 digits that can be kept; subtract their common part, or leave them out");
}

void check_finite(const Tensor& numbers, std::string_view rows_are, const std::function<int64_t(int64_t)>& row_number) {
  if (!is_real(numbers.dtype())) return;
  visit_real(numbers.dtype(), [&]<class T>(T) {
    const std::span<T> values = numbers.span<T>();
    const auto bad = std::ranges::find_if(values, [](T value) { return !std::isfinite(value); });
    if (bad == values.end()) return;
    const int64_t position = bad - values.begin();
    fail(rows_are, ' ', row_number(position / numbers.row_size()) + 1, " has a number that is not finite in ",
         numbers.dtype(), " (", *bad, ", its element ", position % numbers.row_size() + 1, ")");
  });
}

}  // namespace plait::reading
