#include "plait/ops/layout/gather.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>

#include "plait/graph/base/tuning.h"
#include "plait/graph/base/vectors.h"
#include "plait/ops/common/axis.h"
#include "plait/ops/common/long_sums.h"
#include "plait/ops/layout/layout.h"

namespace plait {
namespace {

Shape gathered_shape(const Shape& table, int axis, const Value& indices) {
  if (indices.type().kind != Kind::integer) fail("the indices ", indices, " must be integers");
  Shape shape(table.begin(), table.begin() + axis);
  shape.insert(shape.end(), indices.shape().begin(), indices.shape().end());
  shape.insert(shape.end(), table.begin() + axis + 1, table.end());
  return shape;
}

/// A slice as wide as an embedding is worth a call of vector code.
template <class T, class Sum>
void add_slice(const T* slice, int64_t count, Sum* sums) {
  constexpr int64_t kMinVectorCount = 16;
  if (count < kMinVectorCount) {
    std::transform(sums, sums + count, slice, sums, std::plus());
  } else if constexpr (std::is_same_v<T, Sum>) {
    add_arrays(dtype_of<T>, sums, slice, sums, count);
  } else {
    add_column_sums(dtype_of<T>, slice, 1, count, sums);
  }
}

/// Adds each slice of `picked` to the table's slice that its index names.
template <class T, class Sum>
void scatter_in_order(const T* picked, std::span<const int64_t> indices, AxisSplit split, Sum* table) {
  for (int64_t outer = 0; outer < split.outer; ++outer) {
    for (const int64_t index : indices) {
      Sum* const sums = table + (outer * split.size + checked_index(index, split.size)) * split.inner;
      add_slice(picked, split.inner, sums);
      picked += split.inner;
    }
  }
}

/// Does the same for many indices. It sorts them, so that it can sum the slices of each index in double.
void scatter_sorted(const float* picked, std::span<const int64_t> indices, AxisSplit split, std::byte* scratch,
                    float* table) {
  const std::span sorted(reinterpret_cast<std::array<int64_t, 2>*>(scratch), indices.size());
  auto* const sums = reinterpret_cast<double*>(scratch + sorted.size_bytes());
  for (int64_t i = 0; i < std::ssize(indices); ++i) sorted[i] = {checked_index(indices[i], split.size), i};
  std::ranges::sort(sorted);
  for (int64_t outer = 0; outer < split.outer; ++outer, picked += std::ssize(indices) * split.inner) {
    for (auto next = sorted.begin(); next != sorted.end();) {
      const int64_t index = next->front();
      float* const slice = table + (outer * split.size + index) * split.inner;
      std::copy_n(slice, split.inner, sums);
      for (; next != sorted.end() && next->front() == index; ++next)
        add_slice(picked + next->back() * split.inner, split.inner, sums);
      std::copy_n(sums, split.inner, slice);
    }
  }
}

/// This is the gradient of gather. It adds the picked elements to a table of zeros, each where it came from.
class ScatterAdd : public Op {
 public:
  ScatterAdd() : Op("scatter_add") {}

  Type infer(const Application& application) const override {
    application.expect_inputs(2);
    const Value& picked = application.inputs[0];
    const auto& table = application.attributes.get<Shape>("shape");
    const int axis = table.axis(application.attributes.get<int64_t>("axis"));
    if (picked.type() != Type{gathered_shape(table, axis, application.inputs[1])}) {
      fail(picked, " is not the reals that ", application.inputs[1], " picks along axis ", axis, " of ", table);
    }
    return {table};
  }

  Value gradient(const Value& node, const Value& upstream, size_t /*index*/) const override {
    return gather(upstream, node.input(1), table_axis(node));
  }

  BatchRule batch_rule(const Value& node) const override {
    if (!node.shape().has_rows()) return BatchRule::summed;
    return table_axis(node) > 0 ? BatchRule::row_wise : BatchRule::whole;
  }

  Kernel kernel(const KernelSpec& spec) const override {
    // One index may occur millions of times. A small table is simply summed in double; a large one would cost too much.
    const Shape& table = spec.node.shape();
    const Shape& indices = spec.node.input(1).shape();
    const int axis = table_axis(spec.node);
    const bool in_double = spec.precision == DType::float64 ||
                           table.count(spec.rows) <= tuning::kMaxScatterTableBytes / size_of(DType::float64);
    Kernel kernel = real_kernel(spec, [=]<class T>(const Call& call, T) {
      const std::span listed(call.in<int64_t>(1), indices.count(call.rows));
      const AxisSplit split(table, axis, call.rows);
      if (!call.accumulate)
        std::memset(call.output, 0, table.count(call.rows) * (in_double ? sizeof(double) : sizeof(T)));
      if (in_double) return scatter_in_order(call.in<T>(0), listed, split, call.out<double>());
      if (indices.count(call.batch) <= kMaxSequentialTerms)
        return scatter_in_order(call.in<T>(0), listed, split, call.out<T>());
      scatter_sorted(call.in<float>(0), listed, split, call.scratch, call.out<float>());
    });
    kernel.sums_in_double = in_double && spec.precision == DType::float32;
    if (!in_double)
      kernel.scratch_bytes = (2 * indices.count(spec.rows) + AxisSplit(table, axis, spec.rows).inner) * sizeof(double);
    return kernel;
  }

 private:
  static int table_axis(const Value& node) { return node.shape().axis(node.attributes().get<int64_t>("axis")); }
};

const ScatterAdd kScatterAdd;

class Gather : public Op {
 public:
  Gather() : Op("gather") {}

  Type infer(const Application& application) const override {
    application.expect_inputs(2);
    const Value& table = application.inputs[0];
    return {gathered_shape(table.shape(), axis_of(application), application.inputs[1]), table.type().kind};
  }

  Value gradient(const Value& node, const Value& upstream, size_t /*index*/) const override {
    return apply(kScatterAdd, upstream, {node.input(1)},
                 {{"axis", int64_t{axis_of(node)}}, {"shape", node.input(0).shape()}});
  }

  BatchRule batch_rule(const Value& node) const override {
    return node.input(0).shape()[axis_of(node)].batched ? BatchRule::whole : BatchRule::row_wise;
  }

  double flops(const Value& node, int64_t batch_size) const override {
    return static_cast<double>(node.shape().count(batch_size));
  }

  Kernel kernel(const KernelSpec& spec) const override {
    return {.run = [table = spec.node.input(0).shape(), indices = spec.node.input(1).shape(), axis = axis_of(spec.node),
                    size = size_of(spec.dtype())](const Call& call) {
      const AxisSplit split(table, axis, call.rows);
      const std::span listed(call.in<int64_t>(1), indices.count(call.rows));
      const int64_t bytes = split.inner * size;
      auto* to = call.out<std::byte>();
      for (int64_t outer = 0; outer < split.outer; ++outer) {
        for (const int64_t index : listed) {
          std::memcpy(to, call.in<std::byte>(0) + (outer * split.size + checked_index(index, split.size)) * bytes,
                      bytes);
          to += bytes;
        }
      }
    }};
  }
};

const Gather kGather;

}  // namespace

const Op& gather_op() { return kGather; }

bool is_row_lookup(const Value& node) { return node.is(kGather) && axis_of(node) == 0; }

Value gather(const Arg& x, const Value& indices, int64_t axis) {
  const Composite composite("gather", x);
  return apply(kGather, x, {indices}, {{"axis", int64_t{composite.axis(x, axis)}}});
}

}  // namespace plait
