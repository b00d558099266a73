#pragma once

#include "tests/ops/table.h"

namespace plait {

/// An elementwise op beside the same formula in the standard library's terms, which also decide its edge values.
struct Formula {
  std::string op;
  size_t arity;
  Value (*build)(const Values& x);
  double (*expect)(const double* x);
  double low = -2;  ///< Where the first operand starts, for ops that are not smooth everywhere.
};

const std::vector<Formula>& formulas();

}  // namespace plait
