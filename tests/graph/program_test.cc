#include "plait/graph/program.h"

#include "tests/graph/network.h"

namespace plait {
namespace {

class Programs : public testing::Test {
 protected:
  Graph graph;
  Value x = graph.input("x", {batch, 2, 3});
  Value labels = graph.labels("labels");
  Value w = graph.parameter("w", {3}, init::constant(2));
  Model model{graph};
  Tensor data = uniform_tensor({40, 2, 3}, Random(1));
};

TEST_F(Programs, ConvertFeedsAndAcceptFlatRows) {
  EXPECT_EQ(model.eval(x, {{"x", data.reshaped({40, 6})}}), data.to(DType::float32));
  EXPECT_EQ(model.eval(x, {{x, Tensor::full({5, 2, 3, 1}, 255, DType::uint8).as_pixels()}}),
            Tensor::full({5, 2, 3}, 1));
  EXPECT_EQ(model.eval(labels, {{labels, Tensor::full({5, 1}, 3, DType::uint8)}}), Tensor::full({5}, 3, DType::int64));
}

TEST_F(Programs, ReturnParametersAndViewsInTheirOwnShapes) {
  const Value doubled = x * w;
  const std::vector<Tensor> results =
      model.eval({w, reshape(doubled, {batch * 2, 3}), doubled, reshape(w, {3, 1})}, {{x, Tensor::full({4, 2, 3}, 1)}});
  EXPECT_EQ(results[0], Tensor::full({3}, 2));
  EXPECT_EQ(results[1], Tensor::full({8, 3}, 2));
  EXPECT_EQ(results[2], Tensor::full({4, 2, 3}, 2));
  EXPECT_EQ(results[3], Tensor::full({3, 1}, 2));
}

TEST_F(Programs, RefuseWrongFeedsByName) {
  EXPECT_REFUSED(model.eval(x), "the input x [batch, 2, 3] was not fed");
  EXPECT_REFUSED(model.eval(x, {{x, Tensor({4, 3, 2})}}), "[4, 3, 2]");
  EXPECT_REFUSED(model.eval(x, {{x, Tensor({0, 2, 3})}}), "no rows");
  EXPECT_REFUSED(model.eval(x, {{x, data}, {x, data}}), "twice");
  EXPECT_REFUSED(model.eval({x, labels}, {{x, data}, {labels, Tensor({39})}}), "39 rows");
  EXPECT_REFUSED(model.eval(labels, {{labels, Tensor::full({2}, 0.5)}}), "0.5");
  EXPECT_REFUSED(Feed(w, data), "not an input");
  EXPECT_THROW(Program(model, {x}).run(), Error);
}

TEST_F(Programs, RunOnListedRows) {
  Program program(model, {x * w, mean(x)});
  program.bind({{x, data}});
  const Dims rows = {39, 0, 7, 7, 20};
  EXPECT_EQ(program.run(rows), model.eval({x * w, mean(x)}, {{x, data.take(rows)}}));
  EXPECT_REFUSED(program.run(Dims{40}), "no row 40");
}

TEST_F(Programs, FollowTheWeightsAndTheBatchSize) {
  Program program(model, {sum(x * w) / graph.batch_size()});
  for (const int64_t rows : {1, 9, 2, 3, 4, 5, 9, 1}) {
    model.set(w, Tensor::full({3}, static_cast<double>(rows)));
    EXPECT_EQ(program({{x, Tensor::full({rows, 6}, 1)}})[0].item(), 6 * rows);
  }
}

TEST_F(Programs, NeverOverwriteAnOutputThatTheCallerKeptNorAFeed) {
  const Tensor feed = data.to(DType::float32);
  Program program(model, {exp(x) + 1, x, w});
  const std::vector<Tensor> kept = program({{x, feed}});
  const Tensor before = kept[0].clone();
  program({{x, Tensor(data.dims())}});
  kept[1].set(0, 9);
  kept[2].set(0, 9);
  EXPECT_EQ(kept[0], before);
  EXPECT_EQ(feed, data.to(DType::float32));
  EXPECT_EQ(model[w].at(0), 2);
}

TEST_F(Programs, RunAgainAfterAKernelThrew) {
  Program program(Model(graph, {.execution = {.threads = 2, .tile_rows = 1}}), {sum(gather(w, labels))});
  EXPECT_THROW(program({{labels, Tensor::of<int32_t>({4}, {0, 1, 2, 3})}}), Error);
  EXPECT_EQ(program({{labels, Tensor({4})}})[0].item(), 8);
}

TEST_F(Programs, RefuseAPlanLargerThanMemory) {
  EXPECT_THROW(model.eval(broadcast_to(w, {int64_t{1} << 44, 3})), Error);
}

TEST_F(Programs, TakeTheirRowsFromAParameterWithABatchAxis) {
  const Value codes = graph.parameter("codes", {batch, 2, 3}, init::zeros);
  EXPECT_THROW(Model{graph}, Error);
  const Model coded(graph, {.rows = 40, .execution = {.threads = 2, .tile_rows = 3}});
  EXPECT_TRUE(agree(coded.eval(grad(sum(codes * x), codes), {{x, data}}), data, 0));
  EXPECT_REFUSED(coded.eval(codes * x, {{x, data.slice(0, 39)}}), "codes");
}

TEST(Streams, HandOverEachElementOnce) {
  const Network net;
  const Model model(net.graph, {.execution = {.threads = 3, .tile_rows = 16}});
  Program program(model, net.gradients, {.streamed = net.gradients.size()});
  EXPECT_TRUE(program(net.feeds(100)).empty());
  std::vector<Tensor> streamed;
  streamed.reserve(net.gradients.size());
  for (const Value& gradient : net.gradients) streamed.emplace_back(gradient.shape().at(1));
  program.stream([&](const Chunk& chunk) {
    for (int64_t i = 0; i < chunk.count; ++i) {
      streamed[chunk.output].data<float>()[chunk.begin + i] += static_cast<const float*>(chunk.data)[i];
    }
  });
  EXPECT_TRUE(agree(streamed, model.eval(net.gradients, net.feeds(100)), 1e-7));
}

TEST(Models, DrawEachParameterFromTheSeedAndItsName) {
  Graph one;
  Graph other;
  other.parameter("earlier", {5, 5}, init::glorot);
  for (Graph graph : {one, other}) graph.parameter("w", {5, 5}, init::glorot);
  const Model model(other);
  EXPECT_EQ(Model(one)["w"], model["w"]);
  EXPECT_NE(model["earlier"], model["w"]);
  EXPECT_NE(Model(one, {.seed = 2})["w"], model["w"]);
}

TEST(Models, KeepTheirParametersInOneVectorThatClonesDoNotShare) {
  const Model model(Network().graph);
  const Model wide = model.clone({.precision = DType::float64});
  EXPECT_EQ(wide.weights(), model.weights().to(DType::float64));
  model["b1"].set(1, 7);
  EXPECT_EQ(model.weights().at(model.offset(model.graph()["b1"]) + 1), 7);
  EXPECT_EQ(wide["b1"].at(1), 0);
  EXPECT_REFUSED(model["b2"], "b2");
}

}  // namespace
}  // namespace plait
