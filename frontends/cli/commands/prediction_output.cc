#include "plait/frontends/cli/commands/prediction_output.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "plait/frontends/data/csv_output.h"
#include "plait/graph/builtins/builtins.h"

namespace plait::cli {

bool has_independent_rows(const Value& value) {
  return value.shape().has_rows() && std::ranges::all_of(live_ancestors({value}, false), [](const Value& node) {
           if (node.is(input_op())) return node.shape().has_rows() || !node.shape().batched();
           if (node.is(parameter_op())) return !node.shape().batched();
           if (node.is(batch_size_op())) return false;
           const BatchRule rule = batch_rule_of(node);
           return rule == BatchRule::row_wise || rule == BatchRule::batch_free;
         });
}

PredictionWriter::PredictionWriter(const Model& model, const Value& value, PredictionColumns columns,
                                   std::function<void(std::string_view)> write)
    : value_(value), program_(model, {value}), columns_(std::move(columns)), write_(std::move(write)) {
  for (std::string& label : columns_.labels) label = csv_field(label);
}

void PredictionWriter::add(const Feeds& feeds, const Batch& batch) {
  constexpr int64_t kResultsAtOnce = 1 << 22;
  if (rows_ == 0 && !columns_.names.empty()) add_header(batch);
  if (value_.shape().has_rows()) rows_left_ = batch.rows;
  if (!feeds.empty()) {
    program_.bind(feeds);
    const int64_t at_once = std::max<int64_t>(kResultsAtOnce / std::max<int64_t>(value_.shape().count(), 1), 1);
    const bool whole = program_.rows() <= at_once || !has_independent_rows(value_);
    if (whole) add_results(program_.run()[0]);
    std::vector<int64_t> listed;
    for (int64_t row = 0; !whole && row < program_.rows();) {
      listed.clear();
      while (row < program_.rows() && std::ssize(listed) < at_once) listed.push_back(row++);
      add_results(program_.run(listed)[0]);
    }
  }
  add_rows_without_examples();
  write_(std::exchange(lines_, ""));
}

void PredictionWriter::add_header(const Batch& batch) {
  kept_count_ = batch.kept_names.size();
  std::vector<std::string> names = batch.kept_names;
  const std::string places = batch.places_are.empty() ? "row" : batch.places_are;
  names.insert(names.begin(), std::ranges::count(names, places) > 0 ? "source_" + places : places);
  for (const std::string& name : columns_.names)
    names.push_back(std::ranges::count(names, name) > 0 ? "predicted_" + name : name);
  for (const std::string& name : names) lines_ += csv_field(name) + ',';
  lines_.back() = '\n';
}

void PredictionWriter::start_line() {
  ++rows_;
  const RowOrigin numbered{std::to_string(rows_)};
  const RowOrigin& origin = rows_left_.empty() ? numbered : rows_left_.front();
  if (!rows_left_.empty()) rows_left_ = rows_left_.subspan(1);
  if (columns_.names.empty()) return;
  lines_ += csv_field(origin.place) + ',';
  for (size_t i = 0; i < kept_count_; ++i) {
    if (i < origin.kept.size() && !origin.kept[i].empty()) lines_ += csv_field(origin.kept[i]);
    lines_ += ',';
  }
}

/// A lone empty field is quoted, because most readers of CSV pass over a blank line.
void PredictionWriter::add_rows_without_examples() {
  const int64_t fields = (columns_.labels.empty() ? 0 : 1) + (columns_.with_numbers ? value_.shape().count() : 0);
  while (!rows_left_.empty() && !rows_left_.front().is_example) {
    start_line();
    lines_ +=
        (fields == 1 && columns_.names.empty() ? "\"\"" : std::string(std::max<int64_t>(fields, 1) - 1, ',')) + '\n';
  }
}

void PredictionWriter::add_results(const Tensor& results) {
  constexpr size_t kBytesAtOnce = 1 << 16;
  const size_t width = results.rank() == 0 ? 1 : results.row_size();
  visit(results.dtype(), [&]<class Number>(Number) {
    const std::span<const Number> numbers = results.span<Number>();
    for (size_t start = 0; start < numbers.size(); start += width) {
      const std::span<const Number> row = numbers.subspan(start, width);
      add_rows_without_examples();
      start_line();
      if (!columns_.labels.empty()) {
        if (std::isnan(row[0])) fail("the model's output for row ", rows_, " is not a number");
        lines_ += columns_.labels.at(std::ranges::max_element(row) - row.begin()) + ",";
      }
      for (size_t i = 0; columns_.with_numbers && i < width; ++i)
        fmt::format_to(std::back_inserter(lines_), "{},", row[i]);
      lines_.back() = '\n';
      if (lines_.size() >= kBytesAtOnce) write_(std::exchange(lines_, ""));
    }
  });
}

Tensor with_skipped_rows(const Tensor& results, const std::vector<RowOrigin>& rows) {
  if (std::ranges::all_of(rows, &RowOrigin::is_example)) return results;
  Dims dims = results.dims();
  dims[0] = std::ssize(rows);
  Tensor all = Tensor::full(dims, NAN, is_real(results.dtype()) ? results.dtype() : DType::float64);
  for (int64_t row = 0, next = 0; row < all.rows(); ++row) {
    if (!rows[row].is_example) continue;
    all.slice(row, row + 1).copy_from(results.slice(next, next + 1));
    ++next;
  }
  return all;
}

}  // namespace plait::cli
