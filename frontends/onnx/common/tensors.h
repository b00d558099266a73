#pragma once

#include <vector>

#include "plait/graph/graph.h"

namespace plait::onnx_files {

using Values = std::vector<Value>;

/// `count` integers, counting up from `first`.
Dims sequence(int64_t count, int64_t first = 0);

Dims integers_in(const Tensor& tensor);
Values output_values(const Graph& graph);

/// Computes values that need no input, giving each parameter its initial values.
std::vector<Tensor> compute(const Values& values, DType precision);

}  // namespace plait::onnx_files
