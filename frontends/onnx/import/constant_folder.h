#pragma once

#include <vector>

#include "plait/graph/graph.h"

namespace plait::onnx_files {

Dims integers_in(const Tensor& tensor);

/// Computes values that need no input, giving each parameter its first values.
std::vector<Tensor> compute(const std::vector<Value>& values, DType precision);

/// Works out at import what plait needs to be static: the shapes, axes and indices that an ONNX graph computes.
/// It counts its work, so that a small file cannot demand much time or memory.
class Folder {
 public:
  /// Throws if the value depends on an input or on the batch size.
  Tensor tensor(const Value& value);

  /// A list of sizes, each fixed or a multiple of the batch size.
  Shape sizes(const Value& value);

  /// To be called before making that many elements.
  void spend(int64_t elements);

 private:
  /// The value at several batch sizes, or at just one if it does not depend on the batch.
  std::vector<Tensor> probe(const Value& value);

  int64_t spent_ = 0;
};

}  // namespace plait::onnx_files
