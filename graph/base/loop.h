#pragma once

#include <cstdint>

namespace plait {

/// An operand of an elementwise loop. Element `i` is at `i & position_mask`, so a mask of 0 repeats one vector.
struct LoopOperand {
  const void* data = nullptr;
  int64_t position_mask = -1;
};

/// Computes `count` elements of an elementwise op. `output` may be one of the operands.
using Loop = void (*)(const LoopOperand* operands, void* output, int64_t count);

struct Loops {
  Loop float32 = nullptr;
  Loop float64 = nullptr;
};

}  // namespace plait
