#pragma once

#include "plait/graph/graph.h"

namespace plait {

struct Ica {
  Value filters;  ///< W, [inputs, features], made from the parameter `filters`.
  Value codes;    ///< x·W.
  Value loss;
};

/// Builds independent component analysis (ICA), whose loss is Σ√((x·W)² + ε)/m. W starts orthonormal, and training must
/// keep it so with an `Orthonormalizer`.
Ica ica(const Arg& x, int64_t features, double epsilon = 1e-6);

struct RicaOptions {
  int64_t features = 50;
  double sparsity_weight = 5e-4;  ///< λ, the weight of the sparsity penalty.
  double epsilon = 1e-2;
};

/// Builds reconstruction ICA (RICA), whose loss is (‖x·W·Wᵀ − x‖²/2 + λ·Σ√((x·W)² + ε))/m. W is the parameter `filters`
/// with its columns scaled to unit length.
Ica rica(const Arg& x, const RicaOptions& options = {});

}  // namespace plait
