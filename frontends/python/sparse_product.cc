// The first layer of plait.sklearn on a SciPy matrix. The matrix is an attribute, and a batch is the numbers of its
// rows.

#include <algorithm>

#include "plait/frontends/python/binding.h"
#include "plait/graph/op.h"

namespace plait::python {
namespace {

/// Adds a multiple of a row of the first input to a row of the output, for each stored entry of the listed rows.
Kernel sparse_kernel(const KernelSpec& spec) {
  const Attributes& attributes = spec.node.attributes();
  const Tensor starts = attributes.get<Tensor>("starts");
  const Tensor columns = attributes.get<Tensor>("columns");
  const Tensor values = attributes.get<Tensor>("values").to(spec.precision);
  const bool transposed = attributes.flag("transposed");
  const Shape shape = spec.node.shape();
  return real_kernel(spec, [=]<class T>(const Call& call, T) {
    const int64_t width = shape.fixed(1);
    const int64_t* const start = starts.data<int64_t>();
    const int32_t* const column = columns.data<int32_t>();
    const T* const value = values.data<T>();
    if (shape.has_rows() || !call.accumulate) std::fill_n(call.out<T>(), shape.count(call.rows), T{0});
    for (int64_t row = 0; row < call.rows; ++row) {
      const int64_t listed = call.in<int64_t>(1)[row];
      if (listed < 0 || listed + 1 >= starts.size()) fail("the sparse matrix has no row ", listed);
      for (int64_t entry = start[listed]; entry < start[listed + 1]; ++entry) {
        const T* __restrict const source = call.in<T>(0) + (transposed ? row : column[entry]) * width;
        T* __restrict const target = call.out<T>() + (transposed ? column[entry] : row) * width;
        const T factor = value[entry];
        for (int64_t i = 0; i < width; ++i) target[i] += factor * source[i];
      }
    }
  });
}

/// Listed rows of a matrix in CSR form times the first input, or with the flag "transposed" their transpose times it.
/// Each is the other's gradient.
class SparseProduct : public Op {
 public:
  SparseProduct() : Op("sparse_product") {}

  Type infer(const Application& application) const override {
    application.expect_inputs(2);
    const Value& dense = application.inputs[0];
    const Attributes& attributes = application.attributes;
    const auto width = attributes.get<int64_t>("width");
    check_matrix(attributes, width);
    if (application.inputs[1].type() != Type{{batch}, Kind::integer})
      fail(application.inputs[1], " is not one integer for each row");
    const bool transposed = attributes.flag("transposed");
    if (dense.rank() != 2 || dense.type() != Type{{transposed ? batch : Dim(width), dense.shape().fixed(1)}}) {
      fail(dense, " does not fit a sparse matrix of ", width, " columns");
    }
    return {{transposed ? Dim(width) : batch, dense.shape()[1]}};
  }

  Value gradient(const Value& node, const Value& upstream, size_t /*index*/) const override {
    Attributes attributes = node.attributes();
    attributes["transposed"] = int64_t{!attributes.flag("transposed")};
    return apply(*this, upstream, {node.input(1)}, std::move(attributes));
  }

  BatchRule batch_rule(const Value& node) const override {
    return node.shape().has_rows() ? BatchRule::row_wise : BatchRule::summed;
  }

  double flops(const Value& node, int64_t batch_size) const override {
    const auto size_of_attribute = [&](const char* name) {
      return static_cast<double>(node.attributes().get<Tensor>(name).size());
    };
    return 2 * size_of_attribute("values") / size_of_attribute("starts") *
           static_cast<double>(batch_size * node.shape().fixed(1));
  }

  Kernel kernel(const KernelSpec& spec) const override { return sparse_kernel(spec); }

 private:
  static void check_matrix(const Attributes& attributes, int64_t width) {
    const std::span<const int64_t> starts = attributes.get<Tensor>("starts").span<int64_t>();
    const std::span<const int32_t> columns = attributes.get<Tensor>("columns").span<int32_t>();
    if (starts.empty() || starts.front() != 0 || starts.back() != std::ssize(columns) ||
        !std::ranges::is_sorted(starts) || attributes.get<Tensor>("values").size() != std::ssize(columns) ||
        std::ranges::any_of(columns, [&](int32_t column) { return column < 0 || column >= width; })) {
      fail("the arrays are not those of a matrix in CSR form");
    }
  }
};

const SparseProduct kSparseProduct;

}  // namespace

void bind_sparse_product(nb::module_& module) {
  module.def(
      "_sparse_product",
      [](const Tensor& starts, const Tensor& columns, const Tensor& values, const Value& rows, const Arg& weights) {
        return apply(kSparseProduct, weights, {rows},
                     {{"starts", starts.to(DType::int64)},
                      {"columns", columns.to(DType::int32)},
                      {"values", values},
                      {"width", weights.shape().fixed(0)}});
      },
      "starts"_a, "columns"_a, "values"_a, "rows"_a, "weights"_a,
      "The listed rows of a matrix in CSR form, times `weights`. The arrays must not change.");
}

}  // namespace plait::python
