#include "plait/graph/ir/shape.h"

#include "tests/checks.h"

namespace plait {
namespace {

TEST(Shape, BroadcastsAsNumPyDoesAndKeepsTheBatchApart) {
  EXPECT_EQ(broadcast({batch, 1, 3}, {4, 1}), Shape({batch, 4, 3}));
  EXPECT_EQ(broadcast({1}, {batch}), Shape({batch}));
  EXPECT_FALSE(broadcast({batch, 3}, {4, 3}));
  EXPECT_FALSE(broadcast({batch * 2}, {batch}));
}

TEST(Shape, CountsWithoutOverflow) {
  EXPECT_EQ(Shape({batch * 2, 3}).count(5), 30);
  EXPECT_EQ(Shape({batch, 3}).count(0), 0);
  EXPECT_EQ(Shape({batch, 1 << 21}).count((1 << 21) + 1), (int64_t{1} << 42) + (1 << 21));
  EXPECT_THROW(Shape({batch, 1 << 30}).count(int64_t{1} << 40), Error);
  EXPECT_THROW(Shape({-2, -3}).count(), Error);
}

}  // namespace
}  // namespace plait
