#pragma once

#include <vector>

#include "plait/graph/op.h"

namespace plait {

/// One loop for a few elementwise ops that read one another, which keeps what passes between them in registers. It must
/// give the same bits as their own loops, so that no result depends on what else a program computes.
struct CompoundLoop {
  static constexpr size_t kMaxOperands = 8;

  struct Term {
    const Op* op = nullptr;  ///< It is null for an operand of the loop.
    int inputs = 0;
    bool is_commutative = false;
  };

  std::vector<Term> formula;  ///< Each op comes before the terms for its inputs.
  Loops loops;
};

/// Constructing one offers a list of compound loops to the compiler, so define each as a global constant.
class CompoundLoops {
 public:
  /// `list` is called when a program is compiled. Of the loops that fit an op, the first is taken.
  explicit CompoundLoops(std::vector<CompoundLoop> (*list)());

  static std::vector<CompoundLoop> all();
};

}  // namespace plait
