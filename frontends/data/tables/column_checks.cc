// Checking that a column's cells fit its kind, and settling what they leave open.

#include <algorithm>
#include <optional>

#include "plait/frontends/data/io/text.h"
#include "plait/frontends/data/tables/cells.h"
#include "plait/frontends/data/tables/column_plan.h"

namespace plait::reading {
namespace {

bool holds_numbers(ColumnKind kind) { return kind == ColumnKind::number || kind == ColumnKind::truth; }

class ColumnChecker {
 public:
  ColumnChecker(Table& table, Gaps gaps) : table_(table), gaps_(gaps) {
    // Words may look like numbers or dates now and then, so only columns that are mostly such give evidence.
    for (const Column& column : table.columns) {
      const auto shows = [&](Trait type, Trait notation) {
        return 2 * column.count(type) > column.filled() && column.count(notation) > 0;
      };
      has_points_ |= shows(Trait::number, Trait::needs_point);
      has_commas_ |= shows(Trait::number, Trait::needs_comma);
      has_days_first_ |= shows(Trait::date, Trait::needs_day_first);
      has_months_first_ |= shows(Trait::date, Trait::needs_month_first);
    }
  }

  void check(ColumnPlan& plan) {
    if (plan.column.width() == 0 || plan.column.kind == ColumnKind::category) return;
    check_cells(plan);
    if (holds_numbers(plan.column.kind)) settle_decimal_mark(plan);
    if (plan.column.kind == ColumnKind::date) settle_order(plan);
  }

 private:
  std::string quoted(size_t position, Trait trait) const {
    const Cell& cell = table_.columns[position].first(trait);
    return text(in_quotes(cell.text), " in ", table_.place(position, cell));
  }

  Setting setting_for(size_t position, std::string_view kind) const {
    const std::string& name = table_.columns[position].name;
    return {"columns", text(name.empty() ? std::to_string(position + 1) : printable(name), '=', kind)};
  }

  bool fits(Trait type, ColumnKind kind, const Column& column) const {
    if (type == Trait::gap || type == Trait::gap_among_numbers) return gaps_ == Gaps::allowed;
    if (kind == ColumnKind::time) return type == Trait::time;
    if (kind == ColumnKind::date) {
      return type == Trait::date || (type == Trait::number && column.count(type) == column.count(Trait::compact_date));
    }
    // Beside "yes" and "no", a new word is an unseen category. Beside 0 and 1 it is a mistake.
    if (kind == ColumnKind::truth)
      return type == Trait::number || type == Trait::truth || column.count(Trait::number) == 0;
    return type == Trait::number;
  }

  void check_cells(const ColumnPlan& plan) {
    const Column& column = table_.columns[plan.position];
    const Cell* first = nullptr;
    int64_t misfits = 0;
    for (const Trait type :
         {Trait::gap, Trait::gap_among_numbers, Trait::number, Trait::truth, Trait::date, Trait::time, Trait::word}) {
      if (column.count(type) == 0 || fits(type, plan.column.kind, column)) continue;
      misfits += column.count(type);
      if (first == nullptr || column.first(type).line < first->line) first = &column.first(type);
    }
    if (first == nullptr) return;
    table_.problems.add(text(table_.place(plan.position, *first), ": ", complaint(plan, *first),
                             misfits > 1 ? text(" (one of ", misfits, " such cells)") : "", advice(plan, *first)));
  }

  static std::string complaint(const ColumnPlan& plan, const Cell& cell) {
    if (cell.text.empty()) return "the cell is empty";
    if (!holds_numbers(plan.column.kind)) return text(in_quotes(cell.text), " is not a ", to_string(plan.column.kind));
    const bool has_digits = parse_amount(cell.text, '.') || parse_amount(cell.text, ',');
    return in_quotes(cell.text) +
           (has_digits ? " is too large, or has the wrong decimal mark" : " is not a finite number");
  }

  std::string advice(const ColumnPlan& plan, const Cell& cell) const {
    if (is_gap(cell.text)) return "";
    if (!table_.has_header() && cell.line == table_.layout.first_data_line) {
      return text(", so if this line is a header, give ", Setting{"header", "true"});
    }
    if (!plan.is_inferred) return "";
    return text(", so correct or empty it, or give ", setting_for(plan.position, "category"));
  }

  void settle_decimal_mark(ColumnPlan& plan) {
    const size_t position = plan.position;
    const Column& column = table_.columns[position];
    if (column.count(Trait::other_unit) > 0) {
      table_.problems.add(
          text(quoted(position, Trait::other_unit), " has another unit than ", quoted(position, Trait::unit)));
    }
    const std::string advice =
        text(", so give ", Setting{"decimal_comma", "false"}, " or ", Setting{"decimal_comma", "true"});
    const bool point = column.count(Trait::needs_point) > 0;
    const bool comma = column.count(Trait::needs_comma) > 0;
    const bool unclear = column.count(Trait::unclear_point) + column.count(Trait::unclear_comma) > 0;
    // Semicolons go with decimal commas, and other separators with decimal points.
    const Trait unusual = table_.likely_mark == ',' ? Trait::unclear_point : Trait::unclear_comma;
    Notation& notation = plan.column.notation;
    plan.decimal_mark = table_.likely_mark;
    if (table_.mark_is_stated) {
      if (notation == Notation::unknown)
        notation = plan.decimal_mark == ',' ? Notation::decimal_comma : Notation::decimal_point;
    } else if (point && comma) {
      table_.problems.add(text(quoted(position, Trait::needs_comma), " has a decimal comma, but ",
                               quoted(position, Trait::needs_point), " has a point"));
    } else if (point || comma) {
      plan.decimal_mark = comma ? ',' : '.';
    } else if (has_points_ != has_commas_) {
      plan.decimal_mark = has_commas_ ? ',' : '.';
    } else if (column.count(unusual) > 0) {
      if (notation == Notation::unknown)
        table_.problems.add(quoted(position, unusual) + " may be thousands or a fraction" + advice);
      plan.decimal_mark = notation == Notation::decimal_comma ? ',' : '.';
    }
    const bool has_thousands = column.count(plan.decimal_mark == ',' ? Trait::unclear_point : Trait::unclear_comma) > 0;
    if (unclear && has_thousands)
      notation = plan.decimal_mark == ',' ? Notation::decimal_comma : Notation::decimal_point;
  }

  void settle_order(ColumnPlan& plan) {
    const size_t position = plan.position;
    const Column& column = table_.columns[position];
    const bool day = column.count(Trait::needs_day_first) > 0;
    const bool month = column.count(Trait::needs_month_first) > 0;
    const bool unclear = column.count(Trait::unclear_order) > 0;
    Notation& notation = plan.column.notation;
    if (day && month) {
      return table_.problems.add(text(quoted(position, Trait::needs_day_first), " has its day first, but ",
                                      quoted(position, Trait::needs_month_first), " its month"));
    }
    if (plan.notation_is_stated) {
      if (notation == Notation::day_first ? month : day) {
        table_.problems.add(text(quoted(position, day ? Trait::needs_day_first : Trait::needs_month_first), " has its ",
                                 day ? "day" : "month", " first, against ", Setting{"columns"}));
      }
    } else if (day || month) {
      notation = day ? Notation::day_first : Notation::month_first;
    } else if (unclear && has_days_first_ != has_months_first_) {
      notation = has_days_first_ ? Notation::day_first : Notation::month_first;
    } else if (unclear && notation == Notation::unknown) {
      table_.problems.add(text(quoted(position, Trait::unclear_order), " may have its day or its month first, so give ",
                               setting_for(position, "day-first"), " or ", setting_for(position, "month-first")));
    }
    plan.day_first = notation == Notation::day_first;
  }

  Table& table_;
  Gaps gaps_;
  bool has_points_ = false;
  bool has_commas_ = false;
  bool has_days_first_ = false;
  bool has_months_first_ = false;
};

}  // namespace

void check_columns(Table& table, std::vector<ColumnPlan>& plans, Gaps gaps) {
  ColumnChecker checker(table, gaps);
  for (ColumnPlan& plan : plans) checker.check(plan);
}

std::vector<ColumnPlan> number_plans(Table& table, const Positions& positions) {
  std::vector<ColumnPlan> plans;
  plans.reserve(positions.size());
  for (const size_t position : positions) plans.push_back({position});
  check_columns(table, plans, Gaps::refused);
  return plans;
}

}  // namespace plait::reading
