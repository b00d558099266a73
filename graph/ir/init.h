#pragma once

#include <functional>

#include "plait/graph/base/random.h"
#include "plait/graph/tensor.h"

namespace plait {

/// Fills a parameter with its first values.
using Initializer = std::function<void(const Tensor& parameter, Random random)>;

namespace init {

void zeros(const Tensor& parameter, Random random);

/// Draws uniformly from ±√(6 / (in + out + 1)), for weights shaped [in, out] or filters shaped [height, width, in,
/// out].
void glorot(const Tensor& parameter, Random random);

// These two scale with a unit's inputs, n, which is the product of all sizes but the last.

/// He's initialization for layers before a ReLU: normal, with the deviation √(2 / n).
void he(const Tensor& parameter, Random random);
/// Draws uniformly from ±1/√n, as PyTorch's layers do by default.
void fan_in(const Tensor& parameter, Random random);

Initializer constant(double value);
Initializer uniform(double low, double high);
Initializer normal(double deviation, double mean = 0);
/// Copies `values`, which must have the parameter's sizes, at the time when a model is made.
Initializer from(Tensor values);

}  // namespace init
}  // namespace plait
