#include "plait/graph/compiler/fusion.h"

#include <ranges>

#include "plait/graph/autodiff.h"
#include "plait/graph/compiler/compound_loop.h"
#include "plait/graph/planner/plan.h"
#include "plait/graph/program.h"
#include "plait/ops/ops.h"
#include "tests/checks.h"

namespace plait {
namespace {

class Fusing : public testing::Test {
 protected:
  static constexpr int64_t kRows = 41;

  Value given(const Shape& shape) {
    const std::string name = text("x", feeds.size());
    feeds.emplace_back(name, uniform_tensor(shape.at(kRows), Random(1).fork(name), -2, 2));
    return graph.input(name, shape);
  }

  /// The launches that compute the outputs, but for loads.
  static std::vector<Launch> launches(const std::vector<Value>& outputs) {
    const Plan plan = make_plan(outputs, 0, {.batch = kRows}, {});
    std::vector<Launch> found;
    for (const Stage& stage : plan.stages) {
      std::ranges::copy_if(stage.launches, std::back_inserter(found),
                           [&](const Launch& launch) { return plan.task_of(launch).action != Task::Action::load; });
    }
    return found;
  }

  std::vector<Tensor> run(const std::vector<Value>& outputs, DType precision, const Execution& execution) const {
    return Program(Model(graph, {.precision = precision, .execution = execution}), outputs)(feeds);
  }

  /// Fusing changes no bit, since each op rounds as it does alone.
  void expect_as_plain(const std::vector<Value>& outputs) const {
    for (const DType precision : {DType::float32, DType::float64}) {
      const std::vector<Tensor> plain = run(outputs, precision, {.plain = true});
      EXPECT_TRUE(agree(run(outputs, precision, {.threads = 1}), plain, 0)) << outputs.front();
      EXPECT_TRUE(agree(run(outputs, precision, {.threads = 2, .tile_rows = 6}), plain, 0)) << outputs.front();
    }
  }

  Graph graph;
  Feeds feeds;
};

TEST_F(Fusing, TheGatesOfACellAndTheirGradientAreOneLoopEach) {
  for (const int64_t units : {1, 5, 16, 20, 131, 600}) {
    const Value sum = given({batch, 4 * units}) + given({batch, 4 * units});
    const Value before = given({batch, units});
    const std::vector<Value> gates = split(sum, units, 1);
    const Value memory = sigmoid(gates[1]) * before + sigmoid(gates[0]) * tanh(gates[2]);
    const Value hidden = sigmoid(gates[3]) * tanh(memory);
    std::vector<Value> outputs{hidden, memory};
    EXPECT_EQ(launches(outputs).size(), 1U);
    expect_as_plain(outputs);
    outputs = vjp(hidden, {sum, before}, given({batch, units}));
    EXPECT_EQ(launches(outputs).size(), 1U);
    expect_as_plain(outputs);
  }
}

TEST_F(Fusing, PartsOfAnyAxisAreReadAndWrittenInPlace) {
  for (const Shape& shape : {Shape{batch, 4, 6, 2}, Shape{batch, 2, 40, 32}, Shape{4, 2, batch, 6}}) {
    const Value x = given(shape);
    for (int axis = 0; axis < 4; ++axis) {
      if (shape[axis].batched) continue;
      const std::vector<Value> halves = split(x, shape.fixed(axis) / 2, axis);
      const Value product = halves[0] * halves[1];
      // A part may be a mere slice, may occur twice, and may be an output as well.
      const std::vector<Value> outputs{concat({product, halves[1], exp(product), product}, axis), product, halves[0]};
      EXPECT_EQ(launches(outputs).size(), 1U);
      expect_as_plain(outputs);
    }
  }
}

TEST_F(Fusing, OperandsAreRepeatedAlongAnyAxes) {
  for (const Shape& shape : {Shape{batch, 2, 3}, Shape{batch, 70, 20}, Shape{batch, 150, 16}, Shape{batch, 9, 129},
                             Shape{batch, 2, 1100}, Shape{2, batch, batch}}) {
    const Value x = given(shape);
    std::vector<Value> differences;
    for (int repeated = 1; repeated < 8; ++repeated) {
      Shape small = shape;
      for (int axis = 0; axis < 3; ++axis) small[axis] = (repeated >> axis) % 2 == 1 ? 1 : shape[axis];
      differences.push_back(x - given(small));
    }
    // Alone, each has a layout of its own, and together they share one.
    std::vector<Tensor> expected;
    for (size_t i = 0; i < differences.size(); ++i) {
      const Tensor& large = feeds[feeds.size() - 8].tensor;
      const Tensor& small = feeds[feeds.size() - 7 + i].tensor;
      const double* from = large.data<double>();
      double* to = expected.emplace_back(large.dims(), DType::float64).data<double>();
      const Dims in = small.dims();
      const Dims out = large.dims();
      for (int64_t at = 0; at < out[0] * out[1] * out[2]; ++at) {
        const int64_t row = at / out[2] / out[1] % in[0] * in[1] + at / out[2] % out[1] % in[1];
        to[at] = from[at] - small.data<double>()[row * in[2] + at % in[2]];
      }
    }
    EXPECT_EQ(run(differences, DType::float64, {.plain = true}), expected) << shape;
    EXPECT_EQ(launches(differences).size(), 1U);
    expect_as_plain(differences);
  }
}

TEST_F(Fusing, ThreadsShareALargeLoopWithoutRows) {
  const Value x = given({3, 500, 70});
  expect_as_plain({concat({tanh(slice(x, 2, 35) * given({500, 1})), slice(x, 2, 0, 35) + given({35})}, 2)});
}

TEST_F(Fusing, EachCompoundLoopIsOneInstructionWithTheBitsOfItsOps) {
  std::vector<Value> operands;
  for (size_t i = 0; i < CompoundLoop::kMaxOperands; ++i) operands.push_back(given({batch, 7}));
  ASSERT_FALSE(CompoundLoops::all().empty());
  for (const CompoundLoop& compound : CompoundLoops::all()) {
    for (const bool swapped : {false, true}) {
      // Read backwards, the formula has each op after its inputs.
      std::vector<Value> stack;
      auto operand = operands.begin();
      for (const auto& term : std::views::reverse(compound.formula)) {
        std::vector<Value> inputs(stack.rbegin(), stack.rbegin() + term.inputs);
        stack.resize(stack.size() - term.inputs);
        if (swapped && term.is_commutative) std::swap(inputs[0], inputs[1]);
        stack.push_back(term.op == nullptr ? *operand++ : graph.apply(*term.op, inputs));
      }
      const std::vector<Launch> found = launches(stack);
      ASSERT_EQ(found.size(), 1U);
      EXPECT_EQ(found[0].loop->instructions.size(), 1U) << stack[0];
      expect_as_plain(stack);
    }
  }
}

TEST_F(Fusing, AClipAndItsGradientAreOneInstructionEach) {
  const Value x = given({batch, 7});
  const Value y = clip(x, -1, 0.5);
  const std::vector<Value> outputs{y, vjp(y, x, given({batch, 7}))};
  EXPECT_EQ(launches(outputs).at(0).loop->instructions.size(), 2U);
  expect_as_plain(outputs);
  expect_as_plain({vjp(clip(x, 1, -1), x, x)});
}

TEST_F(Fusing, LoopsAreNotMergedAroundAnotherKernel) {
  const Value y = exp(given({batch, 6}));
  const std::vector<Value> outputs{y + cumsum(y, 1)};
  EXPECT_EQ(launches(outputs).size(), 3U);
  expect_as_plain(outputs);
}

TEST_F(Fusing, ALayerAndItsTangentsShareOneLoopInEachDirection) {
  const auto loops_for = [&](int layers) {
    const Value x = given({batch, 6});
    Value y = x;
    std::vector<Value> weights;
    for (int layer = 0; layer < layers; ++layer) {
      weights.push_back(graph.parameter(text("w", layers, layer), {6, 6}, init::glorot));
      y = tanh(matmul(y, weights.back()));
    }
    const Value direction = given({batch, 6});
    const Value slope = jvp(y, x, direction);
    const std::vector<Launch> found = launches(grad(l2(y * slope + jvp(slope, x, direction)), weights));
    return std::ranges::count_if(found,
                                 [](const Launch& launch) { return launch.loop && launch.loop->shape.has_rows(); });
  };
  EXPECT_EQ(loops_for(5) - loops_for(3), 4);
}

}  // namespace
}  // namespace plait
