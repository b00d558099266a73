// What the engine promises to ops that a user writes, in the corners that none of ours reaches.

#include <numeric>

#include "plait/graph/autodiff.h"
#include "plait/graph/program.h"
#include "plait/ops/ops.h"
#include "tests/checks.h"

namespace plait {
namespace {

/// Has the value of its first input, and passes the gradient to its second.
class StraightThrough : public Op {
 public:
  StraightThrough() : Op("straight_through") {}

  Type infer(const Application& application) const override { return application.inputs[0].type(); }
  Value gradient(const Value& /*node*/, const Value& g, size_t index) const override {
    return index == 1 ? g : Value();
  }
  BatchRule batch_rule(const Value& /*node*/) const override { return BatchRule::row_wise; }
  bool is_view() const override { return true; }
};

/// The sum of all elements, added up as `Sum`.
template <class Element, class Sum>
class Total : public Op {
 public:
  Total() : Op("total") {}

  Type infer(const Application& application) const override { return {{}, application.inputs[0].type().kind}; }
  Value gradient(const Value& /*node*/, const Value& /*g*/, size_t /*index*/) const override { return {}; }
  BatchRule batch_rule(const Value& /*node*/) const override { return BatchRule::summed; }

  Kernel kernel(const KernelSpec& spec) const override {
    const auto run = [shape = spec.node.input(0).shape()](const Call& call) {
      const auto* elements = call.in<Element>(0);
      const Sum so_far = call.accumulate ? *call.out<Sum>() : 0;
      *call.out<Sum>() = std::accumulate(elements, elements + shape.count(call.rows), so_far);
    };
    return {.run = run, .sums_in_double = std::is_same_v<Sum, double>};
  }
};

/// The sum of all elements, held back until a thread's last tile.
class KeptTotal : public Total<float, float> {
  Kernel kernel(const KernelSpec& spec) const override {
    const auto run = [shape = spec.node.input(0).shape()](const Call& call) {
      float& kept = *reinterpret_cast<float*>(call.kept);
      kept = std::accumulate(call.in<float>(0), call.in<float>(0) + shape.count(call.rows), call.first_tile ? 0 : kept);
      if (call.last_tile) *call.out<float>() = kept;
    };
    return {.run = run, .kept_bytes = sizeof(float)};
  }
};

class OwnOp : public testing::Test {
 protected:
  static constexpr int64_t kRows = 8;

  /// Expects the number both from tiles on two threads and from the plain way.
  void expect_number(const Value& value, double number) const {
    for (const Execution& execution : {Execution{.threads = 2, .tile_rows = 2}, Execution{.plain = true}}) {
      const Feeds feeds{{x, Tensor::full({kRows, 3}, 2)}};
      EXPECT_EQ(Model(graph, {.execution = execution}).eval(value, feeds).item(), number) << value;
    }
  }

  Graph graph;
  Value x = graph.input("x", {batch, 3});
  Value w = graph.parameter("w", {3}, init::constant(5));
};

TEST_F(OwnOp, AViewMayHaveInputsThatOnlyItsGradientReads) {
  const StraightThrough view;
  expect_number(sum(apply(view, w, {cyclic_sum(w, 0, 0, 2)})), 15);
  const Value total = sum(apply(view, sign(x), {x * w}));
  expect_number(total, kRows * 3);
  expect_number(sum(grad(total, w)), kRows * 3 * 2);
}

TEST_F(OwnOp, ASumInDoublesNeedNotRunInTiles) {
  const Total<float, double> total;
  expect_number(apply(total, x), kRows * 3 * 2);
  expect_number(apply(total, transpose(x)), kRows * 3 * 2);
  expect_number(apply(total, w), 15);
  expect_number(apply(total, graph.constant(Tensor::full({4}, 3))), 12);
}

TEST_F(OwnOp, EachKernelKeepsItsOwnMemoryFromTileToTile) {
  const KeptTotal total;
  expect_number(apply(total, x) + apply(total, x * w), kRows * 3 * (2 + 10));
  expect_number(sum(x * apply(total, w)), kRows * 3 * 2 * 15);
  expect_number(apply(total, graph.constant(Tensor::full({4}, 3))), 12);
}

TEST_F(OwnOp, AKernelsErrorNamesTheLineEvenWhileCompiling) {
  struct Unfinished : StraightThrough {
    bool is_view() const override { return false; }
  } const unfinished;
  const Value seven = graph.constant(Tensor::full({1}, 7, DType::int64));
  const Model model(graph);
  EXPECT_BLAMED(model.eval(apply(unfinished, w)), "straight_through: the op has no kernel");
  EXPECT_BLAMED(model.eval(gather(graph.constant(Tensor({3})), seven, 0)), "gather: the index 7");
}

TEST_F(OwnOp, ASumMayHoldIntegers) {
  const Total<int64_t, int64_t> total;
  expect_number(apply(total, to_integer(x)), kRows * 3 * 2);
}

}  // namespace
}  // namespace plait
