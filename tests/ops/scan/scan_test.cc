#include "plait/graph/planner/plan.h"
#include "plait/graph/program.h"
#include "plait/graph/runtime/profile.h"
#include "plait/optim/gradient_check.h"
#include "tests/checks.h"
#include "tests/ops/table.h"

namespace plait {
namespace {

/// What `scan` must give, by calling the cell once for each position.
CellResult unrolled(const Cell& cell, Values states, const Values& sequences) {
  std::vector<Values> outputs;
  for (int64_t t = 0; t < sequences[0].shape().fixed(1); ++t) {
    Values inputs;
    for (const Value& sequence : sequences) {
      Shape shape = sequence.shape();
      shape.erase(shape.begin() + 1);
      inputs.push_back(reshape(slice(sequence, 1, t, t + 1), shape));
    }
    const CellResult result = cell(states, inputs);
    states = result.states;
    outputs.resize(result.outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      Shape shape = result.outputs[i].shape();
      shape.insert(shape.begin() + 1, 1);
      outputs[i].push_back(reshape(result.outputs[i], shape));
    }
  }
  CellResult result{states};
  for (const Values& parts : outputs) result.outputs.push_back(concat(parts, 1));
  return result;
}

class Scans : public testing::Test {
 protected:
  /// Compares all results, their gradients, and a derivative of those along a direction.
  void expect_as_unrolled(const Cell& cell, const Values& initial, const Values& sequences) {
    const auto derivatives = [&](const CellResult& result) {
      Values all = result.states;
      all.insert(all.end(), result.outputs.begin(), result.outputs.end());
      Value loss = graph.constant(0);
      for (const Value& value : all)
        loss = loss + sum(softplus(value.type().kind == Kind::real ? value : to_real(value)));
      const Values variables{h, x, w, u};
      for (const Values& more : {grad(loss, variables), hvp(loss, variables, variables)})
        all.insert(all.end(), more.begin(), more.end());
      return all;
    };
    const Values actual = derivatives(scan(cell, initial, sequences));
    const Values expected = derivatives(unrolled(cell, initial, sequences));
    const Model model(graph, {.precision = DType::float64, .execution = {.threads = 2, .tile_rows = 2}});
    EXPECT_TRUE(agree(model.eval(actual, feeds), model.eval(expected, feeds), 1e-11));
  }

  Graph graph;
  Value h = graph.input("h", {batch, 4});
  Value x = graph.input("x", {batch, 3, 4});
  Value letters = graph.input("letters", {batch, 3}, Kind::integer);
  Value w = graph.parameter("w", {4, 4}, init::glorot);
  Value u = graph.parameter("u", {4, 8}, init::glorot);
  Feeds feeds{{h, uniform_tensor({5, 4}, Random(1))},
              {x, uniform_tensor({5, 3, 4}, Random(2))},
              {letters, integer_tensor({5, 3}, Random(3), 0, 4)}};
};

TEST_F(Scans, RunGatesOnSeveralStates) {
  expect_as_unrolled(
      [&](const Values& s, const Values& in) {
        const Value z = matmul(s[0], u) + matmul(matmul(in[0], transpose(w)), u) + sum(u, {0});
        const Value c = s[1] * sigmoid(slice(z, 1, 0, 4)) + tanh(slice(z, 1, 4));
        return CellResult{{tanh(c), c}, {matmul(c, w), s[0]}};
      },
      {h, 2 * h}, {x});
}

TEST_F(Scans, TakeIntegersAndGiveThem) {
  expect_as_unrolled(
      [&](const Values& s, const Values& in) {
        const Value next = tanh(gather(w, in[0]) + gather(w, s[1]) * s[0]);
        return CellResult{{next, argmax(next)}, {argmax(next), next}};
      },
      {h, argmax(h)}, {letters});
}

TEST_F(Scans, AttendOverACapturedSequence) {
  expect_as_unrolled(
      [&](const Values& s, const Values& in) {
        const Value scores = softmax(sum(x * reshape(s[0] + in[0], {batch, 1, 4}), {2}));
        const Value read = sum(x * reshape(scores, {batch, 3, 1}), {1});
        return CellResult{{matmul(read, w)}, {scores}};
      },
      {h}, {x});
}

TEST_F(Scans, MaySplitTheirRowsInsideTheCell) {
  expect_as_unrolled(
      [&](const Values& s, const Values& in) {
        const Value pairs = tanh(matmul(reshape(concat({s[0], in[0]}, 1), {batch * 2, 4}), w));
        return CellResult{{sum(reshape(pairs, {batch, 2, 4}), {1})}};
      },
      {h}, {x});
}

TEST_F(Scans, MayReturnWhatTheyWereGiven) {
  expect_as_unrolled(
      [&](const Values& s, const Values& in) {
        return CellResult{{s[1], s[0], in[0], h, s[4]}, {in[0], h, s[2]}};
      },
      {h, tanh(h), exp(h), -h, square(h)}, {x});
  expect_as_unrolled([&](const Values&, const Values& in) { return CellResult{{}, {matmul(in[0], u)}}; }, {}, {x});
}

TEST_F(Scans, GiveTheirLastStateForTheLastPositionOfItsStack) {
  const Cell cell = [&](const Values& s, const Values& in) {
    const Value next = tanh(matmul(s[0], w) + in[0]);
    return CellResult{{next}, {next, s[0]}};
  };
  const Value from_the_end = graph.constant(Tensor::of<int64_t>({}, {-1}));
  const auto expect_rule = [&](const Value& picked, const Value& expected, bool applies) {
    const auto profile = std::make_shared<Profile>();
    const Model model(graph, {.precision = DType::float64, .execution = {.profile = profile}});
    const auto derivatives = [&](const Value& y) {
      const Value loss = sum(softplus(y));
      return model.eval({flatten(y), grad(loss, x), hvp(loss, w, w)}, feeds);
    };
    EXPECT_TRUE(agree(derivatives(picked), derivatives(expected), 1e-11));
    EXPECT_EQ(text(*profile).find("recognize-last-state") != std::string::npos, applies);
  };
  const Values stacks = scan(cell, {h}, {x}).outputs;
  const Values expected = unrolled(cell, {h}, {x}).outputs;
  expect_rule(slice(stacks[0], 1, 2, 3), slice(expected[0], 1, 2, 3), true);
  expect_rule(gather(stacks[0], from_the_end, 1), slice(expected[0], 1, 2, 3), true);
  expect_rule(slice(stacks[0], 1, 1, 2), slice(expected[0], 1, 1, 2), false);
  expect_rule(slice(stacks[1], 1, 2, 3), slice(expected[1], 1, 2, 3), false);
  const CellResult backwards = scan(cell, {h}, {x}, {.reverse = true});
  expect_rule(slice(backwards.outputs[0], 1, 0, 1), backwards.states[0], true);
}

TEST_F(Scans, DrawNewNoiseAtEachPositionAndTheSameBackwards) {
  const Value ones = broadcast_to(graph.constant(1), {batch, 4});
  const Value fixed_mask = dropout(ones, 0.5);
  const CellResult result = scan(
      [&](const Values& s, const Values& in) {
        return CellResult{{tanh(matmul(dropout(s[0] + in[0], 0.3), w))}, {dropout(ones, 0.5), fixed_mask}};
      },
      {h}, {x});
  const Model model(graph, {.precision = DType::float64});
  const std::vector<Tensor> masks = Program(model,
                                            {slice(result.outputs[0], 1, 0, 1), slice(result.outputs[0], 1, 1, 2),
                                             slice(result.outputs[1], 1, 0, 1), slice(result.outputs[1], 1, 1, 2)},
                                            {.training = true})(feeds);
  EXPECT_NE(masks[0], masks[1]);
  EXPECT_EQ(masks[2], masks[3]);
  EXPECT_LT(check_gradient(model, feeds, {.of = result.states[0], .with_respect_to = {h, x, w}}).relative_error, 1e-7);
  EXPECT_EQ(model.eval(result.outputs[0], feeds), Tensor::full({5, 3, 4}, 1, DType::float64));
}

TEST_F(Scans, RefuseMistakesAtTheCallersLine) {
  const Cell same = [](const Values& s, const Values&) { return CellResult{s}; };
  const Cell narrower = [](const Values& s, const Values&) { return CellResult{{slice(s[0], 1, 1)}}; };
  const Cell centred = [](const Values& s, const Values&) { return CellResult{{s[0] - mean(s[0], {0})}}; };
  EXPECT_BLAMED(scan(same, {w}, {x}), "scan: w [4, 4] must have the batch");
  EXPECT_BLAMED(scan(same, {h}, {}), "scan: the length");
  EXPECT_BLAMED(scan(same, {h}, {x, h}), "scan: the sequence h");
  EXPECT_BLAMED(scan(narrower, {h}, {x}), "scan: the cell turns the state h");
  EXPECT_BLAMED(scan(centred, {h}, {x}), "scan: the cell must treat the rows");
  const Value average = graph.state("average", {4}, init::zeros);
  const Cell updating = [&](const Values& s, const Values&) {
    graph.update(average, mean(s[0], {0}));
    return CellResult{s};
  };
  EXPECT_BLAMED(scan(updating, {h}, {x}), "scan: a cell cannot update");
  Value leaked;
  scan([&](const Values& s, const Values&) { return CellResult{{leaked = tanh(s[0])}}; }, {h}, {x});
  EXPECT_REFUSED(Model(graph).eval(leaked, feeds), "inside a cell");
  EXPECT_REFUSED(grad(sum(h), leaked), "inside a cell");
}

/// The number of launches, and the elements that they write for one row, in a recurrent net's training step.
std::pair<size_t, int64_t> size_of_training(int64_t length, bool by_hand) {
  Graph graph;
  const Value x = graph.input("x", {batch, length, 4});
  const Value w = graph.parameter("w", {4, 4}, init::glorot);
  const Cell cell = [&](const Values& s, const Values& in) { return CellResult{{tanh(matmul(s[0], w) + in[0])}}; };
  const Values start{graph.input("h", {batch, 4})};
  const Value last = (by_hand ? unrolled(cell, start, {matmul(x, w)}) : scan(cell, start, {matmul(x, w)})).states[0];
  std::pair<size_t, int64_t> size;
  const Plan plan = make_plan({grad(l2(last), w)}, 0, {.batch = 8, .training = true}, {});
  for (const Stage& stage : plan.stages) {
    size.first += stage.launches.size();
    for (const Launch& launch : stage.launches) {
      for (const TaskId output : launch.outputs) size.second += plan.tasks[output].node.shape().count();
    }
  }
  return size;
}

TEST(Loops, ShareWideProductsAmongThreadsThatAreFree) {
  constexpr int64_t kUnits = 233;
  Graph graph;
  const Value first = graph.input("first", {batch, kUnits});
  const Value inputs = graph.input("inputs", {batch, 5, kUnits});
  const Value weights = graph.parameter("weights", {kUnits, 2 * kUnits}, init::glorot);
  const Value bias = graph.parameter("bias", {2 * kUnits}, init::uniform(-1, 1));
  const Cell cell = [&](const Values& states, const Values& now) -> CellResult {
    const Values gates = split(matmul(states[0], weights) + bias, kUnits, 1);
    const Value next = sigmoid(gates[0]) * tanh(gates[1] + now[0]);
    return {{next}, {next}};
  };
  const auto results_of = [&](const CellResult& result) {
    Values all = grad(sum(square(result.outputs[0])), {first, weights, bias});
    all.push_back(result.outputs[0]);
    return all;
  };
  const Values actual = results_of(scan(cell, {first}, {inputs}));
  const Values expected = results_of(unrolled(cell, {first}, {inputs}));
  for (const int threads : {2, 3, 7}) {
    for (const DType precision : {DType::float32, DType::float64}) {
      const Model model(graph, {.precision = precision, .execution = {.threads = threads}});
      for (const int64_t rows : {1, 2}) {
        const Feeds feeds{{first, uniform_tensor({rows, kUnits}, Random(1))},
                          {inputs, uniform_tensor({rows, 5, kUnits}, Random(2))}};
        EXPECT_TRUE(
            agree(model.eval(actual, feeds), model.eval(expected, feeds), precision == DType::float32 ? 1e-5 : 1e-12))
            << threads << " threads, " << rows << " rows";
      }
    }
  }

  // Each thread that takes part has a workspace of its own.
  const Value last = scan(cell, {first}, {inputs}).states[0];
  const auto kept_bytes = [&](int threads, int64_t rows) {
    const Plan plan =
        make_plan({last}, 0, {.batch = rows, .threads = threads, .disabled = {"packed"}}, {.tile_rows = 1});
    int64_t bytes = 0;
    for (const Launch& launch : plan.stages.back().launches) bytes += launch.kernel.kept_bytes;
    return bytes;
  };
  EXPECT_GT(kept_bytes(2, 1), kept_bytes(1, 1));
  EXPECT_EQ(kept_bytes(4, 2), kept_bytes(1, 1));
}

TEST(Loops, GrowNoFasterThanTheirLength) {
  EXPECT_EQ(size_of_training(10'000, false).first, size_of_training(1000, false).first);
  EXPECT_LE(size_of_training(10'000, false).second, 10 * size_of_training(1000, false).second);
  EXPECT_LE(size_of_training(200, true).second, 11 * size_of_training(20, true).second);
}

TEST(Slices, ThatOverlapOrRepeatAllGiveTheirGradients) {
  Graph graph;
  const Value x = graph.parameter("x", {2, 7}, init::zeros);
  const Value loss = sum(slice(x, 1, 1, 3)) + 2 * sum(slice(x, 1, 2, 5)) + 4 * sum(slice(x, 1, 1, 3)) +
                     8 * sum(slice(x, 1, 4, 6)) + 16 * sum(slice(x, 0, 1, 2));
  EXPECT_EQ(Model(graph).eval(grad(loss, x)),
            Tensor::of<float>({2, 7}, {0, 5, 7, 2, 10, 8, 0, 16, 21, 23, 18, 26, 24, 16}));
}

}  // namespace
}  // namespace plait
