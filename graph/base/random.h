#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace plait {

/// Counter-based random numbers: each is a hash of a key and a position, so none depends on the order of drawing, and
/// a run needs no generator state to resume.
class Random {
 public:
  explicit constexpr Random(uint64_t seed) : key_(mix(seed + kGamma)) {}

  /// An independent stream, such as `Random(seed).fork("shuffle").fork(epoch)`.
  constexpr Random fork(uint64_t label) const { return Random(key_ ^ mix(label)); }
  Random fork(std::string_view label) const;

  constexpr uint64_t bits(uint64_t position) const { return mix(key_ + position * kGamma); }
  /// A uniform real in [0, 1).
  constexpr double uniform(uint64_t position) const { return static_cast<double>(bits(position) >> 11) * 0x1p-53; }
  /// A uniform integer in [0, bound).
  constexpr int64_t below(int64_t bound, uint64_t position) const {
    return static_cast<int64_t>(bits(position) % static_cast<uint64_t>(bound));
  }
  /// A draw from the standard normal distribution.
  double normal(uint64_t position) const;
  /// The numbers 0 to count - 1 in random order.
  std::vector<int64_t> permutation(int64_t count) const;

 private:
  // The increment and the finalizer of SplitMix64 (Steele, Lea and Flood, 2014).
  static constexpr uint64_t kGamma = 0x9e3779b97f4a7c15;

  static constexpr uint64_t mix(uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  uint64_t key_;
};

}  // namespace plait
