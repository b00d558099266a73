#include "plait/frontends/onnx/import/constant_folder.h"

#include <algorithm>
#include <array>

#include "plait/graph/builtins/builtins.h"
#include "plait/graph/model.h"

namespace plait::onnx_files {
namespace {

constexpr std::array<int64_t, 3> kProbedBatches{1, 6, 1009};
constexpr int64_t kMaxFoldedElements = int64_t{1} << 24;
/// What one node counts for, beside its elements.
constexpr int64_t kElementsPerNode = 128;

}  // namespace

Dims integers_in(const Tensor& tensor) {
  const Tensor integers = tensor.to(DType::int64);
  return {integers.data<int64_t>(), integers.data<int64_t>() + integers.size()};
}

std::vector<Tensor> compute(const std::vector<Value>& values, DType precision) {
  if (values.empty()) return {};
  Graph graph;
  const std::vector<Value> copies = copy_into(graph, values);
  return Model(graph, {.precision = precision, .execution = {.threads = 1, .plain = true}}).eval(copies);
}

void Folder::spend(int64_t elements) {
  if (elements > kMaxFoldedElements - spent_) {
    fail("the shapes and indices that must be worked out at import exceed ", kMaxFoldedElements, " elements");
  }
  spent_ += elements;
}

std::vector<Tensor> Folder::probe(const Value& value) {
  if (value.is(constant_op())) {
    spend(value.shape().count());
    return {value.attributes().get<Tensor>("values")};
  }
  // Finding the ancestors is a quick pass over the whole graph.
  spend(value.graph().size() / 4);
  std::vector<Value> batch_sizes;
  for (const Value& part : ancestors({value})) {
    if (part.is(input_op())) fail("it needs a value at import that depends on the input '", part.name(), "'");
    if (part.shape().batched()) fail("it needs a value at import whose shape follows the batch");
    if (part.is(batch_size_op())) batch_sizes.push_back(part);
    spend(kElementsPerNode + part.shape().count());
  }
  if (batch_sizes.empty()) return compute({value}, DType::float64);

  std::vector<Tensor> probes;
  for (const int64_t rows : kProbedBatches) {
    Graph graph;
    const Value number = graph.constant(static_cast<double>(rows));
    std::vector<std::pair<Value, Value>> replacements;
    replacements.reserve(batch_sizes.size());
    for (const Value& size : batch_sizes) replacements.emplace_back(size, number);
    probes.push_back(compute(copy_into(graph, {value}, replacements), DType::float64)[0]);
  }
  return probes;
}

Tensor Folder::tensor(const Value& value) {
  const std::vector<Tensor> probes = probe(value);
  if (std::ranges::count(probes, probes[0]) != std::ssize(probes)) {
    fail("it needs a value at import that depends on the batch size");
  }
  return probes[0];
}

Shape Folder::sizes(const Value& value) {
  if (value.shape().count() > kMaxAxes) fail("a shape may have ", kMaxAxes, " axes at the most");
  const std::vector<Tensor> probes = probe(value);
  Shape shape(integers_in(probes[0]));
  for (int axis = 0; axis < shape.rank(); ++axis) {
    shape[axis].batched = probes.back().at(axis) != probes[0].at(axis);
    for (size_t i = 1; i < probes.size(); ++i) {
      if (probes[i].at(axis) != static_cast<double>(shape[axis].at(kProbedBatches[i]))) {
        fail("a size depends on the batch size, but is not a multiple of it");
      }
    }
  }
  return shape;
}

}  // namespace plait::onnx_files
