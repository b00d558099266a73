#pragma once

#include <string>
#include <vector>

#include "plait/graph/shared_layer.h"
#include "plait/ops/conv/conv.h"
#include "plait/ops/norm/norm.h"

namespace plait {

// A layer adds the parameters `name.weights` and `name.bias` to the graph of its input. Biases start at 0.

enum class Activation { linear, sigmoid, tanh, relu, softplus };

Value activate(const Arg& x, Activation activation);

struct DenseOptions {
  bool bias = true;
  Initializer weights = init::glorot;
};

/// A fully connected layer, x·W + b. Each row of `x` is flattened first.
Value dense(const Arg& x, const std::string& name, int64_t units, const DenseOptions& options = {});

struct LinearOptions {
  bool bias = true;
  Initializer weights = init::fan_in;
};

/// The same on the last axis alone, as PyTorch's Linear: [..., features] becomes [..., units].
Value linear(const Arg& x, const std::string& name, int64_t units, const LinearOptions& options = {});

/// Replaces each of the integers `ids` by its row of a table [count, width], which has no bias.
Value embedding(const Arg& ids, const std::string& name, int64_t count, int64_t width,
                const Initializer& weights = init::normal(1));

struct ConvLayerOptions {
  bool bias = true;
  Initializer weights = init::normal(0.1);
  ConvOptions sliding;
};

/// A convolutional layer, conv2d(images, W) + b, for `images` [batch, height, width, channels].
Value conv(const Arg& images, const std::string& name, int64_t maps, Extent window,
           const ConvLayerOptions& options = {});

struct ConvTransposeLayerOptions {
  bool bias = true;
  Initializer weights = init::fan_in;
  ConvOptions sliding;
};

/// A layer that enlarges `images` to the smallest size that `conv` would reduce to theirs. Its filters are
/// [height, width, maps / groups, channels].
Value conv_transpose(const Arg& images, const std::string& name, int64_t maps, Extent window,
                     const ConvTransposeLayerOptions& options = {});

struct Conv1dLayerOptions {
  bool bias = true;
  Initializer weights = init::fan_in;
  Conv1dOptions sliding;
};

/// A convolutional layer for `sequences` [batch, time, features].
Value conv1d(const Arg& sequences, const std::string& name, int64_t maps, int64_t window,
             const Conv1dLayerOptions& options = {});

// A norm adds the parameters `name.scale` and `name.shift` for the last axis of `x`, which start at 1 and 0.

/// It also adds the states `name.running_mean` and `name.running_variance`.
Value batch_norm(const Arg& x, const std::string& name, const BatchNormOptions& options = {});
Value layer_norm(const Arg& x, const std::string& name, double epsilon = kNormEpsilon);
Value group_norm(const Arg& x, const std::string& name, int64_t groups, double epsilon = kNormEpsilon);
/// It has no shift.
Value rms_norm(const Arg& x, const std::string& name, double epsilon = kRmsNormEpsilon);

/// A table for `ConvOptions::connections`, in which each of the `outputs` maps reads `reads` of the `inputs` maps.
Tensor random_connections(int64_t inputs, int64_t outputs, int64_t reads, Random random);

/// (λ/2)·ΣW² over the decayed parameters that `value` is computed from. By default that leaves out the biases.
Value weight_decay(const Arg& value, double lambda);

}  // namespace plait
