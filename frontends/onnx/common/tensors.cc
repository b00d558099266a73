#include "plait/frontends/onnx/common/tensors.h"

#include <numeric>

#include "plait/graph/model.h"

namespace plait::onnx_files {

Dims sequence(int64_t count, int64_t first) {
  Dims integers(count);
  std::iota(integers.begin(), integers.end(), first);
  return integers;
}

Dims integers_in(const Tensor& tensor) {
  const Tensor integers = tensor.to(DType::int64);
  return {integers.data<int64_t>(), integers.data<int64_t>() + integers.size()};
}

Values output_values(const Graph& graph) {
  Values values;
  for (const auto& [name, value] : graph.outputs()) values.push_back(value);
  return values;
}

std::vector<Tensor> compute(const Values& values, DType precision) {
  if (values.empty()) return {};
  Graph graph;
  const Values copies = copy_into(graph, values);
  return Model(graph, {.precision = precision, .execution = {.threads = 1, .plain = true}}).eval(copies);
}

}  // namespace plait::onnx_files
