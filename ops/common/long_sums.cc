#include "plait/ops/common/long_sums.h"

#include <array>

#include "plait/graph/base/vectors.h"

namespace plait {

Kernel kernel_in_double(const KernelSpec& spec) {
  KernelSpec in_double = spec;
  in_double.precision = DType::float64;
  std::vector<Shape> inputs;
  int64_t elements = spec.node.shape().count(spec.rows);
  for (const Value& input : spec.node.inputs()) elements += inputs.emplace_back(input.shape()).count(spec.rows);

  const auto run = [inputs, output = spec.node.shape(), kernel = spec.node.op().kernel(in_double)](const Call& call) {
    std::array<const void*, 2> copies{};
    auto* next = reinterpret_cast<double*>(call.scratch);
    for (size_t i = 0; i < inputs.size(); ++i) {
      convert(call.inputs[i], DType::float32, next, DType::float64, inputs[i].count(call.rows));
      copies.at(i) = std::exchange(next, next + inputs[i].count(call.rows));
    }
    kernel.run({.inputs = copies.data(), .output = next, .rows = call.rows});
    convert(next, DType::float64, call.output, DType::float32, output.count(call.rows));
  };
  return {.run = run, .scratch_bytes = elements * size_of(DType::float64)};
}

}  // namespace plait
