// Learning how a table's examples are filled, scaled and expanded.

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "plait/graph/workers.h"
#include "plait/models/layers.h"
#include "plait/models/table.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

/// A gap among categories is one more category, whose code lies below that of the unseen ones.
constexpr double kGapCode = kUnseenCategory - 1;
constexpr double kSmoothClip = 3;

/// One number for each column of a result, which becomes a constant row.
using PerColumn = std::vector<double>;

Value row_of(const Value& x, const PerColumn& numbers) {
  return x.graph().constant(Tensor::of<double>({std::ssize(numbers)}, numbers));
}

Value columns_of(const Value& x, const Dims& positions) {
  const bool all = std::ssize(positions) == x.shape().fixed(1) &&
                   std::ranges::adjacent_find(positions, std::greater_equal()) == positions.end();
  return all ? x : gather(x, x.graph().constant(Tensor::of<int64_t>({std::ssize(positions)}, positions)), 1);
}

/// Only NaN differs from itself.
Value with_gaps_filled(const Value& x, const Operand& fill) { return where(equal(x, x), x, fill); }

/// The number below which a `share` of the others lie. It reorders them.
double quantile_of(std::vector<double>& numbers, double share) {
  const double place = share * static_cast<double>(numbers.size() - 1);
  const auto below = numbers.begin() + static_cast<std::ptrdiff_t>(place);
  std::ranges::nth_element(numbers, below);
  const double fraction = place - std::floor(place);
  return fraction == 0 ? *below : std::lerp(*below, *std::min_element(below + 1, numbers.end()), fraction);
}

/// The second pass restores the digits that a long sum of large numbers loses.
double exact_mean_of(const std::vector<double>& numbers) {
  const auto count = static_cast<double>(numbers.size());
  const double rough = std::accumulate(numbers.begin(), numbers.end(), 0.0) / count;
  double rest = 0;
  for (const double number : numbers) rest += number - rough;
  return rough + rest / count;
}

/// What `TableEncoding::prepare` computes. Each group lists the positions in an example that its columns read.
struct Preparation {
  Value operator()(const Value& examples) const {
    const Value x = flatten(examples);
    std::vector<Value> parts;
    if (!scaled.empty()) parts.push_back(scaled_numbers(x));
    if (!cyclic.empty()) {
      const Value angles = columns_of(x, cyclic) * row_of(x, frequencies) + row_of(x, phases);
      parts.push_back(sin(with_gaps_filled(angles, 0)));
    }
    if (!flagged.empty()) {
      const Value cells = columns_of(x, flagged);
      parts.push_back(1 - equal(cells, cells));
    }
    if (!one_hot.empty()) parts.push_back(equal(with_gaps_filled(columns_of(x, one_hot), kGapCode), row_of(x, codes)));
    if (!embedded.empty()) {
      const Value cells = with_gaps_filled(columns_of(x, embedded), kGapCode);
      const Value known = where((cells >= kGapCode) * (cells < row_of(x, code_ends)), cells, kUnseenCategory);
      parts.push_back(gather(row_of(x, ids), to_integer(known + row_of(x, id_offsets))));
    }
    return parts.size() == 1 ? parts[0] : concat(parts, 1);
  }

  Value scaled_numbers(const Value& x) const {
    // The square of a larger number could overflow, and the clipped result no longer changes.
    constexpr double kFarOut = 1e6;
    const Value z =
        (with_gaps_filled(columns_of(x, scaled), row_of(x, fills)) - row_of(x, centres)) / row_of(x, spreads);
    if (!robust) return z;
    const Value limited = clip(z, -kFarOut, kFarOut);
    return limited / sqrt(1 + square(limited / kSmoothClip));
  }

  bool robust = false;
  Dims scaled;
  PerColumn fills, centres, spreads;
  Dims cyclic;
  PerColumn frequencies, phases;
  Dims flagged;
  Dims one_hot;
  PerColumn codes;
  Dims embedded;
  PerColumn code_ends;
  PerColumn id_offsets;  ///< Where in `ids` each embedded column has the id of its code 0.
  std::vector<double> ids;
};

class EncodingFitter {
 public:
  EncodingFitter(Tensor rows, const EncodingOptions& options)
      : rows_(std::move(rows)), options_(options), plan_{.robust = options.robust} {}

  /// `at` is the position of the column's first number.
  void add(const TableColumn& column, int64_t at) {
    constexpr double kDaysInYear = 365.25;
    constexpr int64_t kWeekdays = 7;
    if (column.width() == 0) return;
    if (column.kind == ColumnKind::category) return add_category(at, std::ssize(column.categories));
    const auto filled = std::ssize(numbers_at(at));
    if (filled > 0 && filled < rows_.rows()) plan_.flagged.push_back(at);
    if (column.kind == ColumnKind::time) return add_hours(at);
    add_number(at);
    if (column.kind != ColumnKind::date) return;
    add_cycle(at + kDayOfYear, kDaysInYear);
    add_number(at + kDayOfMonth);
    add_category(at + kWeekday, kWeekdays);
    add_hours(at + kHours);
  }

  TableEncoding finish() {
    const auto numbers = static_cast<int64_t>(plan_.scaled.size() + plan_.cyclic.size());
    const auto indicators = static_cast<int64_t>(plan_.flagged.size() + plan_.one_hot.size());
    if (numbers + indicators == 0 && id_counts_.empty()) {
      fail("no feature varies among the training rows, so there is nothing to learn from");
    }
    return {std::move(plan_), numbers, indicators, id_counts_};
  }

 private:
  std::vector<double> cells_at(int64_t at) const {
    std::vector<double> cells(rows_.rows());
    const int64_t width = rows_.row_size();
    visit(rows_.dtype(), [&]<class T>(T) {
      const T* first = rows_.data<T>() + at;
      for (int64_t row = 0; row < std::ssize(cells); ++row) cells[row] = static_cast<double>(first[row * width]);
    });
    return cells;
  }

  std::vector<double> numbers_at(int64_t at) const {
    std::vector<double> numbers = cells_at(at);
    std::erase_if(numbers, [](double number) { return std::isnan(number); });
    return numbers;
  }

  /// The distance from the least to the greatest, or 0 if that is only float64's rounding.
  static double span_of(const std::vector<double>& numbers) {
    if (numbers.empty()) return 0;
    const auto [least, greatest] = std::ranges::minmax(numbers);
    return greatest - least > 0x1p-50 * std::max(-least, greatest) ? greatest - least : 0;
  }

  void add_number(int64_t at) {
    std::vector<double> numbers = numbers_at(at);
    const double span = span_of(numbers);
    if (numbers.empty() || (span == 0 && !options_.keeps_constants)) return;
    const double median = quantile_of(numbers, 0.5);
    plan_.scaled.push_back(at);
    plan_.fills.push_back(median);
    if (span == 0) {
      plan_.centres.push_back(median);
      plan_.spreads.push_back(1);
      return;
    }
    if (options_.robust) {
      const double upper = quantile_of(numbers, 0.75);
      const double range = upper - quantile_of(numbers, 0.25);
      plan_.centres.push_back(median);
      plan_.spreads.push_back(range > 0 ? range : span / 2);
      return;
    }
    const double centre = exact_mean_of(numbers);
    // Dividing by the span keeps the squares of tiny numbers from vanishing.
    for (double& number : numbers) number = std::pow((number - centre) / span, 2);
    plan_.centres.push_back(centre);
    plan_.spreads.push_back(span * std::sqrt(exact_mean_of(numbers)));
  }

  /// A sine and a cosine put the end of a period beside its start.
  void add_cycle(int64_t at, double period) {
    if (span_of(numbers_at(at)) == 0) return;
    for (const double phase : {0.0, std::numbers::pi / 2}) {
      plan_.cyclic.push_back(at);
      plan_.frequencies.push_back(2 * std::numbers::pi / period);
      plan_.phases.push_back(phase);
    }
  }

  void add_hours(int64_t at) {
    constexpr double kHoursInDay = 24;
    add_number(at);
    add_cycle(at, kHoursInDay);
  }

  /// The categories are ordered by how often and how early the rows have them. So neither their spelling nor the
  /// categories of other rows change the model.
  void add_category(int64_t at, int64_t categories) {
    constexpr auto kFirstCode = static_cast<int64_t>(kGapCode);
    Dims counts(categories - kFirstCode);
    Dims seen;
    for (const double cell : cells_at(at)) {
      if (cell < 0 || cell >= static_cast<double>(categories)) continue;
      const auto slot = static_cast<int64_t>(std::isnan(cell) ? kGapCode : cell) - kFirstCode;
      if (counts[slot]++ == 0) seen.push_back(slot);
    }
    if (seen.size() < 2) return;
    std::ranges::stable_sort(seen, std::greater(), [&](int64_t slot) { return counts[slot]; });
    if (!options_.embeds || std::ssize(seen) <= options_.max_one_hot) {
      seen.resize(std::min(std::ssize(seen), options_.max_one_hot));
      plan_.one_hot.insert(plan_.one_hot.end(), seen.size(), at);
      for (const int64_t slot : seen) plan_.codes.push_back(static_cast<double>(slot + kFirstCode));
      return;
    }
    // The categories of a single row share id 0, and so train the vector that unseen ones will get.
    std::erase_if(seen, [&](int64_t slot) { return counts[slot] < 2; });
    if (seen.empty()) return;
    const int64_t start = std::ssize(plan_.ids);
    // A position in `ids` is computed as a real, which must hold it exactly.
    constexpr int64_t kMaxIds = 1 << 24;
    if (start + std::ssize(counts) > kMaxIds) fail("the columns have more than ", kMaxIds, " categories in all");
    plan_.ids.resize(start + counts.size());
    for (size_t i = 0; i < seen.size(); ++i) plan_.ids[start + seen[i]] = static_cast<double>(i + 1);
    plan_.embedded.push_back(at);
    plan_.code_ends.push_back(static_cast<double>(categories));
    plan_.id_offsets.push_back(static_cast<double>(start - kFirstCode));
    id_counts_.push_back(std::ssize(seen) + 1);
  }

  Tensor rows_;
  EncodingOptions options_;
  Preparation plan_;
  Dims id_counts_;
};

}  // namespace

std::string_view to_string(ColumnKind kind) {
  constexpr std::array<std::string_view, 7> kNames = {"number", "truth", "category", "date", "time", "label", "unused"};
  return kNames.at(static_cast<size_t>(kind));
}

int64_t TableColumn::width() const {
  if (kind == ColumnKind::label || kind == ColumnKind::unused) return 0;
  return kind == ColumnKind::date ? kDateParts : 1;
}

Value TableEncoding::embed(const Value& prepared) const {
  constexpr int64_t kEmbeddingWidth = 8;
  constexpr double kInitialDeviation = 0.1;
  if (id_counts.empty()) return prepared;
  int64_t at = numbers + indicators;
  std::vector<Value> parts;
  if (at > 0) parts.push_back(slice(prepared, 1, 0, at));
  for (size_t i = 0; i < id_counts.size(); ++i, ++at) {
    const Value ids = to_integer(slice(prepared, 1, at, at + 1));
    parts.push_back(flatten(
        embedding(ids, text("embedding", i + 1), id_counts[i], kEmbeddingWidth, init::normal(kInitialDeviation))));
  }
  return concat(parts, 1);
}

TableEncoding fit_encoding(const std::vector<TableColumn>& table, const Tensor& rows, const EncodingOptions& options,
                           const Execution& execution) {
  if (rows.rank() < 2 || rows.size() == 0) fail("an encoding is learned from rows, not from ", to_string(rows.dims()));
  if (options.max_one_hot < 1) fail(Setting{"max_one_hot"}, " must be at least 1");
  const std::vector<TableColumn> all_numbers(table.empty() ? rows.row_size() : 0);
  const std::vector<TableColumn>& columns = table.empty() ? all_numbers : table;
  int64_t width = 0;
  for (const TableColumn& column : columns) width += column.width();
  if (width != rows.row_size()) fail("the columns make ", width, " numbers, but each row has ", rows.row_size());

  const Tensor all = gathered(rows, execution);
  EncodingFitter fitter(all.is_pixels() ? all.to_real() : all, options);
  int64_t at = 0;
  for (const TableColumn& column : columns) {
    fitter.add(column, at);
    at += column.width();
  }
  return fitter.finish();
}

}  // namespace plait
