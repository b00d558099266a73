#include "tests/ops/array.h"

#include "tests/checks.h"

namespace plait {

Array::Array(Dims sizes, double fill) : dims(std::move(sizes)), elements(element_count(dims), fill) {}

Array::Array(const Tensor& tensor) : dims(tensor.dims()), elements(elements_of(tensor)) {}

int64_t Array::position(const Dims& index) const {
  const int64_t* at = index.data() + index.size() - dims.size();
  int64_t position = 0;
  for (const int64_t size : dims) {
    position = position * size + (size == 1 ? 0 : *at);
    ++at;
  }
  return position;
}

Array Array::reshaped(const Dims& sizes) const { return Array(tensor().reshaped(sizes)); }

void for_each_index(const Dims& dims, const std::function<void(const Dims& index)>& body) {
  Dims index(dims.size());
  for (int64_t left = element_count(dims); left > 0; --left) {
    body(index);
    for (size_t axis = dims.size(); axis-- > 0 && ++index[axis] == dims[axis];) index[axis] = 0;
  }
}

Array tabulate(const Dims& dims, const std::function<double(const Dims& index)>& element) {
  Array array(dims);
  double* next = array.elements.data();
  for_each_index(dims, [&](const Dims& index) { *next++ = element(index); });
  return array;
}

Array map_elements(const Arrays& arrays, const std::function<double(const double* operands)>& formula) {
  Dims dims;
  for (const Array& array : arrays) {
    while (dims.size() < array.dims.size()) dims.insert(dims.begin(), 1);
    std::transform(array.dims.rbegin(), array.dims.rend(), dims.rbegin(), dims.rbegin(),
                   [](int64_t a, int64_t b) { return std::max(a, b); });
  }
  std::vector<double> operands(arrays.size());
  return tabulate(dims, [&](const Dims& index) {
    for (size_t i = 0; i < arrays.size(); ++i) operands[i] = arrays[i][index];
    return formula(operands.data());
  });
}

Array fold_to(const Array& x, const Dims& dims, double start, const std::function<double(double, double)>& combine) {
  Array folded(dims, start);
  for_each_index(x.dims, [&](const Dims& index) { folded[index] = combine(folded[index], x[index]); });
  return folded;
}

Array add_up_to(const Array& x, const Dims& dims) { return fold_to(x, dims, 0, std::plus()); }

}  // namespace plait
