#pragma once

#include <functional>
#include <vector>

#include "plait/graph/tensor.h"

namespace plait {

/// The arrays of the tests' own plain loops, which share no code with the kernels.
struct Array {
  explicit Array(Dims sizes, double fill = 0);
  explicit Array(const Tensor& tensor);

  /// An index beyond an axis of size 1, or for an axis before the first, is ignored: the array is broadcast.
  double& operator[](const Dims& index) { return elements[position(index)]; }
  double operator[](const Dims& index) const { return elements[position(index)]; }
  int64_t position(const Dims& index) const;

  Array reshaped(const Dims& sizes) const;
  Tensor tensor() const { return Tensor::of(dims, elements); }

  Dims dims;
  std::vector<double> elements;
};

using Arrays = std::vector<Array>;

void for_each_index(const Dims& dims, const std::function<void(const Dims& index)>& body);
Array tabulate(const Dims& dims, const std::function<double(const Dims& index)>& element);

/// Applies a formula to the matching elements of arrays that are broadcast against each other.
Array map_elements(const Arrays& arrays, const std::function<double(const double* operands)>& formula);

/// Folds `x` into an array of sizes `dims`, which is broadcast against it.
Array fold_to(const Array& x, const Dims& dims, double start, const std::function<double(double, double)>& combine);
Array add_up_to(const Array& x, const Dims& dims);

}  // namespace plait
