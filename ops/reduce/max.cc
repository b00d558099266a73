#include <algorithm>
#include <cmath>
#include <limits>

#include "plait/graph/base/loop_nest.h"
#include "plait/ops/common/axis.h"
#include "plait/ops/elementwise/arithmetic.h"
#include "plait/ops/elementwise/comparison.h"
#include "plait/ops/layout/layout.h"
#include "plait/ops/reduce/reduce.h"
#include "plait/ops/reduce/reduced_axes.h"

namespace plait {
namespace {

/// The first NaN beats everything.
template <class T>
bool beats(T challenger, T best) {
  return !(challenger <= best) && !std::isnan(best);
}

class MaxOverAxes : public Op {
 public:
  MaxOverAxes() : Op("max") {}

  Type infer(const Application& application) const override {
    application.expect_real_inputs(1);
    Shape shape = application.inputs[0].shape();
    for (const int64_t axis : application.attributes.get<Dims>("axes")) shape[shape.axis(axis)] = 1;
    return {shape};
  }

  Value gradient(const Value& node, const Value& upstream, size_t /*index*/) const override {
    const Value winners = equal(node.input(0), node);
    return winners * (upstream / sum_to(winners, node.shape()));
  }

  BatchRule batch_rule(const Value& node) const override {
    return node.shape().has_rows() ? BatchRule::row_wise : BatchRule::whole;
  }

  Kernel kernel(const KernelSpec& spec) const override {
    return real_kernel(spec, [from = spec.node.input(0).shape(), to = spec.node.shape()]<class T>(const Call& call, T) {
      const auto from_strides = dense_strides(from, call.rows);
      const auto to_strides = dense_strides(to, call.rows);
      LoopNest nest;
      for (int axis = 0; axis < from.rank(); ++axis) {
        nest.push({from[axis].at(call.rows), from_strides[axis], from[axis] == to[axis] ? to_strides[axis] : 0});
      }
      const StridedLoop last = nest.pop();
      std::fill_n(call.out<T>(), to.count(call.rows), -std::numeric_limits<T>::infinity());
      nest.for_each([&](int64_t source, int64_t target) {
        for (int64_t i = 0; i < last.size; ++i) {
          const T challenger = call.in<T>(0)[source + i];
          T& best = call.out<T>()[target + i * last.to_stride];
          best = std::isnan(challenger) ? challenger : std::max(best, challenger);
        }
      });
    });
  }
};

const MaxOverAxes kMaxOverAxes;

class Argmax : public Op {
 public:
  Argmax() : Op("argmax") {}

  Type infer(const Application& application) const override {
    application.expect_real_inputs(1);
    Shape shape = application.inputs[0].shape();
    shape.erase(shape.begin() + axis_of(application));
    return {shape, Kind::integer};
  }

  Value gradient(const Value& /*node*/, const Value& /*upstream*/, size_t /*index*/) const override { return {}; }

  BatchRule batch_rule(const Value& node) const override {
    return axis_of(node) > 0 ? BatchRule::row_wise : BatchRule::whole;
  }

  Kernel kernel(const KernelSpec& spec) const override {
    return real_kernel(spec,
                       [shape = spec.node.input(0).shape(), axis = axis_of(spec.node)]<class T>(const Call& call, T) {
                         const AxisSplit split(shape, axis, call.rows);
                         for (int64_t outer = 0; outer < split.outer; ++outer) {
                           for (int64_t inner = 0; inner < split.inner; ++inner) {
                             const T* line = call.in<T>(0) + outer * split.size * split.inner + inner;
                             int64_t best = 0;
                             for (int64_t i = 1; i < split.size; ++i) {
                               if (beats(line[i * split.inner], line[best * split.inner])) best = i;
                             }
                             call.out<int64_t>()[outer * split.inner + inner] = best;
                           }
                         }
                       });
  }
};

const Argmax kArgmax;

}  // namespace

Value max(const Arg& x, const Dims& axes, bool keep_axes) {
  const Composite composite("max", x);
  const Reduction reduction(composite, x, axes);
  const Value maxima = apply(kMaxOverAxes, x, {}, {{"axes", reduction.axes}});
  return keep_axes ? maxima : reshape(maxima, reduction.dropped);
}

Value min(const Arg& x, const Dims& axes, bool keep_axes) {
  const Composite composite("min", x);
  const Reduction checked(composite, x, axes);
  return -max(-x, checked.axes, keep_axes);
}

Value argmax(const Arg& x, int64_t axis) {
  const Composite composite("argmax", x);
  return apply(kArgmax, x, {}, {{"axis", int64_t{composite.axis(x, axis)}}});
}

}  // namespace plait
