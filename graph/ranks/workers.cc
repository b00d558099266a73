#include "plait/graph/workers.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "plait/graph/base/random.h"
#include "plait/graph/ranks/shard.h"

namespace plait {
namespace {

/// Every rank's number, in rank order.
std::vector<uint64_t> from_each(Workers& workers, uint64_t own) {
  std::vector<uint64_t> all(workers.size());
  workers.all_gather(&own, all.data(), std::vector<int64_t>(all.size(), sizeof own));
  return all;
}

/// Every rank's rows, one rank's after another's. Rank r has `counts[r]` of them.
Tensor all_gather_rows(Workers& workers, const Tensor& own, const std::vector<uint64_t>& counts) {
  Dims dims = own.dims();
  dims[0] = static_cast<int64_t>(std::reduce(counts.begin(), counts.end()));
  Tensor all = Tensor::uninitialized(dims, own.dtype());
  std::vector<int64_t> byte_counts(counts.begin(), counts.end());
  for (int64_t& count : byte_counts) count *= own.row_size() * size_of(own.dtype());
  workers.all_gather(own.bytes(), all.bytes(), byte_counts);
  return all;
}

Workers& workers_for_spread_rows(const Execution& execution) {
  if (!execution.workers) fail("the rows are spread among ranks, but Execution::workers is not set");
  return *execution.workers;
}

}  // namespace

void Workers::all_gather(const void* own, void* all, std::span<const int64_t> byte_counts) {
  const int64_t offset = std::reduce(byte_counts.begin(), byte_counts.begin() + rank_);
  const int64_t total = std::reduce(byte_counts.begin(), byte_counts.end());
  auto* bytes = static_cast<std::byte*>(all);
  std::fill_n(bytes, total, std::byte{0});
  std::copy_n(static_cast<const std::byte*>(own), byte_counts[rank_], bytes + offset);
  // Each byte is zero on all ranks but one, so adding 32-bit words merges them, and doubles add such words exactly.
  constexpr int64_t kBytesAtOnce = 1 << 20;
  for (int64_t begin = 0; begin < total; begin += kBytesAtOnce) {
    const int64_t count = std::min(kBytesAtOnce, total - begin);
    std::vector<uint32_t> words((count + 3) / 4);
    std::memcpy(words.data(), bytes + begin, count);
    std::vector<double> reals(words.begin(), words.end());
    sum(reals.data(), DType::float64, std::ssize(reals));
    words.assign(reals.begin(), reals.end());
    std::memcpy(bytes + begin, words.data(), count);
  }
}

Tensor spread(const Tensor& rows, const Execution& execution) {
  const Workers* workers = execution.workers.get();
  if (workers == nullptr || !rows.defined() || rows.is_spread()) return rows;
  expect_agreement("data", checksum(rows, execution) + (rows.is_pixels() ? 1 : 0), execution);
  std::vector<int64_t> places;
  for (int64_t row = workers->rank(); row < rows.rows(); row += workers->size()) places.push_back(row);
  const Tensor held = rows.take(places);
  return spread_from(held, std::move(places), rows.rows());
}

Tensor joined(const Tensor& own_rows, const Execution& execution) {
  Workers* workers = execution.workers.get();
  if (workers == nullptr) return own_rows;
  const uint64_t kind = Random(0).fork(text(own_rows.slice(0, 0))).bits(0);
  expect_agreement("sizes or types of a row", kind, execution);
  const std::vector<uint64_t> counts = from_each(*workers, own_rows.rows());
  std::vector<int64_t> places(own_rows.rows());
  std::iota(places.begin(), places.end(), std::reduce(counts.begin(), counts.begin() + workers->rank()));
  return spread_from(own_rows, std::move(places), static_cast<int64_t>(std::reduce(counts.begin(), counts.end())));
}

Tensor gathered(const Tensor& tensor, const Execution& execution) {
  if (!tensor.is_spread()) return tensor;
  Workers& workers = workers_for_spread_rows(execution);
  const Tensor held = tensor.held();
  const std::vector<uint64_t> counts = from_each(workers, held.rows());
  const Tensor places = all_gather_rows(workers, Tensor::view(places_of(tensor), {held.rows()}), counts);
  const Tensor rows = all_gather_rows(workers, held, counts);
  const Tensor all(tensor.dims(), tensor.dtype());
  const int64_t row_bytes = all.row_size() * size_of(all.dtype());
  for (int64_t row = 0; row < rows.rows(); ++row) {
    std::copy_n(rows.bytes() + row * row_bytes, row_bytes, all.bytes() + places.data<int64_t>()[row] * row_bytes);
  }
  return tensor.is_pixels() ? all.as_pixels() : all;
}

// Checkpoints hold these hashes, so the formula must not change.
uint64_t checksum(const Tensor& tensor, const Execution& execution) {
  const Tensor held = tensor.rank() > 0 ? tensor.held() : tensor.reshaped({tensor.size()});
  const int64_t row_bytes = held.row_size() * size_of(held.dtype());
  uint64_t sum = 0;
  for (int64_t row = 0; row < held.rows(); ++row) {
    const std::string_view bytes(reinterpret_cast<const char*>(held.bytes()) + row * row_bytes, row_bytes);
    sum += Random(std::hash<std::string_view>()(bytes)).bits(tensor.is_spread() ? places_of(tensor)[row] : row);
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
