#include "plait/graph/graph.h"

#include "plait/graph/model.h"
#include "plait/ops/ops.h"
#include "tests/checks.h"

namespace plait {
namespace {

class GraphBuilder : public testing::Test {
 protected:
  Graph graph;
  Value x = graph.input("x", {batch, 4});
  Value w = graph.parameter("w", {4, 3}, init::glorot);
};

TEST_F(GraphBuilder, AMistakeNamesTheCallersFileAndLine) {
  EXPECT_REFUSED(x + w, text("graph_test.cc:", __LINE__, ": add: "));
  EXPECT_BLAMED(2 * x - w, "subtract: ");
  EXPECT_BLAMED(graph.input("x", {batch}), "");
  EXPECT_BLAMED(graph.parameter("x", {1}, init::zeros), "");
  EXPECT_BLAMED(graph.parameter("negative", {-1}, init::zeros), "");
  EXPECT_BLAMED(graph.parameter("huge", {1 << 30, 1 << 30}, init::zeros), "");
  EXPECT_BLAMED(graph.input("deep", Shape(Dims(kMaxAxes + 1, 1))), "");
  EXPECT_BLAMED(graph.loss(x), "");
}

TEST_F(GraphBuilder, AMistakeLeavesTheGraphAsItWas) {
  const int size = graph.size();
  EXPECT_THROW(matmul(w, x), Error);
  EXPECT_THROW(graph.input("bad", {-1}), Error);
  EXPECT_EQ(graph.size(), size);
  EXPECT_FALSE(graph.find("bad"));
}

TEST_F(GraphBuilder, RefusesEmptyValuesAndThoseOfOtherGraphs) {
  const Value stranger = Graph().input("x", {batch, 4});
  EXPECT_BLAMED(x + stranger, "add: ");
  EXPECT_BLAMED(x + Value(), "add: ");
  EXPECT_BLAMED(sigmoid(Value()), "sigmoid: ");
  EXPECT_BLAMED(sum(Value()), "sum: ");
  EXPECT_BLAMED(graph.output("y", stranger), "");
  EXPECT_THROW(squared_error(x, Value()), Error);
  EXPECT_THROW(matmul(x, Value()), Error);
  EXPECT_THROW(maximum(1, 2), Error);
}

TEST_F(GraphBuilder, NodesInsideACompositeBelongToItsCaller) {
  const auto [penalty, line] = std::pair(l2(w), __LINE__);
  for (const Value& node : ancestors({penalty})) {
    if (node != w) {
      EXPECT_EQ(node.node().site.line(), line) << node;
    }
  }
}

TEST_F(GraphBuilder, FindsValuesAndOutputsByName) {
  const Value hidden = graph.name("hidden", matmul(x, w));
  graph.output("codes", hidden);
  EXPECT_EQ(graph["hidden"], hidden);
  EXPECT_EQ(graph["codes"], hidden);
  EXPECT_REFUSED(graph["code"], "hidden");
  EXPECT_THROW(graph.name("w", relu(hidden)), Error);
  EXPECT_THROW(graph.output("codes", relu(hidden)), Error);
  EXPECT_EQ(graph.inputs(), std::vector{x});
  EXPECT_EQ(graph.parameters(), std::vector{w});
}

TEST_F(GraphBuilder, ACloneGrowsByItself) {
  graph.loss(l2(w));
  const Graph copy = graph.clone();
  relu(copy["x"]);
  EXPECT_EQ(copy.size(), graph.size() + 1);
  EXPECT_EQ(copy.loss().id(), graph.loss().id());
}

}  // namespace
}  // namespace plait
