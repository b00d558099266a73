#include "plait/graph/workers.h"

#include <algorithm>
#include <numeric>

#include "plait/graph/base/random.h"
#include "plait/graph/model.h"

namespace plait {
namespace {

/// Each worker's number, by rank. They travel in halves, which doubles hold exactly.
std::vector<uint64_t> from_each(Workers& workers, uint64_t own) {
  std::vector<double> halves(2 * static_cast<size_t>(workers.size()));
  const auto rank = static_cast<size_t>(workers.rank());
  halves[2 * rank] = static_cast<uint32_t>(own >> 32);
  halves[2 * rank + 1] = static_cast<uint32_t>(own);
  workers.sum(halves.data(), DType::float64, std::ssize(halves));
  std::vector<uint64_t> all;
  for (size_t i = 0; i < halves.size(); i += 2) {
    all.push_back(static_cast<uint64_t>(halves[i]) << 32 | static_cast<uint64_t>(halves[i + 1]));
  }
  return all;
}

Workers& workers_for_spread_rows(const Execution& execution) {
  if (!execution.workers) fail("the rows are spread among workers, but Execution::workers is not set");
  return *execution.workers;
}

}  // namespace

Tensor spread(const Tensor& rows, const Execution& execution) {
  const Workers* workers = execution.workers.get();
  if (workers == nullptr || !rows.defined() || rows.is_spread()) return rows;
  expect_agreement("data", checksum(rows, execution), execution);
  std::vector<int64_t> places;
  for (int64_t row = workers->rank(); row < rows.rows(); row += workers->size()) places.push_back(row);
  const Tensor held = rows.take(places);
  return Tensor::spread_from(held, std::move(places), rows.rows());
}

Tensor joined(const Tensor& own_rows, const Execution& execution) {
  Workers* workers = execution.workers.get();
  if (workers == nullptr) return own_rows;
  const uint64_t kind = checksum(own_rows.slice(0, 0), execution) + static_cast<uint64_t>(own_rows.dtype());
  expect_agreement("sizes or types of a row", kind, execution);
  const std::vector<uint64_t> counts = from_each(*workers, own_rows.rows());
  std::vector<int64_t> places(own_rows.rows());
  std::iota(places.begin(), places.end(), std::reduce(counts.begin(), counts.begin() + workers->rank()));
  return Tensor::spread_from(own_rows, std::move(places),
                             static_cast<int64_t>(std::reduce(counts.begin(), counts.end())));
}

Tensor gathered(const Tensor& tensor, const Execution& execution) {
  if (!tensor.is_spread()) return tensor;
  const Tensor all(tensor.dims(), is_real(tensor.dtype()) ? tensor.dtype() : DType::float64);
  const Tensor held = tensor.held().to(all.dtype());
  const int64_t row_bytes = all.row_size() * size_of(all.dtype());
  for (int64_t row = 0; row < held.rows(); ++row) {
    std::copy_n(held.bytes() + row * row_bytes, row_bytes, all.bytes() + tensor.places()[row] * row_bytes);
  }
  workers_for_spread_rows(execution).sum(all.bytes(), all.dtype(), all.size());
  return all.to(tensor.dtype());
}

uint64_t checksum(const Tensor& tensor, const Execution& execution) {
  const Tensor held = tensor.rank() > 0 ? tensor.held() : tensor.reshaped({tensor.size()});
  const int64_t row_bytes = held.row_size() * size_of(held.dtype());
  uint64_t sum = 0;
  for (int64_t row = 0; row < held.rows(); ++row) {
    const std::string_view bytes(reinterpret_cast<const char*>(held.bytes()) + row * row_bytes, row_bytes);
    sum += Random(std::hash<std::string_view>()(bytes)).bits(tensor.is_spread() ? tensor.places()[row] : row);
  }
  if (tensor.is_spread()) {
    const std::vector<uint64_t> sums = from_each(workers_for_spread_rows(execution), sum);
    sum = std::reduce(sums.begin(), sums.end());
  }
  return Random(sum).fork(to_string(tensor.dims())).bits(0);
}

void expect_agreement(std::string_view what, uint64_t value, const Execution& execution) {
  if (!execution.workers) return;
  const std::vector<uint64_t> all = from_each(*execution.workers, value);
  const auto odd = std::ranges::find_if(all, [&](uint64_t other) { return other != all[0]; });
  if (odd != all.end()) fail("ranks 0 and ", odd - all.begin(), " have different ", what);
}

}  // namespace plait
