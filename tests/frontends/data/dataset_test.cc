#include <algorithm>
#include <sstream>

#include "fixture.h"
#include "plait/frontends/data/csv_output.h"

namespace plait {
namespace {

/// Each row holds its own number, and its label is that modulo 3.
Dataset numbered_rows(int64_t rows) {
  return {.train = {Tensor::of<double>({rows, 1}, counting(rows)),
                    Tensor::of<double>({rows}, counting(rows, 3)).to(DType::int64)},
          .classes = {"a", "b", "c"}};
}

TEST(HoldOut, UsesEveryRowOnceAndSaysSo) {
  const Dataset data = with_test_part(numbered_rows(100), 1);
  EXPECT_EQ(data.test.rows(), 20);
  Numbers rows = numbers_of(data.train.x);
  for (int64_t row = 0; row < data.test.rows(); ++row) {
    rows.push_back(data.test.x.at(row));
    EXPECT_EQ(data.test.y.at(row), static_cast<int64_t>(rows.back()) % 3);
  }
  std::ranges::sort(rows);
  EXPECT_EQ(rows, counting(100));
  EXPECT_THAT(notes_of(data), HasSubstr("Held out 20 of the 100 rows"));
  EXPECT_EQ(with_test_part(data, 2).test.x, data.test.x);
}

TEST(HoldOut, FollowsTheSeed) {
  EXPECT_EQ(hold_out(numbered_rows(100), 0.1, 7).test.x, hold_out(numbered_rows(100), 0.1, 7).test.x);
  EXPECT_NE(hold_out(numbered_rows(100), 0.1, 7).test.x, hold_out(numbered_rows(100), 0.1, 8).test.x);
}

TEST(HoldOut, LeavesEachClassARow) {
  EXPECT_THAT(numbers_of(hold_out(numbered_rows(9), 0.99, 1).train.y), testing::UnorderedElementsAre(0, 1, 2));
  EXPECT_THAT(error_of([] { hold_out(numbered_rows(3), 0.5, 1); }), HasSubstr("too few rows"));
}

TEST(SelectClasses, KeepsTheirRowsUnderNewNumbers) {
  const Dataset data = select_classes(numbered_rows(6), {"c", "a"});
  EXPECT_EQ(numbers_of(data.train.x), (Numbers{0, 2, 3, 5}));
  EXPECT_EQ(numbers_of(data.train.y), (Numbers{1, 0, 1, 0}));
  EXPECT_THAT(error_of([] { select_classes(numbered_rows(6), {"d"}); }), HasSubstr("no class 'd'"));
}

TEST(CsvOutput, WordsStayTextAndNumbersStayNumbers) {
  std::ostringstream out;
  write_csv_row(out, {"cat", "-1", "+1", "=1+1", "@A1", "-x", " =A1", "a,b", "a;=A1", "say \"hi\"", ""});
  EXPECT_EQ(out.str(), "cat,-1,+1,'=1+1,'@A1,'-x,\"' =A1\",\"a,b\",\"a;=A1\",\"say \"\"hi\"\"\",\"\"\n");
}

}  // namespace
}  // namespace plait
