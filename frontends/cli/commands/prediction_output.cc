#include "plait/frontends/cli/commands/prediction_output.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "plait/frontends/cli/terminal/console.h"
#include "plait/graph/builtins/builtins.h"
#include "plait/graph/program.h"

namespace plait::cli {
namespace {

/// Writes lines of CSV, and keeps them in step with the rows of the file that was read.
class PredictionPrinter {
 public:
  PredictionPrinter(std::span<const int64_t> skipped, const std::vector<std::string>& labels, bool with_numbers)
      : skipped_(skipped), labels_(labels), with_numbers_(with_numbers) {}

  void add(const Tensor& results) {
    const size_t width = results.rank() == 0 ? 1 : results.row_size();
    visit(results.dtype(), [&]<class Number>(Number) {
      const std::span<const Number> numbers = results.span<Number>();
      for (size_t start = 0; start < numbers.size(); start += width) {
        add_skipped_rows(width);
        add_row(numbers.subspan(start, width));
      }
    });
    add_skipped_rows(width);
    print(std::exchange(lines_, ""));
  }

 private:
  /// A lone empty field is quoted, because most readers of CSV pass over a blank line.
  void add_skipped_rows(size_t width) {
    const size_t fields = (labels_.empty() ? 0 : 1) + (with_numbers_ ? width : 0);
    for (; !skipped_.empty() && skipped_.front() == rows_; skipped_ = skipped_.subspan(1), ++rows_) {
      lines_ += (fields == 1 ? "\"\"" : std::string(fields - 1, ',')) + '\n';
    }
  }

  template <class Number>
  void add_row(std::span<const Number> row) {
    constexpr size_t kBytesAtOnce = 1 << 16;
    ++rows_;
    if (!labels_.empty()) {
      if (std::isnan(row[0])) fail("the model's output for row ", rows_, " is not a number");
      lines_ += labels_.at(std::ranges::max_element(row) - row.begin()) + ",";
    }
    for (size_t i = 0; with_numbers_ && i < row.size(); ++i) fmt::format_to(std::back_inserter(lines_), "{},", row[i]);
    lines_.back() = '\n';
    if (lines_.size() >= kBytesAtOnce) print(std::exchange(lines_, ""));
  }

  std::span<const int64_t> skipped_;
  const std::vector<std::string>& labels_;
  bool with_numbers_;
  int64_t rows_ = 0;
  std::string lines_;
};

/// Whether each row of `value` depends on that row of the inputs alone, so that batches give the same results.
bool has_independent_rows(const Value& value) {
  return value.shape().has_rows() && std::ranges::all_of(live_ancestors({value}, false), [](const Value& node) {
           if (node.is(input_op())) return node.shape().has_rows() || !node.shape().batched();
           if (node.is(parameter_op())) return !node.shape().batched();
           if (node.is(batch_size_op())) return false;
           const BatchRule rule = batch_rule_of(node);
           return rule == BatchRule::row_wise || rule == BatchRule::batch_free;
         });
}

}  // namespace

void print_predictions(const Model& model, const Value& value, const PredictionRows& rows,
                       const std::vector<std::string>& labels, bool with_numbers) {
  constexpr int64_t kResultsAtOnce = 1 << 22;
  PredictionPrinter printer(value.shape().has_rows() ? std::span(rows.skipped) : std::span<const int64_t>(), labels,
                            with_numbers);
  Program program(model, {value});
  program.bind(rows.feeds);
  const int64_t batch_rows = std::max<int64_t>(kResultsAtOnce / std::max<int64_t>(value.shape().count(), 1), 1);
  if (program.rows() <= batch_rows || !has_independent_rows(value)) return printer.add(program.run()[0]);
  std::vector<int64_t> listed;
  for (int64_t row = 0; row < program.rows();) {
    listed.clear();
    while (row < program.rows() && std::ssize(listed) < batch_rows) listed.push_back(row++);
    printer.add(program.run(listed)[0]);
  }
}

Tensor with_skipped_rows(const Tensor& results, const std::vector<int64_t>& skipped) {
  if (skipped.empty()) return results;
  Dims dims = results.dims();
  dims[0] += std::ssize(skipped);
  Tensor all = Tensor::full(dims, NAN, is_real(results.dtype()) ? results.dtype() : DType::float64);
  int64_t begin = 0;
  for (int64_t gaps = 0; gaps <= std::ssize(skipped); ++gaps) {
    const int64_t end = gaps < std::ssize(skipped) ? skipped[gaps] : all.rows();
    all.slice(begin, end).copy_from(results.slice(begin - gaps, end - gaps));
    begin = end + 1;
  }
  return all;
}

}  // namespace plait::cli
