#include "plait/graph/autodiff.h"
#include "plait/graph/io/model_file.h"
#include "plait/graph/program.h"
#include "plait/ops/ops.h"
#include "tests/checks.h"
#include "tests/temporary_folder.h"

namespace plait {
namespace {

/// Runs a training program with all the graph's updates, and commits them.
void commit_once(const Model& model, const Feeds& feeds = {}) {
  Program program(model, {}, {.training = true, .updates = model.graph().updates()});
  program(feeds);
  program.commit();
}

TEST(State, ChangesOnlyWhenARunIsCommitted) {
  Graph graph;
  const Value x = graph.input("x", {batch});
  const Value total = graph.state("total", {}, init::constant(1));
  const Value w = graph.parameter("w", {}, init::constant(2));
  graph.update(total, total + sum(x));
  EXPECT_EQ(graph.parameters(), std::vector{w});
  EXPECT_EQ(graph.states(), std::vector{total});

  const Model model(graph);
  Program program(model, {total * w, grad(sum(x * w), w)}, {.streamed = 1, .updates = graph.updates()});
  EXPECT_REFUSED(program.commit(), "call run first");
  for (const double expected : {1, 4, 7}) {
    program({{x, Tensor::full({5}, 9)}});
    const std::vector<Tensor>& results = program({{x, Tensor::full({3}, 1)}});
    ASSERT_EQ(results.size(), 1);
    EXPECT_EQ(results[0].item(), 2 * expected);
    program.stream([](const Chunk& chunk) { EXPECT_EQ(*static_cast<const float*>(chunk.data), 3); });
    program.commit();
    program.commit();
    EXPECT_EQ(model[total].item(), expected + 3);
  }
}

TEST(State, UpdatesReadTheOldStatesAndApplyInTurn) {
  Graph graph;
  const Value a = graph.state("a", {}, init::constant(1));
  const Value b = graph.state("b", {}, init::constant(9));
  graph.update(a, b);
  graph.update(b, a, {.rate = 0.5});
  graph.update(b, a, {.rate = 0.25});
  const Model model(graph);
  commit_once(model);
  EXPECT_EQ(model[a].item(), 9);
  EXPECT_EQ(model[b].item(), 4);
}

TEST(State, SurvivesFilesClonesAndCopies) {
  Graph graph;
  const Value count = graph.state("count", {2}, init::constant(3));
  const Value step = graph.state("step", {}, init::constant(2));
  graph.update(count, count + step, {.rate = 0.5});
  graph.update(step, 2 * step);
  const Model model(graph);
  model.eval(count + 1);  // This removes unused nodes from the graph, but must leave the updates.
  commit_once(model);

  const TemporaryFolder folder;
  save(model, folder / "m.plait");
  save(model, folder / "m.txtpb");
  Graph copy;
  share_weights_with_graph(model);
  copy_into(copy, {count});
  for (const Model& other : {load(folder / "m.plait"), load(folder / "m.txtpb"), Model(graph.clone()), Model(copy),
                             model.clone({.precision = DType::float64})}) {
    commit_once(other);
    EXPECT_TRUE(other.parameters().empty());
    EXPECT_EQ(elements_of(other.weights()), (std::vector<double>{6, 6, 8}));
  }
}

TEST(State, AnUpdateIsCopiedOnlyWithItsValue) {
  Graph graph;
  const Value state = graph.state("state", {}, init::zeros);
  const Value y = exp(state);
  graph.update(state, state + 1, {.with = y});
  const auto copied = [](const Value& value, const Value& replaced = {}) {
    Graph target;
    std::vector<std::pair<Value, Value>> replacements;
    if (replaced) replacements.emplace_back(replaced, target.constant(1));
    copy_into(target, {value}, replacements);
    return target.updates().size();
  };
  EXPECT_EQ(copied(-y), 1);
  EXPECT_EQ(copied(-state), 0);
  EXPECT_EQ(copied(y + state, y), 0);
  EXPECT_EQ(copied(y, state), 0);
}

TEST(State, MistakesAreRefused) {
  Graph graph;
  const Value state = graph.state("state", {2}, init::zeros);
  const Value w = graph.parameter("w", {3}, init::zeros);
  EXPECT_BLAMED(graph.state("w", {2}, init::zeros), "state: the name 'w' is taken");
  EXPECT_BLAMED(graph.state("rows", {batch, 2}, init::zeros), "state: a state cannot have a batch axis");
  EXPECT_BLAMED(graph.update(w, w), "update: w [3] is not a state");
  EXPECT_BLAMED(graph.update(state, w), "update: the state state [2] needs reals of its own shape");
  EXPECT_BLAMED(graph.update(state, state, {.rate = 2}), "update: the rate must be");
  EXPECT_BLAMED(if_training(state, w), "if_training: state [2] and w [3] do not broadcast");
  EXPECT_REFUSED(Program(Model(graph), {w}, {.updates = {state}}), "is not an update");
}

TEST(IfTraining, KeepsTheOtherBranchOutOfValuesAndGradients) {
  Graph graph;
  const Value x = graph.input("x", {});
  const Value y = if_training(sqrt(x) * x, sqrt(-x));
  const Value slope = grad(y, x);
  const std::vector<Value> outputs = {y, slope, grad(slope, x)};
  for (const bool plain : {false, true}) {
    const Model model(graph, {.execution = {.plain = plain}});
    const auto run = [&](bool training, double at) {
      std::vector<double> numbers;
      for (const Tensor& result : Program(model, outputs, {.training = training})({{x, Tensor::scalar(at)}})) {
        numbers.push_back(result.item());
      }
      return numbers;
    };
    EXPECT_EQ(run(true, 4), (std::vector<double>{8, 3, 0.375}));
    EXPECT_EQ(run(false, -4), (std::vector<double>{2, -0.25, -0.03125}));
  }
}

TEST(IfTraining, WorksInsideALoop) {
  Graph graph;
  const Value x = graph.input("x", {batch, 4, 2});
  const Value w = graph.parameter("w", {2, 2}, init::glorot);
  const auto loss_and_gradient = [&](const std::function<Value(const Value&, const Value&)>& choose) {
    const auto cell = [&](const std::vector<Value>& states, const std::vector<Value>& inputs) {
      return CellResult{{choose(tanh(matmul(states[0] + inputs[0], w)), sigmoid(matmul(states[0], w))) + inputs[0]},
                        {}};
    };
    const Value loss = l2(scan(cell, {sum(x, {1})}, {x}).states[0]);
    return std::vector{loss, grad(loss, w)};
  };
  const Feeds feeds{{x, uniform_tensor({3, 4, 2}, Random(1))}};
  const std::vector<Value> both = loss_and_gradient([](const Value& a, const Value& b) { return if_training(a, b); });
  for (const bool training : {false, true}) {
    const std::vector<Value> one = loss_and_gradient([=](const Value& a, const Value& b) { return training ? a : b; });
    for (const bool plain : {false, true}) {
      const Model model(graph, {.execution = {.plain = plain}});
      EXPECT_TRUE(agree(Program(model, both, {.training = training})(feeds), model.eval(one, feeds), 1e-5));
    }
  }
}

TEST(IfTraining, NeedsNoFeedForTheOtherBranch) {
  Graph graph;
  const Value y = if_training(graph.input("teacher", {batch}), graph.input("x", {batch}));
  EXPECT_EQ(Model(graph).eval(y, {{"x", Tensor::full({2}, 3)}}), Tensor::full({2}, 3));
}

}  // namespace
}  // namespace plait
