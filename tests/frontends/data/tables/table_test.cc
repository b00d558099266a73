#include <map>

#include "tests/frontends/data/fixture.h"

namespace plait {
namespace {

using TableForms = DataTest;
using TableRefusals = DataTest;

constexpr const char* kCleanTable = "length,width,class\n5.5,-3,rose\n4.25,1200,iris\n0.5,7,rose\n";

TEST_F(TableForms, TheCleanFileGivesItsNumbersAndNames) {
  const Dataset data = table(kCleanTable);
  EXPECT_EQ(data.form, Form::table);
  EXPECT_EQ(data.train.x, Tensor::of<float>({3, 2}, {5.5, -3, 4.25, 1200, 0.5, 7}));
  EXPECT_EQ(data.train.y, Tensor::of<int64_t>({3}, {1, 0, 1}));
  EXPECT_EQ(data.classes, (Words{"iris", "rose"}));
  EXPECT_EQ(data.columns, (Words{"length", "width"}));
  EXPECT_EQ(data.target, "class");
  EXPECT_TRUE(data.test.empty());
  EXPECT_THAT(notes_of(data), HasSubstr("The label is column 3 ('class')"));
}

TEST_F(TableForms, EachFormGivesTheCleanFilesResult) {
  const std::string clean = kCleanTable;
  const std::string rows = clean.substr(clean.find('\n') + 1);
  const std::map<std::string, std::string> forms{
      {"semicolons", "length;width;class\n5.5;-3;rose\n4.25;1200;iris\n0.5;7;rose\n"},
      {"decimal commas", "length;width;class\n5,5;-3;rose\n4,25;1200;iris\n0,5;7;rose\n"},
      {"quoted decimal commas", "length,width,class\n\"5,5\",-3,rose\n\"4,25\",1200,iris\n\"0,5\",7,rose\n"},
      {"tabs", "the length\twidth\tclass\n5.5\t-3\trose\n4.25\t1200\tiris\n0.5\t7\trose\n"},
      {"blanks", " length  width class\n 5.5   -3 rose \n4.25\t 1200 iris\n 0.5 7 \"rose\"\n"},
      {"blanks and decimal commas", "5,5 -3 rose\n4,25 1200 iris\n0,5 7 rose\n"},
      {"quotes", "\"length, cm\",\"width\",\"class\"\n\"5.5\",\"-3\",\"rose\"\n4.25,1200,\"iris\"\n0.5,7,rose\n"},
      {"spaces", "length, width, class \n5.5, -3, rose \n4.25 ,1200, iris\n0.5, 7, rose\n"},
      {"no header", rows},
      {"a title", "Flowers of 2024\n\n" + clean},
      {"a title with commas", "Flowers,,\nExported,2024,\n,,\n" + clean},
      {"a title and no header", "Flowers\n" + rows},
      {"a comment", "# made by a, b, c\n" + clean},
      {"NumPy's header", "# length width class\n5.5 -3 rose\n4.25 1200 iris\n0.5 7 rose\n"},
      {"pandas' index", ",length,width,class\n0,5.5,-3,rose\n1,4.25,1200,iris\n2,0.5,7,rose\n"},
      {"R's row numbers",
       "\"length\" \"width\" \"class\"\n\"1\" 5.5 -3 rose\n\"2\" 4.25 1200 iris\n\"3\" 0.5 7 rose\n"},
      {"R's row names", "length\twidth\tclass\nAnn\t5.5\t-3\trose\nBo\t4.25\t1200\tiris\nCy\t0.5\t7\trose\n"},
      {"an id", "Id,length,width,class\n1,5.5,-3,rose\n2,4.25,1200,iris\n3,0.5,7,rose\n"},
      {"Excel's separator line", "sep=,\n" + clean},
      {"a byte order mark", "\xef\xbb\xbf" + rows},
      {"empty rows", "\nlength,width,class\n\n5.5,-3,rose\n  \n4.25,1200,iris\n0.5,7,rose\n,,\n\n"},
      {"no last newline", clean.substr(0, clean.size() - 1)},
      {"CRLF", "length,width,class\r\n5.5,-3,rose\r\n4.25,1200,iris\r\n0.5,7,rose\r\n"},
      {"CR", "length,width,class\r5.5,-3,rose\r4.25,1200,iris\r0.5,7,rose\r"},
      {"a separator at the end", "length,width,class,\n5.5,-3,rose,\n4.25,1200,iris,\n0.5,7,rose,\n"},
      {"exponents and signs", "length,width,class\n+5.5,-3.0,rose\n425e-2,1.2E3,iris\n.5,7.,rose\n"},
      {"the label first", "class,length,width\nrose,5.5,-3\niris,4.25,1200\nrose,0.5,7\n"},
      {"gzip", samples::gzipped(clean)},
      {"gzip in two pieces", samples::gzipped(clean.substr(0, 25)) + samples::gzipped(clean.substr(25))}};
  const Dataset expected = table(clean);
  EXPECT_EQ(table("0,1,2\n" + rows, {.label = "last"}).train.x, expected.train.x) << "pandas' header";
  for (const auto& [name, contents] : forms) {
    SCOPED_TRACE(name);
    Dataset data;
    EXPECT_EQ(error_of([&, &text = contents] { data = table(text); }), "no error");
    EXPECT_EQ(data.train.x, expected.train.x);
    EXPECT_EQ(data.train.y, expected.train.y);
    EXPECT_EQ(data.classes, expected.classes);
  }
}

TEST_F(TableForms, RsHeaderNamesTheColumnsAfterTheRowNames) {
  EXPECT_EQ(table("\"a\" \"b\" \"label\"\n\"1\" 1.5 2 \"x\"\n\"2\" 3.5 4 \"y\"\n").columns, (Words{"a", "b"}));
}

TEST_F(TableForms, EmptyRowsKeepTheirPlaces) {
  const Dataset data = table("a,b\r\n1,2\r\n,\r\n3,4\r\n\r\n\"\",\"\"\r\n5,5\r\n");
  EXPECT_EQ(data.train.rows(), 3);
  EXPECT_THAT(data.skipped_rows, testing::ElementsAre(1, 3, 4));
  EXPECT_THAT(notes_of(data), HasSubstr("Skipped 3 empty rows"));
  EXPECT_THAT(table("a\n1\n\n3\n\n").skipped_rows, testing::ElementsAre(1));
}

TEST_F(TableForms, RowsThatCrossTheEdgesOfPiecesAreWhole) {
  constexpr int kRows = 30'000;
  std::string contents = "a,b,label\r\n";
  for (int row = 0; row < kRows; ++row) contents += text(row, ",", row % 7, ",\"é", row % 3, "\"\r\n");
  const Dataset data = table(contents, {.columns = {"a=number"}});
  ASSERT_EQ(data.train.rows(), kRows);
  for (int row = 0; row < kRows; ++row) {
    ASSERT_EQ(data.train.x.at(2 * row), row);
    ASSERT_EQ(data.train.y.at(row), row % 3);
  }
  EXPECT_THAT(table_refusal(contents + "1,x,é0"), HasSubstr("line 30002, column 2"));
}

TEST_F(TableForms, AnEncodingIsNamedAndNeverGuessed) {
  const std::string latin = "a,label\n1,caf\xe9\n2,th\xe9\n";
  EXPECT_THAT(table_refusal(latin), HasSubstr("encoding"));
  EXPECT_EQ(table(latin, {.encoding = "CP1252"}).classes, (Words{"café", "thé"}));
  std::string wide = "\xff\xfe";
  for (const char letter : std::string(kCleanTable)) wide += {letter, '\0'};
  EXPECT_EQ(table(wide, {.encoding = "UTF-16"}).train.x, table(kCleanTable).train.x);
  EXPECT_THAT(table_refusal(kCleanTable, {.encoding = "runes"}), HasSubstr("no encoding 'runes'"));
}

TEST_F(TableForms, AMarkThatMayMeanThousandsNeedsTheOption) {
  const std::string commas = "a\tb\n1,200\t5\n33,000\t6\n";
  EXPECT_THAT(table_refusal(commas), HasSubstr("'1,200' in line 2, column 1 ('a') may be thousands"));
  EXPECT_EQ(table(commas, {.decimal_comma = false}).train.x.at(2), 33'000);
  EXPECT_EQ(table(commas, {.decimal_comma = true}).train.x.at(2), 33);
  const std::string both = "a;b\n1.200;0,5\n7;1.234,5\n";
  EXPECT_EQ(numbers_of(table(both).train.x), (Numbers{1200, 0.5, 7, 1234.5}));
  EXPECT_EQ(numbers_of(table(both, {.decimal_comma = true}).train.x), (Numbers{1200, 0.5, 7, 1234.5}));
}

TEST_F(TableForms, AHeaderOfNumbersNeedsTheOption) {
  const std::string contents = "age,2020,score\n1.5,2,3.5\n4,5,6.5\n";
  EXPECT_THAT(table_refusal(contents), HasSubstr("`header = true`"));
  EXPECT_EQ(table(contents, {.header = true}).columns, (Words{"age", "2020", "score"}));
  EXPECT_THAT(table_refusal(kCleanTable, {.header = false}), HasSubstr("line 1, column 1: 'length'"));
}

TEST_F(TableForms, AFewLongRowsHoldAnExampleInEachColumn) {
  std::string contents;
  for (int i = 0; i < 90; ++i) contents += text("  ", i + 0.5, i % 45 == 44 ? "\n" : "");
  const Dataset points = table(contents);
  EXPECT_EQ(points.train.x.dims(), (Dims{45, 2}));
  EXPECT_EQ(points.train.x.at(1), 45.5);
  EXPECT_THAT(notes_of(points), HasSubstr("`examples_in`"));
  EXPECT_EQ(table(contents, {.examples_in = ExamplesIn::rows}).train.x.dims(), (Dims{2, 45}));
  EXPECT_EQ(read_array(path("table.csv")).dims(), (Dims{2, 45}));
}

TEST_F(TableForms, KagglesPixelsAreImages) {
  const Dataset data = table("label,pixel0,pixel1,pixel2,pixel3\n7,0,255,3,4\n2,9,8,7,6\n");
  EXPECT_EQ(data.form, Form::images);
  EXPECT_EQ(data.train.x, Tensor::of<uint8_t>({2, 2, 2, 1}, {0, 255, 3, 4, 9, 8, 7, 6}).as_pixels());
  EXPECT_EQ(data.classes, (Words{"2", "7"}));
}

TEST_F(TableForms, PixelsWithoutAHeaderAreImagesWithTheLabelAtEitherEnd) {
  std::string pixels = "0";
  for (int i = 1; i < 63; ++i) pixels += text(",", 4 * i);
  pixels += ",0";
  for (const std::string& contents : {text("3,", pixels, "\n5,", pixels), text(pixels, ",3\n", pixels, ",5")}) {
    const Dataset data = table(contents, kSupervised);
    EXPECT_EQ(data.train.x.dims(), (Dims{2, 8, 8, 1}));
    EXPECT_EQ(data.classes, (Words{"3", "5"}));
  }
  EXPECT_FALSE(table(pixels + "\n" + pixels).train.labelled());
}

TEST_F(TableRefusals, ABadCellIsReportedWithItsLineAndColumn) {
  for (const std::string cell : {"inf", "1e999", "1e39", "12 kg", "--1", "+-1", "0x10", "#DIV/0!"}) {
    SCOPED_TRACE(cell);
    EXPECT_THAT(table_refusal("a,b,label\n\n1,2,x\n3," + cell + ",y\n5,6,x\n"), HasSubstr("line 4, column 2 ('b')"));
    EXPECT_THAT(table_refusal("a,b,label\r\n1," + cell + ",x\r\n3,4,y\r\n5,6,x"), HasSubstr("line 2, column 2 ('b')"));
    EXPECT_THAT(table_refusal("1," + cell + ",x\n3,4,y\n5,6,x\n"), HasSubstr("line 1, column 2"));
  }
}

TEST_F(TableRefusals, ABadFirstRowIsNotTakenForATitle) {
  EXPECT_EQ(table("NA,NA,x\n3,4,y\n5,6,x\n").train.rows(), 3);
  EXPECT_THAT(table_refusal("1,2\n3,4,y\n5,6,x\n"), HasSubstr("line 1"));
  EXPECT_THAT(table_refusal("a,b,label\ncm,kg,-\n3,4,y\n5,6,x\n"), HasSubstr("line 2, column 1"));
}

TEST_F(TableRefusals, ABadLabelIsReported) {
  EXPECT_THAT(table_refusal("a,label\n1,0\n2,one\n3,1\n"), HasSubstr("line 3, column 2 ('label'): 'one'"));
  EXPECT_EQ(table("a,label\n1,EU\n2,NA\n").classes, (Words{"EU", "NA"}));
  const std::string continents = "a,label\n1,Europe\n2,NA\n";
  EXPECT_EQ(table(continents).classes, Words{"Europe"});
  EXPECT_EQ(table(continents, {.task = LearningTask::classification}).classes, (Words{"Europe", "NA"}));
}

TEST_F(TableRefusals, LinesAreCountedThroughQuotedLineBreaks) {
  EXPECT_THAT(table_refusal("a,label\n1,\"two\nlines\"\nx,y\n3,y\n"), HasSubstr("line 4, column 1"));
}

TEST_F(TableRefusals, RaggedRowsAndOpenQuotesAreReported) {
  EXPECT_THAT(table_refusal("a,b,c\n1,2,3\n4,5\n6,7,8\n"), HasSubstr("line 3, which starts with '4', has 2 columns"));
  EXPECT_THAT(table_refusal("a,b,c\n1,2,3\n4,5,6,7\n6,7,8\n"), HasSubstr("line 3"));
  EXPECT_THAT(table_refusal("a,label\n1,x\n2,\"y\n3,x\n"), HasSubstr("line 3, column 2: a quotation mark"));
}

TEST_F(TableRefusals, AQuoteMayStandInsideACellButNothingMayFollowAClosingOne) {
  EXPECT_EQ(table("a,label\n1,5\" nail\n2, \" x \" \n").classes, (Words{"5\" nail", " x "}));
  EXPECT_THAT(table_refusal("a,label\r1,\"x\ry\"\r2,\"x\"y\r"), HasSubstr("line 4, column 2: a quotation mark"));
}

TEST_F(TableRefusals, FilesWithoutRowsAreReported) {
  EXPECT_THAT(table_refusal(""), HasSubstr("the file is empty"));
  EXPECT_THAT(table_refusal("\n,,\n"), HasSubstr("no rows"));
  EXPECT_THAT(table_refusal("a,b,label\n"), HasSubstr("no rows"));
  EXPECT_THAT(table_refusal(std::string("\1\0\2\3", 4)), HasSubstr("not a table"));
  EXPECT_THAT(refusal(path("absent.csv")), HasSubstr("absent.csv: No such file"));
  EXPECT_THAT(refusal("/dev/null"), HasSubstr("not a regular file"));
}

TEST_F(TableRefusals, LimitsAreNamed) {
  EXPECT_THAT(table_refusal("1,2\n3,\"" + std::string(3 << 20, 'x')), HasSubstr("longer than 1 MiB"));
  std::string wide;
  for (int i = 0; i < 600'000; ++i) wide += "1,";
  EXPECT_THAT(table_refusal(wide), HasSubstr("limit of 500000 columns"));
}

}  // namespace
}  // namespace plait
