#include <cmath>

#include "tests/frontends/data/fixture.h"

namespace plait {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::IsNan;

class TableColumns : public DataTest {
 protected:
  /// A table with these cells in its column `name`, and then a number and a label.
  static std::string with_column(const Words& cells, const std::string& name = "c") {
    std::string contents = name + ",n,label\n";
    for (size_t row = 0; row < cells.size(); ++row)
      contents += text('"', cells[row], "\",", row % 7 + 0.5, ",", row % 2, "\n");
    return contents;
  }

  static Words generated(int count, const std::function<std::string(int)>& cell) {
    Words cells;
    for (int row = 0; row < count; ++row) cells.push_back(cell(row));
    return cells;
  }

  ColumnKind kind_of(const Words& cells, const std::string& name = "c") const {
    return table(with_column(cells, name)).table.at(0).kind;
  }

  static Numbers first_column(const Dataset& data) {
    Numbers numbers;
    for (int64_t row = 0; row < data.train.rows(); ++row)
      numbers.push_back(data.train.x.at(row * data.train.x.row_size()));
    return numbers;
  }

  Numbers numbers_in(const Words& cells, const DataOptions& options = {}) const {
    return first_column(table(with_column(cells), options));
  }

  Dataset for_model(const std::string& training, const std::string& later) const {
    return read_dataset_for(schema_of(table(training, kSupervised)), file("new.csv", later),
                            {.label_use = LabelUse::ignored});
  }
};

TEST_F(TableColumns, WordsAreCategoriesWhateverTheirCaseAndPadding) {
  const Dataset data = table(with_column({"Red", " red ", "None", "BLUE", "?", "ÉCRU", "écru"}));
  EXPECT_EQ(data.table[0].categories, (Words{"blue", "none", "red", "écru"}));
  EXPECT_THAT(first_column(data), ElementsAre(2, 2, 1, 0, IsNan(), 3, 3));
  EXPECT_THAT(notes_of(data), HasSubstr("Categories: 'c' (4 values, 1 gap)."));
}

TEST_F(TableColumns, NaIsACategoryOnlyAmongShortCodes) {
  EXPECT_THAT(numbers_in({"ZA", "NA", "", "DE"}), ElementsAre(2, 1, IsNan(), 0));
  EXPECT_THAT(numbers_in({"male", "NA", "female"}), ElementsAre(1, IsNan(), 0));
}

TEST_F(TableColumns, TruthValuesMayBeSpeltInAnyMix) {
  EXPECT_THAT(numbers_in({"yes", "FALSE", "1", "n", "True", "0.0", "null"}), ElementsAre(1, 0, 1, 0, 1, 0, IsNan()));
  EXPECT_EQ(kind_of({"f", "n", "y", "f"}), ColumnKind::category);
}

TEST_F(TableColumns, NumbersMayHaveSignsAndMarks) {
  EXPECT_EQ(numbers_in({"1,383.5", "$1,200", "-$5", "($7.50)", "\u22122", "12,34,567", "1 000"}),
            (Numbers{1383.5, 1200, -5, -7.5, -2, 1234567, 1000}));
  EXPECT_EQ(numbers_in({"12.3%", "5 %"}), numbers_in({"0.123", "0.05"}));
  EXPECT_EQ(numbers_in({"1.200 €", "0,5 €"}), (Numbers{1200, 0.5}));
  EXPECT_THAT(table_refusal(with_column({"$5", "€5"})), HasSubstr("'€5' in line 3, column 1 ('c') has another unit"));
  for (const char* gap : {"", "?", "NA", "n/a", "NaN", "null", "NULL", "None", "-"}) {
    EXPECT_THAT(numbers_in({gap, "2.5", "3"}), ElementsAre(IsNan(), 2.5, 3));
  }
}

TEST_F(TableColumns, EverySpellingOfADateGivesTheSameNumbers) {
  const Dataset iso = table(with_column({"2024-03-31", "1999-02-01"}));
  EXPECT_EQ(numbers_of(iso.train.x.slice(0, 1)), (Numbers{19813, 90, 30, 6, 0, 0.5}));
  for (const Words& dates : std::vector<Words>{{"31/03/2024", "1/2/1999"},
                                               {"3/31/24", "2/1/99"},
                                               {"31.03.2024", "01.02.1999"},
                                               {"31-Mar-24", "1 February 1999"},
                                               {"Sunday, March 31st, 2024", "FEB 1 1999"},
                                               {"20240331", "19990201"},
                                               {"20240331T000000", "1999-02"},
                                               {"2024/3/31 12:00 AM", "1999-02-01T00:00:00.000+01:00"}}) {
    EXPECT_EQ(table(with_column(dates)).train.x, iso.train.x) << dates[0];
  }
  EXPECT_EQ(table(with_column({"2024-03-31 2:30 pm"})).train.x.at(kHours), 14.5);
  EXPECT_EQ(numbers_in({"14:30", "2:30:00 PM", "0:15"}), (Numbers{14.5, 14.5, 0.25}));
}

TEST_F(TableColumns, TheOrderOfDayAndMonthIsNeverGuessed) {
  const std::string unclear = with_column({"1/2/1970", "2/1/1970"});
  EXPECT_THAT(table_refusal(unclear), AllOf(HasSubstr("'1/2/1970' in line 2"), HasSubstr("c=day-first")));
  EXPECT_EQ(first_column(table(unclear, {.columns = {"c=day-first"}})), (Numbers{31, 1}));
  EXPECT_EQ(first_column(table(unclear, {.columns = {"c=month-first"}})), (Numbers{1, 31}));
  EXPECT_THAT(table_refusal(with_column({"13/1/1970", "1/13/1970"})), HasSubstr("has its day first, but"));
  EXPECT_EQ(first_column(for_model(with_column({"13/1/1970", "1/1/1970"}), unclear)), (Numbers{31, 1}));
}

TEST_F(TableColumns, IdentifiersAndFreeTextAreLeftOut) {
  constexpr ColumnKind kOut = ColumnKind::unused;
  const Words counted_up = generated(40, [](int row) { return text(row + 1); });
  EXPECT_EQ(kind_of(counted_up), kOut);
  EXPECT_EQ(kind_of(counted_up, "year"), ColumnKind::number);
  EXPECT_EQ(kind_of(generated(40, [](int row) { return text(row * 7 % 40); })), kOut);
  EXPECT_EQ(kind_of(generated(40, [](int row) { return text(row * 7 % 41 * 1009); }), "CustomerID"), kOut);
  EXPECT_EQ(kind_of(generated(40, [](int row) { return text(row * 7 % 41 * 1009); })), ColumnKind::number);
  EXPECT_EQ(kind_of(generated(40, [](int row) { return text("ford model ", row % 30); })), kOut);
  EXPECT_EQ(kind_of(generated(80, [](int row) { return text(row % 4 == 0 ? "PC " : "", 17000 + row * row); })), kOut);
  EXPECT_EQ(kind_of(Words(40, "")), kOut);
}

TEST_F(TableColumns, CodesAreCategories) {
  EXPECT_EQ(table(with_column({"007", "120", "007", "7"})).table[0].categories, (Words{"007", "120", "7"}));
  EXPECT_EQ(kind_of(generated(40, [](int row) { return text(row % 5 + 1); }), "store_id"), ColumnKind::category);
  EXPECT_EQ(kind_of({"0", "1", "2", "3+", "0"}), ColumnKind::category);
  EXPECT_EQ(table(with_column({"3", "5.0"}), {.columns = {"C=category"}}).table[0].categories, (Words{"3", "5"}));
  EXPECT_EQ(first_column(for_model(with_column({"007", "120"}), "n,c\n1,7\n")), Numbers{0});
}

TEST_F(TableColumns, StrayWordsAreAllReportedWithTheirLines) {
  EXPECT_THAT(
      table_refusal("a,b,d,label\n1.5,1,2024-01-01,x\nten,2,soon,y\n2.5,3,2024-01-03,x\n7\n3.5,four,2024-01-04,y\n"),
      AllOf(HasSubstr("4 problems"), HasSubstr("line 3, column 1 ('a'): 'ten'"), HasSubstr("line 6, column 2"),
            HasSubstr("line 3, column 3 ('d'): 'soon' is not a date"), HasSubstr("line 5, which starts")));
  const Words mostly_unknown = generated(60, [](int row) { return row % 3 == 0 ? text(row + 0.5) : "unknown"; });
  EXPECT_THAT(table_refusal(with_column(mostly_unknown)), HasSubstr("line 3, column 1 ('c'): 'unknown'"));
}

TEST_F(TableColumns, RowsWithoutALabelAreCountedAndLeftOut) {
  for (const char* contents : {"c,label\nx,a\nonly here,\ny,?\nz,b\n", "c,label\nx,1.5\nonly here,NA\ny,\nz,2.5\n"}) {
    const Dataset data = table(contents);
    EXPECT_EQ(data.table[0].categories, (Words{"x", "z"}));
    EXPECT_THAT(notes_of(data), HasSubstr("Left out 2 rows without a label, the first in line 3"));
  }
}

TEST_F(TableColumns, AHeaderIsFoundAboveWordsAlone) {
  const std::string rows = "p,x\np,b\ne,x\ne,b\np,x\n";
  EXPECT_EQ(table("kind,shape\n" + rows).columns, (Words{"kind", "shape"}));
  EXPECT_EQ(table(rows).train.rows(), 5);
}

TEST_F(TableColumns, AModelTakesNewGapsAndCategoriesInAnyOrder) {
  const std::string training = "id,colour,size,label\n1,red,1.5,0\n2,blue,2.5,1\n";
  const Dataset data = for_model(training, "extra,SIZE,colour\nhello,,RED.\n,4,green\n");
  EXPECT_THAT(numbers_of(data.train.x), ElementsAre(1, IsNan(), kUnseenCategory, 4));
  EXPECT_THAT(notes_of(data), HasSubstr("1 row has a category that training never saw, such as 'green'"));
  for (const char* row : {"9,blue,3,1\n", "9,blue,3,\n", "9,blue,3\n", "blue,3\n"}) {
    EXPECT_EQ(numbers_of(for_model(training, row).train.x), (Numbers{0, 3})) << row;
  }
  EXPECT_THAT(error_of([&] { for_model(training, "size\nbig\n"); }), AllOf(HasSubstr("'colour'"), HasSubstr("'big'")));
}

TEST_F(TableColumns, AModelKnowsItsHeldOutRowsThoughTheyHadCategoriesOfTheirOwn) {
  const std::string contents = with_column(generated(60, [](int row) { return text("k", row < 20 ? row : 99); }));
  const Dataset data = with_test_part(table(contents), 1);
  EXPECT_LT(data.table[0].categories.size(), 21);
  EXPECT_EQ(read_dataset_for(schema_of(data), path("table.csv"), {.parts = Parts::test}).test.x, data.test.x);
}

TEST_F(TableColumns, ARowOfMediansIsNoExample) {
  const std::string rows = "town,a,target\nx,1,10\ny,2,70\nx,9,20\n";
  EXPECT_EQ(table(rows + "Median,2,20\nMax,9,70\n").train.rows(), 3);
  EXPECT_EQ(table(rows + "Median,5,33\n").train.rows(), 4);
}

}  // namespace
}  // namespace plait
