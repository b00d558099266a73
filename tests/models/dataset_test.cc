#include <algorithm>

#include "tests/checks.h"
#include "tests/models/fixtures.h"

namespace plait::test {
namespace {

using testing::ElementsAre;

/// Each row holds its own number, and its label is that modulo 3.
Dataset numbered_rows(int64_t rows) {
  const Examples examples{Tensor({rows, 1}), Tensor({rows}, DType::int64)};
  for (int64_t row = 0; row < rows; ++row) {
    examples.x.set(row, static_cast<double>(row));
    examples.y.set(row, static_cast<double>(row % 3));
  }
  return {.train = examples, .classes = {"a", "b", "c"}};
}

TEST(HoldOut, UsesEveryRowOnceAndSaysSo) {
  const Dataset data = with_test_part(numbered_rows(100), 1);
  EXPECT_EQ(data.test.rows(), 20);
  std::vector<double> rows = elements_of(data.train.x);
  for (int64_t row = 0; row < data.test.rows(); ++row) {
    rows.push_back(data.test.x.at(row));
    EXPECT_EQ(data.test.y.at(row), static_cast<int64_t>(rows.back()) % 3);
  }
  std::ranges::sort(rows);
  EXPECT_EQ(rows, elements_of(numbered_rows(100).train.x));
  EXPECT_THAT(data.notes.at(0), testing::HasSubstr("Held out 20 of the 100 rows"));
  EXPECT_EQ(with_test_part(data, 2).test.x, data.test.x);
}

TEST(HoldOut, FollowsTheSeed) {
  EXPECT_EQ(hold_out(numbered_rows(100), 0.1, 7).test.x, hold_out(numbered_rows(100), 0.1, 7).test.x);
  EXPECT_NE(hold_out(numbered_rows(100), 0.1, 7).test.x, hold_out(numbered_rows(100), 0.1, 8).test.x);
}

TEST(HoldOut, LeavesEachClassARow) {
  EXPECT_THAT(elements_of(hold_out(numbered_rows(9), 0.99, 1).train.y), testing::UnorderedElementsAre(0, 1, 2));
  EXPECT_THAT([] { hold_out(numbered_rows(3), 0.5, 1); }, fails_with("too few rows"));
}

TEST(SelectClasses, KeepsTheirRowsUnderNewNumbers) {
  const Dataset data = select_classes(numbered_rows(6), {"c", "a"});
  EXPECT_THAT(elements_of(data.train.x), ElementsAre(0, 2, 3, 5));
  EXPECT_THAT(elements_of(data.train.y), ElementsAre(1, 0, 1, 0));
  EXPECT_THAT([] { select_classes(numbered_rows(6), {"d"}); }, fails_with("no class 'd'"));
}

TEST(HoldOut, RecordsWhichRowsItTook) {
  const Dataset all = numbered_rows(9);
  const Dataset cut = hold_out(all, 0.99, 3);
  EXPECT_EQ(all.train.x.take(cut.held_out.test_rows()), cut.test.x);
  EXPECT_EQ(all.train.x.take(cut.held_out.train_rows()), cut.train.x);
  EXPECT_TRUE(cut.held_out.applies_to(all.train));
  EXPECT_TRUE(cut.held_out.applies_to(numbered_rows(12).train));
  all.train.x.set(4, -1);
  EXPECT_FALSE(cut.held_out.applies_to(all.train));
}

}  // namespace
}  // namespace plait::test
