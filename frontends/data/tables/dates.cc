#include "plait/frontends/data/tables/dates.h"

#include <algorithm>
#include <chrono>
#include <span>

#include "plait/frontends/data/io/text.h"
#include "plait/frontends/data/tables/cells.h"

namespace plait::reading {
namespace {

constexpr std::array<std::string_view, 12> kMonthNames = {"january",   "february", "march",    "april",
                                                          "may",       "june",     "july",     "august",
                                                          "september", "october",  "november", "december"};
constexpr std::array<std::string_view, 7> kWeekdayNames = {"monday", "tuesday",  "wednesday", "thursday",
                                                           "friday", "saturday", "sunday"};

constexpr bool is_letter(char letter) { return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z'); }

/// Takes the letters that are `wanted` off the front of `text`.
template <class F>
std::string_view take_while(std::string_view& text, const F& wanted) {
  const std::string_view run = text.substr(0, std::ranges::find_if_not(text, wanted) - text.begin());
  text.remove_prefix(run.size());
  return run;
}

std::string_view take_any_of(std::string_view& text, std::string_view letters) {
  return take_while(text, [&](char letter) { return letters.find(letter) != std::string_view::npos; });
}

/// The value of at most eight digits.
int value_of_digits(std::string_view digits) {
  int value = 0;
  for (const char digit : digits) value = 10 * value + (digit - '0');
  return value;
}

/// The position from 1 of the name that `word` spells or shortens, or 0.
int position_of_name(std::string_view word, std::span<const std::string_view> names) {
  for (size_t i = 0; i < names.size() && word.size() >= 3; ++i) {
    if (spells(word, names[i].substr(0, word.size()))) return static_cast<int>(i) + 1;
  }
  return 0;
}

/// Whether `rest` is nothing, or a zone such as "Z", "CET", "+01:00" or "GMT-5".
bool is_time_zone(std::string_view rest) {
  const std::string_view name = take_while(rest, is_letter);
  const bool named = name.size() <= 4 && (name.empty() || spells(name, "z") || spells(name, "utc") ||
                                          spells(name.substr(name.size() - 1), "t"));
  if (take_any_of(rest, "+-").size() == 1) take_any_of(rest, "0123456789:");
  return named && rest.empty();
}

/// A day, a month or a year.
struct DateField {
  int value = 0;
  size_t digits = 0;  ///< 0 for the name of a month.
};

std::optional<DateField> take_date_field(std::string_view& text) {
  constexpr size_t kMaxDigits = 8;
  const std::string_view digits = take_while(text, is_digit);
  if (digits.size() > kMaxDigits) return std::nullopt;
  if (digits.empty()) {
    const int month = position_of_name(take_while(text, is_letter), kMonthNames);
    return month > 0 ? std::optional(DateField{month}) : std::nullopt;
  }
  for (const std::string_view ending : {"st", "nd", "rd", "th"}) {
    if (spells(text.substr(0, 2), ending)) text.remove_prefix(2);
  }
  return DateField{value_of_digits(digits), digits.size()};
}

struct DateFields {
  DateField year, month, day;
};

/// Tells which of three fields is which. `mark` stands between the first two.
DateFields arranged_date(const std::array<DateField, 3>& fields, char mark, bool day_first) {
  const auto& [first, second, third] = fields;
  if (first.digits == 4) return {first, second, third};
  // Where points separate the fields, the day comes first.
  const bool month_second = second.digits == 0 || (first.digits > 0 && (day_first || mark == '.'));
  return month_second ? DateFields{third, second, first} : DateFields{third, first, second};
}

/// Takes a date off the front of `text`.
std::optional<DateFields> take_date(std::string_view& text, bool day_first) {
  constexpr DateField kFirstDay{1, 1};
  const std::optional<DateField> first = take_date_field(text);
  if (!first) return std::nullopt;
  if (const int value = first->value; first->digits == 8) {
    const bool likely_year = value / 10000 >= 1900 && value / 10000 < 2100;
    if (!likely_year) return std::nullopt;
    return DateFields{{value / 10000, 4}, {value / 100 % 100, 2}, {value % 100, 2}};
  }
  const std::string_view mark = take_any_of(text, "-/., ");
  const std::optional<DateField> second = take_date_field(text);
  if (!second) return std::nullopt;
  const bool named = first->digits == 0 || second->digits == 0;
  if (text.empty()) {
    if (first->digits == 0 && second->digits == 4) return DateFields{*second, *first, kFirstDay};
    const bool year_and_month = first->digits == 4 && (named || (second->digits == 2 && (mark == "-" || mark == "/")));
    return year_and_month ? std::optional(DateFields{*first, *second, kFirstDay}) : std::nullopt;
  }
  const std::string_view next_mark = take_any_of(text, "-/., ");
  const std::optional<DateField> third = take_date_field(text);
  if (!third) return std::nullopt;
  if (named) return arranged_date({*first, *second, *third}, ' ', day_first);
  if (mark.empty() || mark != next_mark || mark[0] == ',' || mark[0] == ' ') return std::nullopt;
  // A version such as 1.2.10 is no date.
  if (mark[0] == '.' && third->digits == 2 && first->digits + second->digits < 4) return std::nullopt;
  return arranged_date({*first, *second, *third}, mark[0], day_first);
}

}  // namespace

std::optional<double> parse_time(std::string_view cell) {
  const std::string_view hour_digits = take_while(cell, is_digit);
  if (hour_digits.empty() || hour_digits.size() > 2 || take_any_of(cell, ":").size() != 1) return std::nullopt;
  const std::string_view minute_digits = take_while(cell, is_digit);
  if (minute_digits.size() != 2) return std::nullopt;
  std::optional<double> seconds = 0;
  if (take_any_of(cell, ":").size() == 1) seconds = parse_any_number(take_any_of(cell, "0123456789.,"));
  take_any_of(cell, " ");
  int hours = value_of_digits(hour_digits);
  const bool afternoon = spells(cell.substr(0, 2), "pm");
  if (afternoon || spells(cell.substr(0, 2), "am")) {
    if (hours > 12) return std::nullopt;
    hours = hours % 12 + (afternoon ? 12 : 0);
    cell = unpadded(cell.substr(2));
  }
  const int minutes = value_of_digits(minute_digits);
  if (!seconds || *seconds > 60 || minutes >= 60 || !is_time_zone(cell)) return std::nullopt;
  const double total = (hours * 3600 + minutes * 60 + *seconds) / 3600;
  return total <= 24 ? std::optional(total) : std::nullopt;
}

std::optional<DateNumbers> parse_date(std::string_view cell, bool day_first) {
  namespace chrono = std::chrono;
  // POSIX takes the years 69 to 99 for those of the twentieth century.
  constexpr int kFirstShortYear = 69;
  constexpr size_t kMinSize = 6;
  if (cell.size() < kMinSize) return std::nullopt;
  if (std::string_view rest = cell; position_of_name(take_while(rest, is_letter), kWeekdayNames) > 0) {
    take_any_of(rest, ",. ");
    cell = rest;
  }
  const std::optional<DateFields> fields = take_date(cell, day_first);
  if (!fields) return std::nullopt;
  const auto [year, month, day] = *fields;
  if ((year.digits != 2 && year.digits != 4) || month.digits > 2 || day.digits == 0 || day.digits > 2)
    return std::nullopt;
  const int century = year.digits == 4 ? 0 : year.value < kFirstShortYear ? 2000 : 1900;
  const chrono::year_month_day date{chrono::year(century + year.value), chrono::month(month.value),
                                    chrono::day(day.value)};
  if (!date.ok()) return std::nullopt;

  std::optional<double> hours = 0;
  if (!cell.empty()) {
    if (take_any_of(cell, "Tt, ").empty()) return std::nullopt;
    // ISO 8601's basic form has no colons.
    const bool basic = cell.size() >= 6 && std::ranges::all_of(cell.substr(0, 6), is_digit);
    hours = basic ? parse_time(text(cell.substr(0, 2), ':', cell.substr(2, 2), ':', cell.substr(4))) : parse_time(cell);
    if (!hours) return std::nullopt;
  }
  const chrono::sys_days days(date);
  DateNumbers numbers{};
  numbers[kDaysSince1970] = static_cast<double>(days.time_since_epoch().count());
  numbers[kDayOfYear] = static_cast<double>((days - chrono::sys_days(date.year() / 1 / 1)).count());
  numbers[kDayOfMonth] = day.value - 1;
  numbers[kWeekday] = chrono::weekday(days).iso_encoding() - 1;
  numbers[kHours] = *hours;
  return numbers;
}

}  // namespace plait::reading
