#include "plait/frontends/data/tables/row_reader.h"

#include <algorithm>
#include <charconv>

#include "plait/frontends/data/io/text.h"
#include "plait/frontends/data/tables/cells.h"
#include "plait/frontends/data/tables/dates.h"

namespace plait::reading {

RowReader::RowReader(const Table& table, std::vector<ColumnPlan>& plans, bool learns)
    : table_(table), plans_(plans), learns_(learns) {
  for (const ColumnPlan& plan : plans) {
    numbers_.resize(numbers_.size() + plan.column.width());
    double code = 0;
    for (const std::string& key : plan.column.categories) {
      codes_[plan.position].by_loose_key.emplace(loose_key(key), code);
      codes_[plan.position].by_key.emplace(key, code++);
    }
  }
}

void RowReader::count_unseen(std::string_view cell, const ColumnPlan& plan) {
  Codes& codes = codes_[plan.position];
  if (codes.unseen++ == 0) codes.first_unseen = cell;
}

double RowReader::number_in(std::string_view cell, const ColumnPlan& plan) {
  uint32_t whole = 0;
  const char* end = cell.data() + cell.size();
  if (const auto [stop, error] = std::from_chars(cell.data(), end, whole); error == std::errc() && stop == end)
    return whole;
  if (const std::optional<double> number = parse_amount(cell, plan.decimal_mark)) return *number;
  if (const std::optional<bool> truth = parse_truth(cell)) return *truth ? 1 : 0;
  if (!is_gap(cell) && !is_gap_among_numbers(cell)) count_unseen(cell, plan);
  return NAN;
}

double RowReader::code_of(std::string_view cell, const ColumnPlan& plan) {
  Codes& codes = codes_[plan.position];
  std::string key = category_key(cell);
  if (const auto known = codes.by_key.find(key); known != codes.by_key.end()) return known->second;
  const bool is_code = learns_ && key == "na" && table_.columns[plan.position].holds_short_codes();
  if (is_gap(cell) && !is_code) return NAN;
  if (learns_) {
    if (codes.by_key.size() == kMaxCategories) {
      fail(table_.title(plan.position), " is over the limit of ", kMaxCategories, " categories; leave it out with ",
           Setting{"ignore"});
    }
    const auto code = static_cast<double>(codes.by_key.size());
    codes.by_key.emplace(std::move(key), code);
    return code;
  }
  const auto alike = codes.by_loose_key.find(std::string(loose_key(key)));
  if (alike != codes.by_loose_key.end()) return alike->second;
  count_unseen(cell, plan);
  return kUnseenCategory;
}

void RowReader::read(const Record& record, const Tensor& x, int64_t row) {
  auto next = numbers_.begin();
  for (const ColumnPlan& plan : plans_) {
    const std::string_view cell = unpadded(record.cells[plan.position]);
    switch (plan.column.kind) {
      case ColumnKind::number:
      case ColumnKind::truth:
        *next++ = number_in(cell, plan);
        break;
      case ColumnKind::category:
        *next++ = code_of(cell, plan);
        break;
      case ColumnKind::date: {
        const std::optional<DateNumbers> date = parse_date(cell, plan.day_first);
        next = date ? std::ranges::copy(*date, next).out : std::fill_n(next, int{kDateParts}, NAN);
        break;
      }
      case ColumnKind::time:
        *next++ = parse_time(cell).value_or(NAN);
        break;
      default:
        break;
    }
  }
  visit(x.dtype(), [&]<class T>(T) {
    std::ranges::transform(numbers_, x.data<T>() + row * width(), [](double number) { return static_cast<T>(number); });
  });
}

void RowReader::sort_categories(const Tensor& x) {
  int64_t at = 0;
  for (ColumnPlan& plan : plans_) {
    if (plan.column.kind == ColumnKind::category) {
      const Codes& codes = codes_[plan.position];
      std::vector<double> new_codes(codes.by_key.size());
      for (const auto& [key, code] : std::map(codes.by_key.begin(), codes.by_key.end())) {
        new_codes[static_cast<size_t>(code)] = static_cast<double>(plan.column.categories.size());
        plan.column.categories.push_back(key);
      }
      for (int64_t i = at; i < x.size(); i += width()) {
        if (const double code = x.at(i); code >= 0) x.set(i, new_codes[static_cast<size_t>(code)]);
      }
    }
    at += plan.column.width();
  }
}

std::vector<std::string> RowReader::notes_on_unseen() const {
  std::vector<std::string> notes;
  for (const auto& [position, codes] : codes_) {
    if (codes.unseen == 0) continue;
    notes.push_back(text("In ", table_.title(position), ", ", counted(codes.unseen, "row"),
                         codes.unseen > 1 ? " have" : " has", " a category that training never saw, such as ",
                         in_quotes(codes.first_unseen), "."));
  }
  return notes;
}

Tensor read_numbers(Table& table, const Positions& positions) {
  std::vector<ColumnPlan> plans = number_plans(table, positions);
  table.problems.report();
  RowReader reader(table, plans, false);
  const Tensor numbers = Tensor::uninitialized({table.rows, reader.width()}, DType::float64);
  int64_t row = 0;
  table.for_each_row([&](const Record& record) { reader.read(record, numbers, row++); });
  return numbers;
}

}  // namespace plait::reading
