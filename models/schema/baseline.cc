// The constant answer that a model has to beat.

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "plait/models/dataset.h"

namespace plait {

int64_t commonest_label(std::span<const int64_t> labels) {
  std::unordered_map<int64_t, int64_t> counts;
  for (const int64_t label : labels) ++counts[label];
  const auto rank = [](const auto& entry) { return std::pair(-entry.second, entry.first); };
  return counts.empty() ? 0 : std::ranges::min_element(counts, {}, rank)->first;
}

std::vector<double> mean_targets(const Tensor& targets) {
  constexpr int64_t kElementsAtOnce = 1 << 20;
  const int64_t width = targets.row_size();
  const int64_t at_once = kElementsAtOnce / std::max<int64_t>(width, 1) + 1;
  std::vector<double> means(width);
  for (int64_t begin = 0; begin < targets.rows(); begin += at_once) {
    const Tensor part = targets.slice(begin, std::min(begin + at_once, targets.rows())).to(DType::float64);
    const double* number = part.data<double>();
    for (int64_t row = 0; row < part.rows(); ++row) {
      for (double& mean : means) mean += *number++;
    }
  }
  for (double& mean : means) mean /= static_cast<double>(targets.rows());
  return means;
}

Baseline baseline_of(const Dataset& data) {
  const Tensor& y = data.train.y;
  if (data.train.empty() || !y.defined() || y.is_spread()) return {};
  if (is_real(y.dtype())) {
    std::vector<double> means = mean_targets(y);
    if (!std::ranges::all_of(means, [](double mean) { return std::isfinite(mean); })) return {};
    return {.means = std::move(means)};
  }
  const Tensor labels = y.to(DType::int64);
  const int64_t label = commonest_label(labels.span<int64_t>());
  if (label < 0 || label >= std::ssize(data.classes)) return {};
  return {.commonest = data.classes[label]};
}

}  // namespace plait
