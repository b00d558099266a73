#pragma once

#include "plait/graph/graph.h"
#include "plait/ops/common/window.h"

namespace plait {

/// mean_pool(σ(filters∗images + bias)): an autoencoder's features, taken at every place in the images.
Value convolved_features(const Arg& images, const Value& filters, const Value& bias, Extent pool);

/// √(Σ (filters∗images)² + ε), summed over each pooling window.
Value pooled_energy(const Arg& images, const Value& filters, Extent pool, double epsilon);

/// Each window's sum, times the trained coefficient `name.coefficients` of its map, which starts near 1.
Value subsample(const Arg& images, const std::string& name, Extent window);

}  // namespace plait
