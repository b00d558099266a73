#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "plait/models/table.h"

namespace plait::reading {

using DateNumbers = std::array<double, kDateParts>;

/// A date, with or without a time: 2024-03-31, 20240331, 2024-03, 31 March 2024, Mar 31, 2024, or 31/3/24 if
/// `day_first` and else 3/31/24. The time counts as it is written, whatever zone follows it.
std::optional<DateNumbers> parse_date(std::string_view cell, bool day_first);

/// The hours since midnight of a time such as 14:30, 14:30:05.2 or 2:30 PM.
std::optional<double> parse_time(std::string_view cell);

}  // namespace plait::reading
