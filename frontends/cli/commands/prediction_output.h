#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "plait/frontends/data/stream.h"
#include "plait/graph/program.h"

namespace plait::cli {

/// Whether each row of `value` depends on that row of the inputs alone, so that batches give the same results.
bool has_independent_rows(const Value& value);

/// What a line of predictions holds.
struct PredictionColumns {
  std::vector<std::string> labels;  ///< Unless this is empty, a line has the label of its largest number.
  bool with_numbers = true;
  /// Unless this is empty, a header gives these names to the label and the numbers, and each line starts with its
  /// row's place and kept cells.
  std::vector<std::string> names;
};

/// Writes a line of CSV for each row. One that is no example gets empty fields. Only a few results are in memory at a
/// time.
class PredictionWriter {
 public:
  PredictionWriter(const Model& model, const Value& value, PredictionColumns columns,
                   std::function<void(std::string_view)> write);

  /// `feeds` hold the examples of `batch`, and are empty if it has none. A batch without rows leaves them to the feeds.
  void add(const Feeds& feeds, const Batch& batch);

 private:
  void add_header(const Batch& batch);
  void add_results(const Tensor& results);
  void start_line();
  void add_rows_without_examples();

  Value value_;
  Program program_;
  PredictionColumns columns_;
  std::function<void(std::string_view)> write_;
  std::span<const RowOrigin> rows_left_;
  size_t kept_count_ = 0;
  int64_t rows_ = 0;
  std::string lines_;
};

/// `results` with a row of NaN for each of the `rows` that is no example. Integers then become float64.
Tensor with_skipped_rows(const Tensor& results, const std::vector<RowOrigin>& rows);

}  // namespace plait::cli
