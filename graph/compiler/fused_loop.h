#pragma once

#include <optional>
#include <vector>

#include "plait/graph/op.h"

namespace plait {

/// Elementwise ops of one shape, to be run block by block so that what passes between them stays in the first-level
/// cache.
struct FusedLoop {
  /// The elements of one of the kernel's operands that the loop reads or writes.
  struct Window {
    size_t operand = 0;
    Shape whole;  ///< The shape in which the operand is seen.
    Shape shape;  ///< That of the window, which is all of the operand or a part. It broadcasts to the loop's shape.
    PartStart start;
  };

  struct Instruction {
    Loops loops;
    /// A number below `inputs.size()` is an input, and any other the result of an earlier instruction.
    std::vector<size_t> operands;
    std::optional<Window> output;
  };

  Shape shape;
  std::vector<Window> inputs;
  std::vector<Instruction> instructions;

  /// The kernel's `Call::inputs` are its operands, first those that it reads. The very last is `Call::output`.
  Kernel kernel(DType precision, int64_t rows) const;

  /// Whether an operand that the loop writes may take the memory of one that it reads.
  bool may_overwrite(size_t written, size_t read) const;
};

/// The kernel of one elementwise node.
Kernel unfused_kernel(const KernelSpec& spec);

/// The loops of an op that is elementwise.
Loops loops_of_op(const Op& op);

}  // namespace plait
