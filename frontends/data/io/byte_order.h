#pragma once

#include <bit>
#include <cstdint>

namespace plait::reading {

inline constexpr bool kBigEndianHost = std::endian::native == std::endian::big;

/// The integer of `size` bytes at `bytes`.
inline uint64_t unsigned_at(const void* bytes, int size, bool big_endian) {
  uint64_t value = 0;
  for (int i = 0; i < size; ++i) value = value << 8 | static_cast<const uint8_t*>(bytes)[big_endian ? i : size - 1 - i];
  return value;
}

}  // namespace plait::reading
