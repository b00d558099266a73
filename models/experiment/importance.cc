#include "plait/models/experiment/importance.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "plait/graph/base/random.h"
#include "plait/graph/program.h"
#include "plait/models/roles.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

/// More columns than this are shuffled in so many groups, and only those of the most important groups are kept.
constexpr size_t kMaxShuffledGroups = 64;
constexpr size_t kKeptGroups = 16;

/// Measures a model's error on some rows, with some of their columns shuffled.
class ShuffleTest {
 public:
  ShuffleTest(const Model& model, const Examples& rows, int64_t copies) : classifies_(!is_real(rows.y.dtype())) {
    const Execution& execution = model.options().execution;
    // Each copy of the rows is shuffled in its own way, which steadies the result for a few rows.
    std::vector<int64_t> repeated;
    std::vector<int64_t> shuffled;
    for (int64_t copy = 0; copy < copies; ++copy) {
      const std::vector<int64_t> order =
          Random(model.options().seed).fork("importance").fork(copy).permutation(rows.rows());
      for (size_t i = 0; i < order.size(); ++i) {
        repeated.push_back(order[i]);
        shuffled.push_back(order[(i + 1) % order.size()]);
      }
    }
    const Tensor x = gathered(rows.x, execution);
    intact_ = x.take(repeated);
    shuffled_ = x.take(shuffled);
    fed_ = intact_.clone();
    y_ = gathered(rows.y, execution).take(repeated).to(classifies_ ? DType::int64 : DType::float64);

    Graph graph = model.graph().clone();
    feeds_ = {{examples_input(graph), fed_}};
    if (classifies_) {
      const Value labels = graph.labels("scored labels");
      feeds_.emplace_back(labels, y_);
      program_.emplace(model, std::vector{cross_entropy(logits_of(graph), labels)});
    } else {
      program_.emplace(model, std::vector{prediction_of(graph)});
    }
    intact_error_ = error();
  }

  double rise(const std::vector<FeatureColumn>& columns, std::span<const size_t> chosen) {
    for (const size_t column : chosen) copy_column(shuffled_, columns[column]);
    const double rise = error() - intact_error_;
    for (const size_t column : chosen) copy_column(intact_, columns[column]);
    return std::isfinite(rise) ? rise : 0;
  }

 private:
  void copy_column(const Tensor& from, const FeatureColumn& column) const {
    const int64_t size = size_of(fed_.dtype());
    const int64_t row_bytes = fed_.row_size() * size;
    for (int64_t at = column.first * size; at < fed_.byte_size(); at += row_bytes) {
      std::memcpy(fed_.bytes() + at, from.bytes() + at, column.width * size);
    }
  }

  double error() {
    const Tensor output = (*program_)(feeds_)[0].to(DType::float64);
    if (classifies_) return output.item();
    double squares = 0;
    for (int64_t i = 0; i < y_.size(); ++i) squares += std::pow(output.data<double>()[i] - y_.data<double>()[i], 2);
    return std::sqrt(squares / static_cast<double>(y_.size()));
  }

  bool classifies_;
  Tensor intact_;
  Tensor shuffled_;
  Tensor fed_;
  Tensor y_;
  Feeds feeds_;
  std::optional<Program> program_;
  double intact_error_ = 0;
};

/// Splits the `candidates` evenly into `count` groups, and returns them with their rises, the greatest first.
std::vector<std::pair<double, std::span<const size_t>>> ranked_groups(ShuffleTest& test,
                                                                      const std::vector<FeatureColumn>& columns,
                                                                      std::span<const size_t> candidates,
                                                                      size_t count) {
  std::vector<std::pair<double, std::span<const size_t>>> groups;
  for (size_t i = 0; i < count; ++i) {
    const size_t begin = i * candidates.size() / count;
    const std::span<const size_t> group = candidates.subspan(begin, (i + 1) * candidates.size() / count - begin);
    groups.emplace_back(test.rise(columns, group), group);
  }
  std::ranges::stable_sort(groups, [](const auto& a, const auto& b) { return a.first > b.first; });
  return groups;
}

int64_t affordable_rows(const Model& model, const Examples& rows, size_t columns) {
  constexpr int64_t kMaxMultiplications = 5'000'000'000;
  constexpr int64_t kMaxElements = 1 << 21;
  constexpr int64_t kMinRows = 32;
  int64_t passes = 1;
  for (; columns > kMaxShuffledGroups; columns /= kMaxShuffledGroups / kKeptGroups) passes += kMaxShuffledGroups;
  passes += static_cast<int64_t>(columns);
  const int64_t by_work = kMaxMultiplications / passes / (model.weights().size() + 1);
  return std::max(std::min(by_work, kMaxElements / rows.x.row_size()), kMinRows);
}

}  // namespace

std::vector<FeatureColumn> feature_columns(const Schema& schema) {
  std::vector<FeatureColumn> columns;
  if (schema.example.size() != 1 || schema.form == Form::images) return columns;
  int64_t first = 0;
  for (const TableColumn& column : schema.table) {
    if (column.width() > 0) columns.push_back({&column, column.name, first, column.width()});
    first += column.width();
  }
  const bool is_named = std::ssize(schema.columns) == schema.example[0];
  for (int64_t i = 0; schema.table.empty() && i < schema.example[0]; ++i) {
    columns.push_back({.name = is_named ? schema.columns[i] : text(i + 1), .first = i});
  }
  return columns;
}

std::vector<Importance> column_importance(const Model& model, const Examples& rows,
                                          const std::vector<FeatureColumn>& columns, int64_t max_rows) {
  constexpr int64_t kMaxCopies = 5;
  max_rows = std::min(max_rows, affordable_rows(model, rows, columns.size()));
  ShuffleTest test(model, rows.sample(max_rows), std::clamp<int64_t>(max_rows / rows.rows(), 1, kMaxCopies));
  std::vector<size_t> candidates(columns.size());
  std::iota(candidates.begin(), candidates.end(), 0);
  while (candidates.size() > kMaxShuffledGroups) {
    const auto groups = ranked_groups(test, columns, candidates, kMaxShuffledGroups);
    std::vector<size_t> kept;
    for (size_t i = 0; i < kKeptGroups; ++i) kept.insert(kept.end(), groups[i].second.begin(), groups[i].second.end());
    candidates = std::move(kept);
  }
  std::vector<Importance> ranking;
  for (const auto& [rise, group] : ranked_groups(test, columns, candidates, candidates.size())) {
    ranking.push_back({group[0], rise});
  }
  return ranking;
}

}  // namespace plait
