#include "plait/graph/base/machine.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>

namespace plait {
namespace {

TEST(Allocate, StartsOnACacheLineAndHoldsWhatWasAsked) {
  for (const int64_t bytes : {1, 63, 4097, (512 << 10) - 1, 512 << 10, (2 << 20) + 1}) {
    const std::shared_ptr<std::byte> memory = allocate(bytes);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(memory.get()) % kCacheLine, 0) << bytes;
    std::memset(memory.get(), 1, bytes);
    EXPECT_EQ(std::count(memory.get(), memory.get() + bytes, std::byte{1}), bytes);
  }
}

}  // namespace
}  // namespace plait
