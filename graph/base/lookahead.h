#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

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
