#include "plait/optim/vectors/quick_hash.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <vector>

#include "plait/graph/base/machine.h"
#include "plait/graph/base/tuning.h"
#include "plait/graph/workers.h"

namespace plait::optim {
namespace {

/// Four independent chains hide the latency of the multiplication, which makes this several times as fast as std::hash.
/// Each round is a bijection of its word, so a change to one word always changes its chain.
uint64_t hash_bytes(const std::byte* bytes, int64_t count, uint64_t seed) {
  using Words = std::array<uint64_t, 4>;
  constexpr int64_t kRoundBytes = sizeof(Words);
  constexpr uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
  Words chains{};
  const auto absorb = [&](int64_t begin, int64_t size) {
    Words words{};
    std::memcpy(words.data(), bytes + begin, size);
    for (size_t i = 0; i < words.size(); ++i) chains[i] = std::rotl((chains[i] ^ words[i]) * kOddMultiplier, 29);
  };
  int64_t done = 0;
  for (; done + kRoundBytes <= count; done += kRoundBytes) absorb(done, kRoundBytes);
  if (done < count) absorb(done, count - done);
  Random hash(seed);
  for (const uint64_t chain : chains) hash = hash.fork(chain);
  return hash.bits(0);
}

}  // namespace

uint64_t quick_hash(Team& team, const Tensor& tensor, std::span<const int64_t> rows, int64_t max_bytes) {
  // The tensor is hashed in segments: its listed rows, or else blocks of a fixed size.
  const int64_t segment_size = rows.empty() ? tuning::kChunkElements : tensor.row_size();
  const int64_t all_segments = rows.empty() ? ceil_div(tensor.size(), segment_size) : std::ssize(rows);
  const int64_t element_bytes = size_of(tensor.dtype());
  const int64_t stride = all_segments * segment_size * element_bytes / max_bytes + 1;
  const int64_t segments = ceil_div(all_segments, stride);
  const int parts = team.parts_for(segments * segment_size);
  std::atomic<uint64_t> total = 0;
  team.run(parts, [&](int part) {
    uint64_t sum = 0;
    for (int64_t i = segments * part / parts * stride; i < segments * (part + 1) / parts * stride; i += stride) {
      // A row that the tensor lacks is left for the evaluation to refuse.
      if (!rows.empty() && (rows[i] < 0 || rows[i] >= tensor.rows())) continue;
      const int64_t begin = (rows.empty() ? i : rows[i]) * segment_size;
      const int64_t count = std::min(segment_size, tensor.size() - begin);
      sum += hash_bytes(tensor.bytes() + begin * element_bytes, count * element_bytes, i);
    }
    total += sum;
  });
  return total;
}

uint64_t combine_across_ranks(uint64_t own, const Execution& execution) {
  if (!execution.workers) return own;
  std::vector<uint64_t> all(execution.workers->size());
  execution.workers->all_gather(&own, all.data(), std::vector<int64_t>(all.size(), sizeof own));
  Random hash(0);
  for (const uint64_t one : all) hash = hash.fork(one);
  return hash.bits(0);
}

}  // namespace plait::optim
