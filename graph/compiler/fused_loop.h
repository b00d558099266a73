#pragma once

#include <vector>

#include "plait/graph/op.h"

namespace plait {

/// Elementwise ops of one shape, to be run block by block so that what passes between them stays in the first-level
/// cache.
struct FusedLoop {
  struct Instruction {
    const ElementwiseOp* op;
    /// A number below `inputs.size()` is an input, and any other the result of an earlier instruction.
    std::vector<size_t> operands;
    bool is_output = false;
  };

  Shape shape;
  std::vector<Shape> inputs;
  std::vector<Instruction> instructions;

  /// The kernel's `Call::inputs` are the inputs, and after them the outputs but for the last, which is `Call::output`.
  Kernel kernel(DType precision, int64_t rows) const;

  /// Whether the output of an instruction may take the memory of an input.
  bool may_overwrite(size_t instruction, size_t input) const;
};

/// The kernel of one elementwise node.
Kernel unfused_kernel(const KernelSpec& spec);

}  // namespace plait
