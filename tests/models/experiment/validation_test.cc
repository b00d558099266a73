#include "plait/models/experiment/validation.h"

#include <algorithm>

#include "tests/models/fixtures.h"

namespace plait::test {
namespace {

/// Each example is its row's number. The classes have 80 rows, 20 rows and one row.
Split numbered_rows_of_three_classes() {
  const Examples rows{Tensor({101, 1}), Tensor({101}, DType::int64)};
  for (int64_t row = 0; row < 101; ++row) {
    rows.x.set(row, static_cast<double>(row));
    rows.y.set(row, row == 100 ? 2 : row % 5 == 0);
  }
  return {.train = rows, .schema = {.classes = {"a", "b", "c"}}};
}

TEST(Validation, EachClassGivesItsShareButNotItsLastRow) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    const Split data = with_validation_rows(numbered_rows_of_three_classes(), 0.2, Random(seed));
    EXPECT_EQ(std::ranges::count(data.validation.y.span<int64_t>(), 0), 16);
    EXPECT_NEAR(std::ranges::count(data.validation.y.span<int64_t>(), 1), 4, 1);
    EXPECT_EQ(std::ranges::count(data.train.y.span<int64_t>(), 2), 1);
    EXPECT_EQ(data.train.rows() + data.validation.rows(), 101);
  }
}

TEST(Validation, AmountsAreDrawnFromEveryRange) {
  Split data = numbered_rows_of_three_classes();
  data.schema.classes.clear();
  data.train = Examples{data.train.x, data.train.x}.slice(0, 100);
  const Tensor drawn = with_validation_rows(data, 0.1, Random(1)).validation.y;
  ASSERT_EQ(drawn.rows(), 10);
  for (int64_t i = 0; i < 10; ++i) EXPECT_EQ(static_cast<int64_t>(drawn.at(i)) / 10, i);
}

TEST(Validation, TheFoldsTestEachRowOnce) {
  for (const bool has_classes : {true, false}) {
    Split data = numbered_rows_of_three_classes();
    if (!has_classes) data.schema.classes.clear();
    std::vector<int> times(101);
    for (int64_t fold = 0; fold < 4; ++fold) {
      const Split cut = with_fold_as_test(data, fold, 4, Random(1));
      EXPECT_EQ(cut.train.rows() + cut.test.rows(), 101);
      EXPECT_EQ(std::ranges::count(cut.test.y.span<int64_t>(), 1), 5);
      for (const float row : cut.test.x.span<float>()) ++times[static_cast<size_t>(row)];
    }
    EXPECT_EQ(std::count(times.begin(), times.end() - 1, 1), 100);
    EXPECT_EQ(times[100], has_classes ? 0 : 1);
  }
}

}  // namespace
}  // namespace plait::test
