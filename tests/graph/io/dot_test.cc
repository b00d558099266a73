#include "plait/graph/io/dot.h"

#include "plait/ops/ops.h"
#include "tests/checks.h"

namespace plait {
namespace {

bool draws(const Graph& graph, const std::string& part) { return to_dot(graph).find(part) != std::string::npos; }

TEST(Dot, ShowsNodesEdgesAndRoles) {
  Graph g;
  g.output("y", slice(g.input("x", {batch, 4}), 1, 0, 2));
  g.loss(sum(g["y"]));
  EXPECT_TRUE(draws(g, R"(n0 [label="x\ninput [batch, 4]\n")"));
  EXPECT_TRUE(draws(g, R"(slice [batch, 2]\naxis = 1\nbegin = 0\nend = 2\noutput y\n")"));
  EXPECT_TRUE(draws(g, "n0 -> n1;"));
  EXPECT_TRUE(draws(g, R"(loss\n")"));
}

TEST(Dot, NamesStayText) {
  Graph g;
  g.input("\"]; evil [URL=\"x\\", {});
  g.input("\\N &lt; größe\n\xff\xc3", {});
  EXPECT_TRUE(draws(g, R"(label="\"]; evil [URL=\"x\\\n)"));
  EXPECT_TRUE(draws(g, R"(label="\\N &amp;lt; größe\\x0a\\xff\\xc3\n)"));
}

}  // namespace
}  // namespace plait
