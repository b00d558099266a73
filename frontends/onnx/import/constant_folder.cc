#include "plait/frontends/onnx/import/constant_folder.h"

#include <algorithm>
#include <array>

#include "plait/frontends/onnx/import/arithmetic.h"
#include "plait/graph/builtins/builtins.h"
#include "plait/ops/ops.h"

namespace plait::onnx_files {
namespace {

/// A size that is the same multiple of each of these batch sizes is taken to follow the batch.
constexpr std::array<int64_t, 3> kProbedBatches{1, 6, 1009};
constexpr int64_t kMaxFoldedElements = int64_t{1} << 24;
// The budget is counted in elements. These convert the cost of compiling a node, and of arithmetic, to that unit.
constexpr int64_t kElementsPerNode = 128;
constexpr double kFlopsPerElement = 64;

}  // namespace

void ConstantFolder::spend(int64_t elements) {
  if (elements > kMaxFoldedElements - spent_) {
    fail("the shapes and indices that must be worked out at import exceed ", kMaxFoldedElements, " elements");
  }
  spent_ += elements;
}

Value ConstantFolder::size_list(Graph& graph, const Shape& shape) {
  if (shape.empty()) return {};
  const Value fixed = graph.constant(Tensor::of({-1}, shape.at(0)));
  if (!shape.batched()) return fixed;
  Dims per_row;
  for (const Dim dim : shape) per_row.push_back(dim.batched ? dim.factor : 0);
  const Value rows = to_integer(graph.batch_size());
  const Value list =
      combine(Operation::add, fixed, combine(Operation::multiply, graph.constant(Tensor::of({-1}, per_row)), rows));
  size_lists_[list.id()] = shape;
  return list;
}

std::optional<Shape> ConstantFolder::listed_sizes(const Value& list) const {
  const auto found = size_lists_.find(list.id());
  return found == size_lists_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<Tensor> ConstantFolder::probe(const Value& value) {
  if (value.is(constant_op())) {
    spend(value.shape().count());
    return {value.attributes().get<Tensor>("values")};
  }
  // Finding the ancestors is a quick pass over the whole graph.
  spend(value.graph().size() / 4);
  std::vector<Value> batch_sizes;
  for (const Value& part : ancestors({value})) {
    if (part.is(input_op())) {
      fail("its sizes, axes and settings must be known at import, but one depends on the input '", part.name(), "'");
    }
    if (part.shape().batched())
      fail("its sizes, axes and settings must be known at import, but one depends on the batch");
    if (part.is(batch_size_op())) batch_sizes.push_back(part);
    spend(kElementsPerNode + part.shape().count());
    spend(static_cast<int64_t>(std::min(part.op().flops(part, 1) / kFlopsPerElement, 0x1p62)));
  }
  if (batch_sizes.empty()) return compute({value}, precision_);

  std::vector<Tensor> probes;
  for (const int64_t rows : kProbedBatches) {
    Graph graph;
    const Value number = graph.constant(static_cast<double>(rows));
    std::vector<std::pair<Value, Value>> replacements;
    replacements.reserve(batch_sizes.size());
    for (const Value& size : batch_sizes) replacements.emplace_back(size, number);
    probes.push_back(compute(copy_into(graph, {value}, replacements), precision_)[0]);
  }
  return probes;
}

Tensor ConstantFolder::tensor(const Value& value) {
  const std::vector<Tensor> probes = probe(value);
  if (std::ranges::count(probes, probes[0]) != std::ssize(probes)) {
    fail("its axes and settings must be known at import, but one depends on the batch size");
  }
  return probes[0];
}

Shape ConstantFolder::sizes(const Value& value) {
  if (value.shape().count() > kMaxAxes) fail("a shape may have ", kMaxAxes, " axes at the most");
  const std::vector<Tensor> probes = probe(value);
  Shape shape(integers_in(probes[0]));
  for (int axis = 0; axis < shape.rank(); ++axis) {
    shape[axis].batched = probes.back().at(axis) != probes[0].at(axis);
    for (size_t i = 1; i < probes.size(); ++i) {
      // The size has not been checked yet, so the product is taken in doubles, which cannot overflow.
      const double rows = shape[axis].batched ? static_cast<double>(kProbedBatches[i]) : 1;
      if (probes[i].at(axis) != probes[0].at(axis) * rows) {
        fail("a size depends on the batch size, but is not a multiple of it");
      }
    }
  }
  return shape;
}

}  // namespace plait::onnx_files
