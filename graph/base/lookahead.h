#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "plait/graph/base/machine.h"

namespace plait {

/// The memory that a thread's next tile will need, and that has probably left the caches. The executor lists it, and
/// kernels that are bound by arithmetic prefetch it bit by bit, so that the kernels bound by memory need not wait.
class Lookahead {
 public:
  static Lookahead& of_this_thread();

  void clear() { taken_ = listed_ = 0; }

  /// Lists a range, if there is room for another.
  void add(const std::byte* from, int64_t bytes) {
    if (listed_ < ranges_.size()) ranges_[listed_++] = {from, bytes};
  }

  /// Returns the start of the next `bytes` to prefetch, or null if none are left. They may run past a listed range.
  const std::byte* take(int64_t bytes) {
    if (taken_ == listed_) return nullptr;
    Range& range = ranges_[taken_];
    const std::byte* const from = range.from;
    if (bytes < range.bytes) {
      range = {from + bytes, range.bytes - bytes};
    } else {
      ++taken_;
    }
    return from;
  }

  /// Prefetches up to this many cache lines. A core drops most of a longer burst than the limit here.
  void prefetch(int64_t lines) {
    constexpr int64_t kMaxLines = 16;
    const int64_t bytes = std::min(lines, kMaxLines) * kCacheLine;
    const std::byte* const from = take(bytes);
    for (int64_t i = 0; from != nullptr && i < bytes; i += kCacheLine) __builtin_prefetch(from + i, 0, 2);
  }

 private:
  struct Range {
    const std::byte* from = nullptr;
    int64_t bytes = 0;
  };

  std::array<Range, 8> ranges_;
  size_t listed_ = 0;
  size_t taken_ = 0;
};

}  // namespace plait
