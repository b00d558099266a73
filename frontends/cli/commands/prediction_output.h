#pragma once

#include <string>
#include <vector>

#include "plait/graph/model.h"

namespace plait::cli {

/// The rows to predict for.
struct PredictionRows {
  Feeds feeds;
  std::vector<int64_t> skipped;  ///< The positions, in ascending order, of the file's rows that the feeds lack.
};

/// Prints a line of CSV for each row: the label of the largest number of `value`, if there are `labels`, and then the
/// numbers, if they are wanted. A skipped row gets empty fields. Only a batch of results is in memory at a time.
void print_predictions(const Model& model, const Value& value, const PredictionRows& rows,
                       const std::vector<std::string>& labels, bool with_numbers);

/// `results` with a row of NaN at each skipped position. Integers then become float64.
Tensor with_skipped_rows(const Tensor& results, const std::vector<int64_t>& skipped);

}  // namespace plait::cli
