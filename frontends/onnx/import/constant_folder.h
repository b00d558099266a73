#pragma once

#include <map>
#include <optional>

#include "plait/frontends/onnx/common/tensors.h"

namespace plait::onnx_files {

/// Computes at import what plait needs to be static: the shapes, axes and indices that an ONNX graph works out.
/// It counts its work, so that a small file cannot demand much time or memory.
class ConstantFolder {
 public:
  /// Throws if the value depends on an input or on the batch size.
  Tensor tensor(const Value& value);

  /// The value as a list of sizes, each of which is fixed or a multiple of the batch size.
  Shape sizes(const Value& value);

  /// The sizes as a vector of integers, computed from the batch size where they follow it. It is null if there are
  /// none.
  Value size_list(Graph& graph, const Shape& shape);
  /// The sizes in a vector that `size_list` has computed from the batch size. A part of it may not need the batch size.
  std::optional<Shape> listed_sizes(const Value& list) const;

  /// Counts elements that are about to be made, and throws when there are too many.
  void spend(int64_t elements);

  /// Sizes must be rounded as the file says: in float32, 10 times 0.7 is 7, and in float64 it falls short.
  void set_precision(DType precision) { precision_ = precision; }

 private:
  /// The value at several batch sizes, or at just one if it does not depend on the batch.
  std::vector<Tensor> probe(const Value& value);

  std::map<int, Shape> size_lists_;
  int64_t spent_ = 0;
  DType precision_ = DType::float32;
};

}  // namespace plait::onnx_files
