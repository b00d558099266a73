#include "plait/models/dataset.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "plait/graph/base/error.h"
#include "plait/graph/base/random.h"
#include "plait/graph/workers.h"

namespace plait {
namespace {

std::vector<int64_t> order_of_drawing(int64_t rows, uint64_t seed) {
  return Random(seed).fork("hold out").permutation(rows);
}

/// Draws `count` training rows, or as many as leave each class a row.
HeldOut draw_held_rows(const Dataset& data, int64_t count, uint64_t seed) {
  const bool has_classes = data.is_classification() && data.train.labelled();
  const auto class_of = [&](int64_t row) { return has_classes ? data.train.y.data<int64_t>()[row] : 0; };
  std::vector<int64_t> rows_left(std::max<size_t>(data.classes.size(), 1));
  for (int64_t row = 0; row < data.train.rows(); ++row) ++rows_left.at(class_of(row));

  HeldOut held{.rows = data.train.rows(), .seed = seed};
  for (const int64_t row : order_of_drawing(held.rows, seed)) {
    if (held.count == count) break;
    if (rows_left[class_of(row)] == 1) {
      held.spared.push_back(row);
    } else {
      --rows_left[class_of(row)];
      ++held.count;
    }
  }
  return held;
}

/// Repeats the draw, and lists the rows that were held out, or those that were not.
std::vector<int64_t> rows_on_side(const HeldOut& held, bool held_side) {
  const std::unordered_set<int64_t> spared(held.spared.begin(), held.spared.end());
  std::vector<bool> is_held(held.rows);
  int64_t left = held.count;
  for (const int64_t row : order_of_drawing(held.rows, held.seed)) {
    if (left == 0) break;
    if (spared.contains(row)) continue;
    is_held[row] = true;
    --left;
  }
  std::vector<int64_t> rows;
  for (int64_t row = 0; row < held.rows; ++row) {
    if (is_held[row] == held_side) rows.push_back(row);
  }
  return rows;
}

/// Keeps the rows whose class has a new number that is not negative, and gives them that number as their label.
Examples renumbered_rows(const Examples& examples, const std::vector<int64_t>& new_numbers) {
  if (!examples.labelled()) return {};
  std::vector<int64_t> rows;
  for (int64_t row = 0; row < examples.rows(); ++row) {
    if (new_numbers.at(examples.y.data<int64_t>()[row]) >= 0) rows.push_back(row);
  }
  Examples kept = examples.take(rows);
  for (int64_t& label : kept.y.span<int64_t>()) label = new_numbers[label];
  return kept;
}

int64_t rows_in_overview(const Tensor& x) {
  constexpr int64_t kElements = 1 << 22;
  constexpr int64_t kMinRows = 32;
  // Half of the rows at most, so that the sample is always a copy and has the type of one.
  return std::min(std::max(kElements / std::max<int64_t>(x.row_size(), 1), kMinRows), (x.rows() + 1) / 2);
}

int64_t rows_for_share(const Dataset& data, double share) {
  if (!(share > 0 && share < 1)) fail("the share of rows to hold out must lie between 0 and 1, not ", share);
  const int64_t wanted = std::llround(share * static_cast<double>(data.train.rows()));
  return std::max<int64_t>(std::min(wanted, data.train.max_held_rows()), 1);
}

/// Drops the categories that the `kept` rows of `x` lack, and renumbers those of all its rows.
void keep_categories_of(const Tensor& kept, TableColumn& column, int64_t at, const Tensor& x) {
  std::vector<double> new_codes(column.categories.size(), kUnseenCategory);
  for (int64_t i = at; i < kept.size(); i += kept.row_size()) {
    if (const double code = kept.at(i); code >= 0) new_codes.at(static_cast<size_t>(code)) = 0;
  }
  std::vector<std::string> categories;
  for (size_t code = 0; code < new_codes.size(); ++code) {
    if (new_codes[code] == kUnseenCategory) continue;
    new_codes[code] = static_cast<double>(categories.size());
    categories.push_back(std::move(column.categories[code]));
  }
  column.categories = std::move(categories);
  for (int64_t i = at; i < x.size(); i += x.row_size()) {
    if (const double code = x.at(i); code >= 0) x.set(i, new_codes.at(static_cast<size_t>(code)));
  }
}

/// Gives the rows the codes that they will get when they are read for the model, so that it knows them by checksum.
void forget_held_categories(Dataset& data, const HeldOut& held, const Execution& execution) {
  const Tensor kept = gathered(data.train.x.take(held.train_rows()), execution);
  data.train.x = data.train.x.clone();
  int64_t at = 0;
  for (TableColumn& column : data.table) {
    if (column.kind == ColumnKind::category) keep_categories_of(kept, column, at, data.train.x.held());
    at += column.width();
  }
}

void move_to_test_part(Dataset& data, const HeldOut& held) {
  const std::vector<int64_t> test_rows = held.test_rows();
  data.test = data.train.take(test_rows);
  data.train = data.train.without(test_rows);
  const RowPlaces places = std::exchange(data.train_places, nullptr);
  data.test_places = nullptr;
  if (places) {
    const auto origins = std::make_shared<const std::vector<int64_t>>(test_rows);
    data.test_places = [places, origins](int64_t row) {
      return row < std::ssize(*origins) ? places((*origins)[row]) : "";
    };
  }
  data.skipped_rows.clear();
}

}  // namespace

DType Examples::precision() const {
  return (mapped ? mapped->dtype : x.dtype()) == DType::float64 || y.dtype() == DType::float64 ? DType::float64
                                                                                               : DType::float32;
}

Examples Examples::slice(int64_t begin, int64_t end) const {
  return {x.slice(begin, end), labelled() ? y.slice(begin, end) : Tensor(), begin == 0 ? mapped : nullptr};
}

Examples Examples::take(std::span<const int64_t> rows) const {
  const Tensor taken = x.take(rows);
  return {mapped && !x.is_pixels() ? taken.to(mapped->dtype) : taken, labelled() ? y.take(rows) : Tensor()};
}

Examples Examples::without(std::span<const int64_t> rows) const {
  const int64_t left = this->rows() - std::ssize(rows);
  if (!mapped) {
    std::vector<int64_t> others;
    others.reserve(left);
    for (int64_t row = 0; row < this->rows(); ++row) {
      if (!rows.empty() && rows.front() == row) {
        rows = rows.subspan(1);
      } else {
        others.push_back(row);
      }
    }
    return take(others);
  }
  std::vector<RowMove> moves;
  for (int64_t row = left; row < this->rows(); ++row) {
    if (!std::ranges::binary_search(rows, row)) moves.push_back({row, rows[moves.size()]});
  }
  const auto with_moves = [moves, earlier = mapped](std::span<const RowMove> later) {
    std::vector<RowMove> all = moves;
    all.insert(all.end(), later.begin(), later.end());
    return earlier->with_moves(all);
  };
  Dims dims = x.dims();
  dims[0] = left;
  const Tensor view = with_moves({}).slice(0, left).reshaped(dims);
  const Tensor labels = labelled() ? y.slice(0, left).clone() : Tensor();
  for (const RowMove& move : labelled() ? moves : std::vector<RowMove>()) {
    labels.slice(move.to, move.to + 1).copy_from(y.slice(move.from, move.from + 1));
  }
  return {x.is_pixels() ? view.as_pixels() : view, labels,
          std::make_shared<MappedRows>(MappedRows{with_moves, mapped->dtype})};
}

int64_t Examples::max_held_rows() const {
  // The place of such a row takes memory too, up to the ends of its pages.
  constexpr int64_t kMaxBytes = 40 << 20;
  constexpr int64_t kPageBytes = 4096;
  constexpr int64_t kMinRows = 50;
  return mapped ? std::max(kMaxBytes / (x.row_size() * size_of(x.dtype()) + kPageBytes), kMinRows) : rows();
}

Examples Examples::overview() const { return mapped ? sample(rows_in_overview(x)) : *this; }

uint64_t Examples::checksum(const Execution& execution) const { return plait::checksum(overview().x, execution); }

Examples Examples::sample(int64_t count) const {
  if (count >= rows()) return *this;
  std::vector<int64_t> chosen(count);
  for (int64_t i = 0; i < count; ++i) chosen[i] = i * rows() / count;
  return take(chosen);
}

std::ostream& operator<<(std::ostream& out, const PixelRange& range) {
  return out << range.black << " to " << range.white;
}

bool HeldOut::applies_to(const Examples& examples) const {
  if (count == 0 || examples.rows() < rows) return false;
  // The rows may have been mapped when they were divided and not now, or the reverse.
  const Examples divided = examples.slice(0, rows);
  if (plait::checksum(divided.sample(rows_in_overview(divided.x)).x, {}) == checksum) return true;
  const bool was_mapped = divided.mapped && count <= divided.max_held_rows();
  return !was_mapped && plait::checksum(divided.x, {}) == checksum;
}

std::vector<int64_t> HeldOut::test_rows() const { return rows_on_side(*this, true); }

std::vector<int64_t> HeldOut::train_rows() const { return rows_on_side(*this, false); }

Dataset hold_out(Dataset data, double share, uint64_t seed, const Execution& execution) {
  const int64_t rows = data.train.rows();
  HeldOut held = draw_held_rows(data, rows_for_share(data, share), seed);
  if (held.count == 0) fail(data.name, ": too few rows (", rows, ") to hold any out; give ", Setting{"test_data"});
  const bool recorded = execution.workers || !data.train.x.is_spread();
  if (recorded) held.checksum = data.train.checksum(execution);

  move_to_test_part(data, held);
  data.notes.push_back(text("Held out ", held.count, " of the ", rows, " rows, drawn with seed ", seed, "."));
  data.held_out = recorded ? std::move(held) : HeldOut();
  return data;
}

Dataset with_test_part(Dataset data, uint64_t seed, const Execution& execution, double share) {
  if (!data.test.empty()) return data;
  // One rank cannot check rows that are spread, but the reader checked them while they were whole.
  const HeldOut& held = data.held_out;
  if (held.count > 0 && held.rows == data.train.rows() && (data.train.x.is_spread() || held.applies_to(data.train))) {
    move_to_test_part(data, held);
    data.notes.push_back(text("The model was trained on this data, so the same ", held.count, " of the ", held.rows,
                              " rows are held out again."));
    return data;
  }
  if (!data.table_is_fitted && std::ranges::count(data.table, ColumnKind::category, &TableColumn::kind) > 0) {
    forget_held_categories(data, draw_held_rows(data, rows_for_share(data, share), seed), execution);
  }
  data = hold_out(std::move(data), share, seed, execution);
  data.notes.back().insert(0, "There is no test data. ");
  return data;
}

Dataset select_classes(Dataset data, const std::vector<std::string>& classes) {
  std::unordered_map<std::string_view, size_t> old_numbers;
  for (size_t i = 0; i < data.classes.size(); ++i) old_numbers.emplace(data.classes[i], i);
  std::vector<int64_t> new_numbers(data.classes.size(), -1);
  int64_t next_number = 0;
  for (const std::string& name : classes) {
    const auto found = old_numbers.find(name);
    if (found == old_numbers.end()) fail(data.name, " has no class '", name, "'");
    if (std::exchange(new_numbers[found->second], next_number++) >= 0) fail("the class '", name, "' is named twice");
  }
  data.skipped_rows.clear();
  data.train_places = data.test_places = nullptr;
  data.train = renumbered_rows(data.train, new_numbers);
  data.test = renumbered_rows(data.test, new_numbers);
  data.classes = classes;
  return data;
}

}  // namespace plait
