#include "plait/graph/ir/op_registry.h"

#include <future>

#include "plait/graph/builtins/builtins.h"
#include "plait/graph/model.h"
#include "plait/ops/ops.h"
#include "tests/checks.h"

namespace plait {
namespace {

TEST(OpRegistry, FindsAnOpWhileItLivesAndRefusesItsNameMeanwhile) {
  {
    const ElementwiseOp own("own", 1, nullptr, nullptr);
    EXPECT_REFUSED(ElementwiseOp("own", 1, nullptr, nullptr), "two ops are named 'own'");
    EXPECT_EQ(find_op("own"), &own);
    EXPECT_EQ(own.name(), "own");
    EXPECT_EQ(qualified_name(own), "custom:own");
  }
  EXPECT_EQ(find_op("own"), nullptr);
}

TEST(OpRegistry, KeepsAUsersOpApartFromTheBuiltInOfItsName) {
  const ElementwiseOp own("add", 1, scalar_loops<1, [](auto x) { return x + 100; }>, nullptr);
  EXPECT_EQ(find_op("add"), &add_op());
  EXPECT_EQ(find_qualified_op("custom:add"), &own);
  const Value x = Graph().input("x", {});
  EXPECT_EQ(Model(x.graph()).eval(apply(own, x + x), {{x, Tensor::scalar(1)}}).item(), 102);
}

TEST(Threads, MayDefineAndFindOpsAtOnce) {
  const auto define = [](int thread) {
    for (int i = 0; i < 200; ++i) {
      const ElementwiseOp own(text("own", thread), 1, nullptr, nullptr);
      ASSERT_EQ(find_op(own.name()), &own);
    }
  };
  const auto other = std::async(std::launch::async, define, 1);
  define(0);
}

}  // namespace
}  // namespace plait
