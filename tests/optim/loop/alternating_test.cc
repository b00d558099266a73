#include "tests/optim/support.h"

namespace plait {
namespace {

using testing::HasSubstr;

TEST(Alternating, FactorsAMatrixWithAParameterThatHasRows) {
  Graph g;
  const Value x = g.input("x", {batch, 6});
  const Value codes = g.parameter("codes", {batch, 2}, init::zeros);
  const Value basis = g.parameter("basis", {2, 6}, init::glorot);
  g.loss(squared_error(matmul(codes, basis), x));
  Model model(g, {.rows = 20});
  const Tensor data = model.eval(matmul(g.constant(normal_tensor({70, 2}, 1)), g.constant(normal_tensor({2, 6}, 2))));

  std::vector<Tensor> batches;
  const auto clear_codes = [&](const Feeds& rows) {
    batches.push_back(rows[0].tensor);
    model.set(codes, Tensor({20, 2}));
  };
  const Alternating::Descend find_codes{{codes}, Cg{.iterations = 5}};
  const Alternating::Descend find_basis{{basis}, Lbfgs{.iterations = 5}};
  const Summary summary = minimize(model, {{x, data}}, Alternating{10, 20, {clear_codes, find_codes, find_basis}});
  ASSERT_EQ(batches.size(), 10);
  EXPECT_NE(batches[0], batches[1]);
  EXPECT_LT(summary.loss, 1e-6);
  EXPECT_NEAR(summary.loss, model.eval(g.loss(), {{x, batches.back()}}).item(), 1e-9);
}

TEST(Alternating, RefusesFeedsOfUnequalRows) {
  const SmallNet net;
  const Alternating method{.batch = 5, .phases = {Alternating::Descend{{net.w1}, Cg{}}}};
  const Feeds feeds = {{net.x, net.examples.slice(0, 50)}, {net.y, net.labels}};
  EXPECT_THAT(refusal([&] { minimize(Model(net.graph), feeds, method); }), HasSubstr("53 rows, but x has 50"));
  EXPECT_THAT(refusal([&] { minimize(Model(net.graph), net.feeds, Alternating{}); }), HasSubstr("phase"));
}

}  // namespace
}  // namespace plait
