#pragma once

#include <optional>

#include "plait/frontends/onnx/export/exporter.h"

namespace plait::onnx_files {

/// The arguments of a call of `batch_norm`.
struct BatchNorm {
  Values inputs() const { return {x, scale, shift, mean, variance}; }

  Value x;
  Value scale;
  Value shift;
  Value mean;
  Value variance;
  double epsilon = 0;
};

/// Recognizes the last of the nodes that `batch_norm` builds.
std::optional<BatchNorm> batch_norm_ending_in(const Value& node);

/// Writes it as one BatchNormalization, which can go on learning when it is imported.
Exported export_batch_norm(const BatchNorm& norm, Exporter& out);

}  // namespace plait::onnx_files
