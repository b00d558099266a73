#include "tests/frontends/data/fixture.h"

namespace plait {
namespace {

using ForModel = DataTest;

const DataOptions kToPredict{.label_use = LabelUse::ignored, .parts = Parts::scored};
const Schema kFlowerModel{Form::table, {2}, {"iris", "rose"}, {"length", "width"}, "kind"};
const Schema kDigitModel{Form::images, {2, 2, 1}, {"3", "5"}};

TEST_F(ForModel, ColumnsAreMatchedByNameAndTheLabelMayBeAbsent) {
  for (const char* contents : {"WIDTH,note,Length\n2,hello,1\n", "kind,width,length\n,2,1\n", "1,2\n", "1,2,owl\n"}) {
    SCOPED_TRACE(contents);
    const Dataset data = read_dataset_for(kFlowerModel, file("new.csv", contents), kToPredict);
    EXPECT_EQ(data.scored().x, Tensor::of<float>({1, 2}, {1, 2}));
  }
}

TEST_F(ForModel, WhatDoesNotMatchIsNamed) {
  const auto refusal_of = [&](const char* contents) {
    return error_of([&] { read_dataset_for(kFlowerModel, file("new.csv", contents), kSupervised); });
  };
  EXPECT_THAT(refusal_of("length,kind\n1,rose\n"), HasSubstr("the column 'width', which this table lacks"));
  EXPECT_THAT(refusal_of("length,width\n1,2\n"), HasSubstr("the label column 'kind' is not there"));
  EXPECT_THAT(refusal_of("length,width,kind\n1,2,owl\n"), HasSubstr("never saw the label 'owl'"));
  EXPECT_THAT(refusal_of("1,2,3,4\n"), HasSubstr("has 4 columns, but the model takes 2"));
}

TEST_F(ForModel, LabelsAreNumberedAsTheModelsAre) {
  const Dataset data = read_dataset_for(kDigitModel, file("new.csv", "label,a,b,c,d\n5.0,0,1,2,3\n"));
  EXPECT_EQ(data.train.x, Tensor::of<uint8_t>({1, 2, 2, 1}, {0, 1, 2, 3}).as_pixels());
  EXPECT_EQ(numbers_of(data.train.y), Numbers{1});
  EXPECT_EQ(data.classes, kDigitModel.classes);
}

TEST_F(ForModel, ARegressionStaysOneWhateverTheTargetsLookLike) {
  const Schema schema = schema_of(table("0.5 1.5\n0.7 2.5\n", kSupervised));
  EXPECT_TRUE(read_dataset_for(schema, file("new.txt", "0.5 1\n0.7 0\n")).is_regression());
}

TEST_F(ForModel, ATableModelDoesNotScaleBytes) {
  const std::string bytes = file("new.npy", samples::npy("|u1", {1, 2}, {1, 255}));
  EXPECT_EQ(read_dataset_for(kFlowerModel, bytes).train.x, Tensor::of<float>({1, 2}, {1, 255}));
}

TEST_F(ForModel, APictureIsBroughtToTheModelsSizeAndColour) {
  const Dataset data = read_dataset_for(kDigitModel, file("big.png", samples::png(6, 4, Numbers(72, 120))));
  EXPECT_EQ(data.train.x, Tensor::full({1, 2, 2, 1}, 120, DType::uint8).as_pixels());
}

TEST_F(ForModel, AnArrayMayBeOneExampleOrManyButMustHaveTheRightSize) {
  EXPECT_EQ(read_dataset_for(kDigitModel, file("one", samples::idx({2, 2}, counting(4)))).train.rows(), 1);
  EXPECT_EQ(read_dataset_for(kDigitModel, file("many", samples::idx({5, 2, 2}, counting(20)))).train.rows(), 5);
  const std::string larger = file("larger", samples::idx({1, 4, 4}, counting(16)));
  EXPECT_THAT(error_of([&] { read_dataset_for(kDigitModel, larger); }), HasSubstr("[4, 4, 1]"));
  EXPECT_EQ(read_dataset_for(kDigitModel, larger, {.image_height = 2, .image_width = 2}).train.rows(), 1);
}

TEST_F(ForModel, SeveralExamplesAreNotTakenForOneBecauseTheCountMatches) {
  const std::string pair = file("pair", samples::idx({2, 2, 1}, counting(4)));
  EXPECT_EQ(read_dataset_for(kDigitModel, pair, {.image_height = 2, .image_width = 2}).train.rows(), 2);
  const std::string narrow = file("narrow.npy", samples::npy("<f4", {2, 3}, counting(6)));
  EXPECT_THAT(error_of([&] { read_dataset_for({Form::array, {6}}, narrow); }), HasSubstr("sizes [3]"));
}

TEST_F(ForModel, AnImportedModelKeepsItsLayoutAndNumbersItsOutputs) {
  const Schema schema = imported({3, 5, 5}, 4);
  file("pictures/2/a.png", samples::png(5, 5, counting(75, 3)));
  const Dataset data = read_dataset_for(schema, path("pictures"));
  EXPECT_EQ(data.train.x.dims(), (Dims{1, 3, 5, 5}));
  EXPECT_EQ(data.train.x.at(24), 0);
  EXPECT_EQ(data.train.x.at(25), 1);
  EXPECT_EQ(data.classes, (Words{"0", "1", "2", "3"}));
  EXPECT_EQ(numbers_of(data.train.y), Numbers{2});

  Numbers prepared = counting(75);
  prepared[0] = -1;
  const std::string raw = file("raw.npy", samples::npy("<f4", {1, 3, 5, 5}, prepared));
  EXPECT_EQ(numbers_of(read_dataset_for(schema, raw).train.x), prepared);
}

TEST_F(ForModel, BothPartsTakeAnImportedModelsLayout) {
  for (const char* name : {"train/0/a.png", "test/0/a.png"}) file(name, samples::png(5, 5, counting(75)));
  const Dataset data = read_dataset_for(imported({3, 5, 5}, 4), path());
  EXPECT_EQ(data.test.x, data.train.x);
}

TEST_F(ForModel, ANarrowImageIsNotTakenForChannels) {
  for (const int side : {2, 4}) {
    const std::string grey = file("grey.png", samples::png(side, side, counting(side * side)));
    const Tensor x = read_dataset_for(imported({1, side, side}), grey).train.x;
    EXPECT_EQ(x.dims(), (Dims{1, 1, side, side}));
    EXPECT_EQ(numbers_of(x), counting(side * side));
  }
  const std::string colour = file("colour.png", samples::png(6, 4, counting(72, 3)));
  const Tensor planes = read_dataset_for(imported({3, 6, 4}), colour).train.x;
  EXPECT_EQ(numbers_of(planes.reshaped({3, 24}).slice(2, 3)), Numbers(24, 2));
  EXPECT_THAT(error_of([&] { read_dataset_for(imported({3, 6, 3}), colour); }), HasSubstr("first or last"));
}

}  // namespace
}  // namespace plait
