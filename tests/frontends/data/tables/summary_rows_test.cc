#include "tests/frontends/data/fixture.h"

namespace plait {
namespace {

using testing::ElementsAre;
using TableTotals = DataTest;

TEST_F(TableTotals, AreSkippedWithANote) {
  const std::string rows = "id,area,target\n1,10.5,100.25\n2,20,200\n3,5,50\n";
  for (const char* last :
       {"Total,35.5,350.25", "TOTAL:,,350.25", "Average,11.8,116.75", ",35.5,350.25", "合計,35.5,350.25"}) {
    SCOPED_TRACE(last);
    const Dataset data = table(rows + last);
    EXPECT_EQ(numbers_of(data.train.y), (Numbers{100.25, 200, 50}));
    EXPECT_THAT(data.skipped_rows, ElementsAre(3));
    EXPECT_THAT(notes_of(data), HasSubstr("Skipped 1 row of totals or averages, in line 5"));
  }
}

TEST_F(TableTotals, AnyNumberOfSubtotalsMayStandAmongWords) {
  constexpr int kGroups = 40;
  std::string contents = "class,a,b\n";
  for (int group = 0; group < kGroups; ++group) contents += "north,1,5\nsouth,2,7\nSubtotal,3,12\n";
  const Dataset data = table(contents + text("Grand total,", 3 * kGroups, ",", 12 * kGroups));
  EXPECT_EQ(data.train.rows(), 2 * kGroups);
  EXPECT_EQ(data.classes, (Words{"north", "south"}));
}

TEST_F(TableTotals, AreKnownByTheirNumbersWhereverTheirWordStands) {
  const std::string rows = "a,b,class\n10,1.5,p\n20,2,q\n40,7,p\n";
  for (const char* last : {"70,10.5,Total", "23.33,3.5,Average", "70,10.5,Total\n23.3,3.50,Mean", "\n70,10.5,"}) {
    SCOPED_TRACE(last);
    EXPECT_EQ(table(rows + last).train.rows(), 3);
  }
  EXPECT_EQ(table("class,a,b\np,10,1.5\nq,20,2\np,40,7\nAverage,23.33,3.5\n").classes, (Words{"p", "q"}));
}

TEST_F(TableTotals, NeedNoWordAfterAGapOrBelowManyRows) {
  EXPECT_EQ(table("a,target\n10,1.5\n20,2\n40,7\n,\n70,10.5\n").train.rows(), 3);
  std::string rows = "a,target\n";
  for (int row = 1; row <= 10; ++row) rows += text(row, ",", 2 * row, "\n");
  EXPECT_EQ(table(rows + "55,110\n").train.rows(), 10);
  EXPECT_EQ(table(rows + "\n55,22\n").train.rows(), 11);
}

TEST_F(TableTotals, AClassCalledAverageStays) {
  EXPECT_EQ(table("a,b,class\n1,1,poor\n5,5,good\n3,4,average\n3,2,poor\n3,3,average\n").train.rows(), 5);
}

TEST_F(TableTotals, AnExampleThatOnlyLooksLikeOneStays) {
  EXPECT_EQ(table("label,a,b\npartial,1,5\npartial,2,7\ntotal,3,4\ntotal loss,9,9\n").train.rows(), 4);
  EXPECT_EQ(table("a,b,c,label\n1,1,5,x\n2,2,7,y\n,3,4,x\n").train.rows(), 3);
}

}  // namespace
}  // namespace plait
