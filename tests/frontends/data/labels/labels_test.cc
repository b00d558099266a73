#include "tests/frontends/data/fixture.h"

namespace plait {
namespace {

using LabelColumn = DataTest;
using LabelFile = DataTest;

class LabelValues : public DataTest {
 protected:
  Dataset with_labels(const Words& labels, const DataOptions& options = {}) const {
    std::string contents = "a,label\n";
    for (const std::string& label : labels) contents += "0.5," + label + "\n";
    return table(contents, options);
  }
};

class ImportedClasses : public DataTest {
 protected:
  void add_folders(const Words& names) const {
    for (const std::string& name : names) file(name + "/a.png", samples::png(2, 2, counting(4)));
  }

  Dataset read(int64_t outputs, const Words& classes = {}) const {
    return read_dataset_for(imported({4}, outputs), path(), {.classes = classes});
  }
};

constexpr const char* kHouses = "Größe,rooms,price\n50.5,2,1200.5\n70,3,1500\n90.5,2,990\n65,3,1800\n";

TEST_F(LabelColumn, IsNamedInAnyLetterCaseOrByPosition) {
  for (const char* label : {"price", "PRICE", "3", "-1", "last"})
    EXPECT_EQ(table(kHouses, {.label = label}).target, "price");
  for (const char* label : {"GRÖSSE", "1", "-3", "first"}) EXPECT_EQ(table(kHouses, {.label = label}).target, "Größe");
  EXPECT_EQ(table(kHouses, {.label = "rooms"}).classes, (Words{"2", "3"}));
  for (const char* label : {"cost", "0", "4", "1.5"}) {
    EXPECT_THAT(table_refusal(kHouses, {.label = label}),
                HasSubstr("from 1 to 3, or one of 'Größe', 'rooms', 'price'"));
  }
}

TEST_F(LabelColumn, IsAskedForWhenNoneIsEvident) {
  EXPECT_THAT(table_refusal(kHouses, kSupervised), HasSubstr("name one with `label`"));
  EXPECT_FALSE(table(kHouses).train.labelled());
  EXPECT_THAT(table_refusal("1 0.5\n2 1.5\n1 2.5\n2 3.5\n", kSupervised),
              HasSubstr("the first column looks like classes"));
  EXPECT_THAT(table_refusal("region,area,price\nnorth,1,2.5\nsouth,2,3.5\n", kSupervised),
              HasSubstr("among 'price', 'region', 'area'"));
}

TEST_F(LabelColumn, HasAConventionalNameOrElseStandsLastWithoutAHeader) {
  EXPECT_EQ(table("a,Class,b\n1.5,0,2\n2.5,1,3\n").target, "Class");
  EXPECT_EQ(table("x,kind,y\n1.5,p,2\n2.5,q,3\n").target, "");
  EXPECT_EQ(table("x,y\n1.5,2.5\n2.5,3.5\n").target, "y");
  EXPECT_EQ(table("a,sick\n1.5,0\n2.5,1\n3.5,0\n4.5,1\n").target, "");
  EXPECT_EQ(table("1 0.5 0\n2 0.5 1\n1 0.5 1\n2 0.5 0\n").target, "3");
}

TEST_F(LabelColumn, IsTheLastOfPlainMeasurementsWhenOneIsNeeded) {
  const Dataset data = table(" 0.1  18.00  24.0\n 0.2   0.00  21.6\n 0.3   5.50  34.7\n", kSupervised);
  EXPECT_TRUE(data.is_regression());
  EXPECT_EQ(data.train.y, Tensor::of<float>({3, 1}, {24, 21.6F, 34.7F}));
  EXPECT_THAT(notes_of(data), HasSubstr("The label is column 3"));
}

TEST_F(LabelColumn, CanBeDeclinedOrSetAside) {
  const std::string contents = "a,label\n1.5,0\n2.5,1\n";
  EXPECT_EQ(table(contents, {.label = "none"}).train.x.dims(), (Dims{2, 2}));
  const Dataset ignored = table(contents, {.label_use = LabelUse::ignored});
  EXPECT_EQ(ignored.train.x.dims(), (Dims{2, 1}));
  EXPECT_FALSE(ignored.train.labelled());
}

TEST_F(LabelColumn, IsFoundAsBeforeForACheckpointThatDoesNotRecordItsColumns) {
  const Dataset data = table("code,kind\n01,b\n02,B\n03,a\n", {.plain_table = true});
  EXPECT_EQ(numbers_of(data.train.x), (Numbers{1, 2, 3}));
  EXPECT_EQ(data.classes, (Words{"B", "a", "b"}));
  EXPECT_TRUE(data.table.empty());
}

TEST_F(LabelColumn, OthersMayBeIgnoredByName) {
  const std::string contents = "name,a,label\nAnn,1,x\nBo,2,y\n";
  EXPECT_EQ(table(contents, {.ignore = {"NAME"}}).columns, Words{"a"});
  EXPECT_THAT(table_refusal("a,a,label\n1,2,x\n"), HasSubstr("have the same name"));
}

TEST_F(LabelColumn, MayBeSeveralOneHotColumns) {
  const Dataset data = table("a,dog,cat\n0.5,0,1\n0.7,1,0\n", {.label = "dog,cat"});
  EXPECT_EQ(data.classes, (Words{"dog", "cat"}));
  EXPECT_EQ(numbers_of(data.train.y), (Numbers{1, 0}));
  EXPECT_EQ(table("a,label_x,label_y\n0.5,0,1\n0.7,1,0\n").classes, (Words{"label_x", "label_y"}));
}

TEST_F(LabelValues, ComeBackAsTheyWereSpeltInOrderOfValue) {
  EXPECT_EQ(with_labels({"10", "2", "1"}).classes, (Words{"1", "2", "10"}));
  EXPECT_EQ(with_labels({"+1", "-1", "1", "-1.0"}).classes, (Words{"-1", "+1"}));
  EXPECT_EQ(numbers_of(with_labels({"+1", "-1", "1", "-1.0"}).train.y), (Numbers{1, 0, 1, 0}));
  EXPECT_EQ(with_labels({"\"b, \"\"c\"\"\"", "=A1", "猫"}).classes, (Words{"=A1", "b, \"c\"", "猫"}));
}

TEST_F(LabelValues, AccentsMatchHoweverTheyAreEncoded) {
  EXPECT_EQ(with_labels({"caf\u00e9", "cafe\u0301", "tea"}).classes.size(), 2);
}

TEST_F(LabelValues, SpellingsOfOneClassAreJoinedButLettersAreNot) {
  const Dataset pets = with_labels({"cat", "Dog", "Cat."});
  EXPECT_EQ(pets.classes, (Words{"cat", "Dog"}));
  EXPECT_THAT(notes_of(pets), HasSubstr("'Cat.' is taken as 'cat'"));
  EXPECT_EQ(numbers_of(with_labels({"ja", "0", "TRUE", "no", "1"}).train.y), (Numbers{1, 0, 1, 0, 1}));
  EXPECT_THAT(notes_of(with_labels({"a", "A", "b"})), HasSubstr("'A' and 'a' differ only"));
}

TEST_F(LabelValues, ManyCountsThatTaperAreAmounts) {
  Words counts;
  Words classes;
  for (int value = 0; value < 20; ++value) {
    counts.insert(counts.end(), 21 - 2 * std::abs(value - 9), text(value));
    classes.insert(classes.end(), 10, text(value));
  }
  EXPECT_THAT(notes_of(with_labels(counts)), HasSubstr("as amounts, so this is a regression; if they are classes"));
  EXPECT_EQ(with_labels(classes).classes.size(), 20);
}

TEST_F(LabelValues, ContinuousOnesMakeARegressionUnlessToldOtherwise) {
  EXPECT_TRUE(with_labels({"0.5", "1", "2"}).is_regression());
  EXPECT_TRUE(with_labels({"1500", "2300", "990"}).is_regression());
  EXPECT_TRUE(with_labels({"100", "200", "100", "200"}).is_classification());
  EXPECT_TRUE(with_labels({"0", "1", "2"}, {.task = LearningTask::regression}).is_regression());
  EXPECT_EQ(with_labels({"0.5", "1.5"}, {.task = LearningTask::classification}).classes, (Words{"0.5", "1.5"}));
  EXPECT_THAT(error_of([&] {
                with_labels({"x", "y"}, {.task = LearningTask::regression});
              }),
              HasSubstr("line 2, column 2"));
}

TEST_F(LabelValues, TakingRatingsForClassesIsNoted) {
  EXPECT_THAT(notes_of(with_labels({"1", "5", "3"})),
              HasSubstr("as 3 classes; if they are amounts, give `task = regr"));
  EXPECT_THAT(notes_of(with_labels({"1", "5", "3"}, {.task = LearningTask::classification})),
              testing::Not(HasSubstr("amounts")));
}

TEST_F(LabelValues, TargetsKeepTheirDigits) {
  const Dataset data = with_labels({"1699999992.01", "1699999984.51", "1700000003.25", "1699999992.02"});
  EXPECT_EQ(data.train.y, Tensor::of<double>({4, 1}, {1699999992.01, 1699999984.51, 1700000003.25, 1699999992.02}));
  EXPECT_EQ(data.train.precision(), DType::float64);
  EXPECT_EQ(with_labels({"0.5", "1e9"}).train.precision(), DType::float32);
}

TEST_F(LabelValues, LongIdentifiersStayApart) {
  const Words ids{"9007199254740992", "9007199254740993"};
  EXPECT_EQ(with_labels(ids, {.task = LearningTask::classification}).classes, ids);
}

TEST_F(LabelValues, OneThatTrainingNeverSawIsReported) {
  const DataOptions options{.test_data = file("test.csv", "label,a\ncat,1\nowl,2\n")};
  EXPECT_THAT(table_refusal("a,label\n1,cat\n2,dog\n", options),
              HasSubstr("training never saw the label 'owl'; its classes are 'cat', 'dog'"));
}

TEST_F(LabelValues, ATestPartIsNumberedAsTheTrainingPartIs) {
  const Dataset data = table("a,b,label\n1,2,cat\n3,4,dog\n", {.test_data = file("test.csv", "LABEL;B;A\ndog;6;5\n")});
  EXPECT_EQ(numbers_of(data.test.x), (Numbers{5, 6}));
  EXPECT_EQ(numbers_of(data.test.y), Numbers{1});
}

TEST_F(ImportedClasses, MustBeNamedIfTheDataLacksSome) {
  add_folders({"bee", "cat"});
  EXPECT_THAT(error_of([&] { read(3); }),
              testing::AllOf(HasSubstr("3 outputs"), HasSubstr("2 classes"), HasSubstr("`classes`")));
  EXPECT_EQ(numbers_of(read(3, {"ant", "bee", "cat"}).train.y), (Numbers{1, 2}));
  EXPECT_THAT(error_of([&] { read(3, {"bee", "cat"}); }), HasSubstr("names 2 classes, but the model has 3"));
  EXPECT_THAT(error_of([&] { read(3, {"bee", "cat", "bee"}); }), HasSubstr("'bee' twice"));
}

TEST_F(ImportedClasses, AnEvidentOrderIsStated) {
  add_folders({"bee", "cat"});
  EXPECT_THAT(assumptions_of(read(2)), HasSubstr("taken to be 'bee', 'cat' in that order"));
  EXPECT_EQ(numbers_of(read(2, {"cat", "bee"}).train.y), (Numbers{1, 0}));
}

TEST_F(ImportedClasses, NumberedFoldersAreAmbiguousBeyondNine) {
  const Words as_text{"0", "1", "10", "2", "3", "4", "5", "6", "7", "8", "9"};
  add_folders({"2", "9"});
  EXPECT_EQ(numbers_of(read(10).train.y), (Numbers{2, 9}));
  EXPECT_THAT(error_of([&] { read(11); }), HasSubstr("ambiguous: '10' comes before '9' as text"));
  EXPECT_EQ(numbers_of(read(11, as_text).train.y), (Numbers{3, 10}));
}

TEST_F(ImportedClasses, NumbersInATableAreTheOutputsPositions) {
  const Dataset data = read_dataset_for(imported({1}, 12), file("rows.csv", "a,label\n0.5,11\n0.5,2\n"));
  EXPECT_EQ(numbers_of(data.train.y), (Numbers{11, 2}));
}

TEST_F(LabelFile, MustSkipTheRowsThatTheExamplesSkip) {
  const std::string examples = file("x.csv", "1,2\n,\n3,4\n5,6\n");
  EXPECT_EQ(numbers_of(read_dataset(examples, {.labels = file("y.txt", "0\n\n1\n0\n")}).train.y), (Numbers{0, 1, 0}));
  EXPECT_THAT(refusal(examples, {.labels = file("y.txt", "0\n1\n\n0\n")}), HasSubstr("row 2 is empty in only one"));
}

TEST_F(LabelFile, MayBeOfAnyKind) {
  const std::string examples = file("x.csv", "1,2\n3,4\n5,6\n");
  for (const std::string& labels :
       {file("a.txt", "4\n2\n4\n"), file("b.txt", "4 2 4"), file("c.csv", "id,kind\n1,4\n2,2\n3,4\n"),
        file("d.npy", samples::npy("<i8", {3}, {4, 2, 4})), file("e.idx", samples::idx({3}, {4, 2, 4})),
        file("f.mat", samples::mat5("y", {1, 3}, {4, 2, 4}, '<')) + ":y"}) {
    SCOPED_TRACE(labels);
    const Dataset data = read_dataset(examples, {.labels = labels});
    EXPECT_EQ(data.train.x.dims(), (Dims{3, 2}));
    EXPECT_EQ(data.classes, (Words{"2", "4"}));
    EXPECT_EQ(numbers_of(data.train.y), (Numbers{1, 0, 1}));
  }
  for (const char* words : {"big cat\ndog\nbig cat\n", "label\nbig cat\ndog\nbig cat\n"}) {
    EXPECT_EQ(read_dataset(examples, {.labels = file("words.txt", words)}).classes, (Words{"big cat", "dog"}));
  }
  EXPECT_THAT(refusal(examples, {.labels = file("short.txt", "1\n2\n")}), HasSubstr("has 2 labels for 3 examples"));
}

}  // namespace
}  // namespace plait
