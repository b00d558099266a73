#pragma once

#include "plait/graph/graph.h"
#include "plait/ops/common/window.h"

namespace plait {

/// Takes an autoencoder's features at every position in the images: mean_pool(sigmoid(conv2d(images, filters) + bias)).
Value convolved_features(const Arg& images, const Value& filters, const Value& bias, Extent pool);

/// L2 pooling of a convolution: √(Σ conv2d(images, filters)² + ε), where the sum is over each pooling window.
Value pooled_energy(const Arg& images, const Value& filters, Extent pool, double epsilon);

/// LeNet's subsampling: each window's sum times a trained coefficient for its map. `NAME.coefficients` start near 1.
Value subsample(const Arg& images, const std::string& name, Extent window);

}  // namespace plait
