#include "plait/graph/compiler/memory_plan.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "plait/graph/base/error.h"
#include "plait/graph/base/machine.h"

namespace plait {
namespace {

/// Hands out the tightest gap that fits, and joins the gaps that touch.
class Gaps {
 public:
  int64_t end() const { return end_; }

  int64_t take(int64_t bytes) {
    constexpr int64_t kMaxBytes = int64_t{1} << 60;
    if (const auto fit = by_size_.lower_bound({bytes, 0}); fit != by_size_.end()) {
      const auto [size, offset] = *fit;
      remove(offset);
      if (size > bytes) add(offset + bytes, size - bytes);
      return offset;
    }
    if (end_ > kMaxBytes) fail("out of memory: the program needs more than any machine has");
    const int64_t offset = join_gap_before(end_);
    end_ = offset + bytes;
    return offset;
  }

  void give_back(int64_t offset, int64_t bytes) {
    const int64_t end = offset + bytes + (by_offset_.contains(offset + bytes) ? remove(offset + bytes) : 0);
    const int64_t start = join_gap_before(offset);
    add(start, end - start);
  }

 private:
  void add(int64_t offset, int64_t bytes) {
    by_offset_[offset] = bytes;
    by_size_.emplace(bytes, offset);
  }

  int64_t remove(int64_t offset) {
    const int64_t bytes = by_offset_.extract(offset).mapped();
    by_size_.erase({bytes, offset});
    return bytes;
  }

  /// Removes the gap that ends at `offset`, if there is one, and returns where the joined range starts.
  int64_t join_gap_before(int64_t offset) {
    auto before = by_offset_.lower_bound(offset);
    if (before == by_offset_.begin() || (--before, before->first + before->second != offset)) return offset;
    return offset - remove(before->first);
  }

  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
  int64_t end_ = 0;
};

}  // namespace

MemoryPlan plan_memory(const std::vector<Lifetime>& lifetimes) {
  std::vector<int> order(lifetimes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int buffer) { return lifetimes[buffer].first; });

  MemoryPlan plan{std::vector<int64_t>(lifetimes.size())};
  std::vector<int64_t> held(lifetimes.size());
  std::multimap<int, int> by_last_use;
  Gaps gaps;
  for (const int buffer : order) {
    const Lifetime& lifetime = lifetimes[buffer];
    while (!by_last_use.empty() && by_last_use.begin()->first < lifetime.first) {
      const int dead = by_last_use.extract(by_last_use.begin()).mapped();
      if (held[dead] > 0) gaps.give_back(plan.offsets[dead], held[dead]);
    }
    if (lifetime.inherits >= 0) {
      plan.offsets[buffer] = plan.offsets[lifetime.inherits];
      held[buffer] = std::exchange(held[lifetime.inherits], 0);
    } else if (lifetime.bytes > 0) {
      held[buffer] = round_up(lifetime.bytes, kCacheLine);
      plan.offsets[buffer] = gaps.take(held[buffer]);
    }
    by_last_use.emplace(lifetime.last, buffer);
  }
  plan.bytes = gaps.end();
  return plan;
}

}  // namespace plait
