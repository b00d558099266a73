#include "plait/models/experiment/validation.h"

#include <algorithm>
#include <cmath>

namespace plait {
namespace {

/// The rows in the order of their labels. Rows with equal labels come in random order.
std::vector<int64_t> rows_by_label(const Examples& examples, Random random) {
  std::vector<int64_t> rows = random.fork("order").permutation(examples.rows());
  if (!examples.labelled()) return rows;
  const Tensor labels = examples.y.to(DType::float64);
  const double* const numbers = labels.data<double>();
  std::ranges::stable_sort(rows, {},
                           [numbers, width = labels.row_size()](int64_t row) { return numbers[row * width]; });
  return rows;
}

/// Takes the `drawn` rows out of `train`, and returns them. A class that would lose all its rows keeps one.
Examples take_out_rows(Examples& train, int64_t classes, const std::vector<bool>& drawn) {
  const int64_t* const labels = classes > 0 && train.labelled() ? train.y.data<int64_t>() : nullptr;
  const auto class_of = [&](int64_t row) { return labels != nullptr ? labels[row] : 0; };
  std::vector<int64_t> rows_left(std::max<int64_t>(classes, 1));
  for (int64_t row = 0; row < train.rows(); ++row) ++rows_left.at(class_of(row));
  std::vector<int64_t> taken;
  for (int64_t row = 0; row < train.rows(); ++row) {
    const bool leaves = drawn[row] && rows_left[class_of(row)] > 1;
    if (!leaves) continue;
    --rows_left[class_of(row)];
    taken.push_back(row);
  }
  if (taken.empty()) return {};
  Examples part = train.take(taken);
  train = train.without(taken);
  return part;
}

}  // namespace

Split with_validation_rows(Split data, double share, Random random) {
  const std::vector<int64_t> order = rows_by_label(data.train, random);
  const int64_t rows = data.train.rows();
  const int64_t count = std::clamp<int64_t>(std::llround(share * static_cast<double>(rows)), 1,
                                            std::min(rows, data.train.max_held_rows()));
  std::vector<bool> drawn(rows);
  for (int64_t stratum = 0; stratum < count; ++stratum) {
    const int64_t begin = stratum * rows / count;
    drawn[order[begin + random.below((stratum + 1) * rows / count - begin, stratum)]] = true;
  }
  data.validation = take_out_rows(data.train, data.classes(), drawn);
  return data;
}

Split with_fold_as_test(Split data, int64_t fold, int64_t folds, Random random) {
  const std::vector<int64_t> order = rows_by_label(data.train, random);
  const int64_t rows = data.train.rows();
  std::vector<bool> drawn(rows);
  for (int64_t begin = 0; begin < rows; begin += folds) {
    // Classes are shuffled already, but neighbouring amounts would go to the same folds whatever the seed.
    const bool turns = data.classes() == 0 && begin + folds <= rows;
    const int64_t place = begin + (fold + (turns ? random.below(folds, begin) : 0)) % folds;
    if (place < rows) drawn[order[place]] = true;
  }
  data.test = take_out_rows(data.train, data.classes(), drawn);
  return data;
}

}  // namespace plait
