#pragma once

#include <cstdint>

namespace plait {

/// An operand of an elementwise loop. Element `i` is at `i & position_mask`, so a mask of 0 repeats one vector.
struct LoopOperand {
  const void* data = nullptr;
  int64_t position_mask = -1;
  int64_t row_stride = 0;  ///< In elements.
};

/// The elements that one call of a loop computes: some rows of `count` each.
struct LoopSize {
  LoopSize(int64_t elements, int64_t row_count = 1, int64_t stride = 0)
      : count(elements), rows(row_count), output_stride(stride) {}

  int64_t count;
  int64_t rows;
  int64_t output_stride;
};

/// Computes an elementwise op. `output` may be one of the operands.
using Loop = void (*)(const LoopOperand* operands, void* output, const LoopSize& size);

struct Loops {
  Loop float32 = nullptr;
  Loop float64 = nullptr;
};

}  // namespace plait
