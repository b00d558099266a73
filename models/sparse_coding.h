#pragma once

#include "plait/graph/graph.h"

namespace plait {

struct SparseCodingOptions {
  int64_t bases = 324;
  double sparsity_weight = 5e-5;  ///< λ, the weight of the sparsity penalty.
  double epsilon = 1e-5;
  double decay = 1e-2;  ///< γ, the weight of the basis's squared norm.
  /// Above 1, the bases lie on a square torus, and s² is summed over each square of this side: topographic coding.
  int64_t neighbourhood = 1;
};

struct SparseCoding {
  Value basis;  ///< The parameter A, [bases, inputs].
  Value codes;  ///< The parameter s, [batch, bases], for which the Model needs `ModelOptions::rows`.
  Value reconstruction;
  Value loss;
};

/// Builds sparse coding, whose loss is ‖s·A − x‖²/m + λ·Σ√(s² + ε) + γ·‖A‖².
SparseCoding sparse_coding(const Arg& x, const SparseCodingOptions& options = {});

/// A first guess at the codes: x·Aᵀ, divided by each basis vector's squared length.
Value projected_codes(const Arg& x, const Value& basis);

/// Treats each row of `x` [batch, side²] as a torus, and replaces each element by the sum of the square around it.
Value torus_sum(const Arg& x, int64_t neighbourhood);

}  // namespace plait
