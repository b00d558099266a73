#include <algorithm>
#include <cstring>

#include "plait/graph/base/vectors.h"
#include "plait/ops/common/axis.h"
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

/// Pairs the runs of elements in a table with those that the indices, a call's second input, pick from it.
struct Picks {
  Picks(const Value& node, Shape table_shape, int table_axis)
      : table(std::move(table_shape)), indices(node.input(1).shape()), axis(table_axis) {}

  /// Calls `body(position in the table, position among the picked, length)`.
  template <class Body>
  void for_each(const Call& call, const Body& body) const {
    const AxisSplit split(table, axis, call.rows);
    const int64_t count = indices.count(call.rows);
    for (int64_t outer = 0; outer < split.outer; ++outer) {
      for (int64_t i = 0; i < count; ++i) {
        const int64_t index = call.in<int64_t>(1)[i];
        if (index < -split.size || index >= split.size) {
          fail("the index ", index, " is outside an axis of size ", split.size);
        }
        const int64_t position = outer * split.size + (index < 0 ? index + split.size : index);
        body(position * split.inner, (outer * count + i) * split.inner, split.inner);
      }
    }
  }

  Shape table;
  Shape indices;
  int axis;
};

/// The gradient of gather: adds the picked elements to a table of zeros, each where it came from.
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
    const Picks picks(spec.node, spec.node.shape(), table_axis(spec.node));
    return real_kernel(spec, [picks]<class T>(const Call& call, T) {
      if (!call.accumulate) std::fill_n(call.out<T>(), picks.table.count(call.rows), T{0});
      picks.for_each(call, [&](int64_t in_table, int64_t picked, int64_t length) {
        T* sums = call.out<T>() + in_table;
        add_arrays(dtype_of<T>, sums, call.in<T>(0) + picked, sums, length);
      });
    });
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

  Kernel kernel(const KernelSpec& spec) const override {
    const Picks picks(spec.node, spec.node.input(0).shape(), axis_of(spec.node));
    return {.run = [picks, bytes = size_of(spec.dtype())](const Call& call) {
      picks.for_each(call, [&](int64_t in_table, int64_t picked, int64_t length) {
        std::memcpy(call.out<std::byte>() + picked * bytes, call.in<std::byte>(0) + in_table * bytes, length * bytes);
      });
    }};
  }
};

const Gather kGather;

}  // namespace

Value gather(const Arg& x, const Value& indices, int64_t axis) {
  const Composite composite("gather", x);
  return apply(kGather, x, {indices}, {{"axis", int64_t{composite.axis(x, axis)}}});
}

}  // namespace plait
