#include <cmath>

#include "tests/frontends/data/fixture.h"

namespace plait {
namespace {

using samples::mat_array;
using samples::npy;
using samples::raw_npy;

using ArrayLayouts = DataTest;

// The matrix [[0, 1, 2], [3, 4, 5]].
const Numbers kByRows = {0, 1, 2, 3, 4, 5};
const Numbers kByColumns = {0, 3, 1, 4, 2, 5};

void expect_the_matrix(const std::string& path) {
  const Tensor array = read_array(path);
  EXPECT_EQ(array.dims(), (Dims{2, 3}));
  EXPECT_EQ(numbers_of(array), kByRows);
}

TEST_F(ArrayLayouts, ExamplesMayBeRowsOrColumns) {
  for (const auto& [dims, numbers] : {std::pair{Dims{2, 3}, kByColumns}, std::pair{Dims{3, 2}, kByRows}}) {
    samples::write_mat(path("a.mat"), {mat_array("X", dims, numbers), mat_array("y", {1, 2}, {10, 1})});
    const Dataset data = read_dataset(path("a.mat"));
    EXPECT_EQ(data.form, Form::array);
    EXPECT_EQ(data.train.x, Tensor::of<float>({2, 3}, {0, 1, 2, 3, 4, 5}));
    EXPECT_EQ(data.classes, (Words{"1", "10"}));
  }
}

TEST_F(ArrayLayouts, ASquareMatrixNeedsTheOption) {
  samples::write_mat(path("a.mat"), {mat_array("x", {2, 2}, {1, 2, 3, 4}), mat_array("y", {2, 1}, {0, 1})});
  EXPECT_THAT(refusal(path("a.mat")), HasSubstr("give `examples_in = rows` or `examples_in = columns`"));
  EXPECT_EQ(numbers_of(read_dataset(path("a.mat"), {.examples_in = ExamplesIn::rows}).train.x), (Numbers{1, 3, 2, 4}));
  EXPECT_EQ(numbers_of(read_dataset(path("a.mat"), {.examples_in = ExamplesIn::columns}).train.x),
            (Numbers{1, 2, 3, 4}));
}

TEST_F(ArrayLayouts, ScenesAreStackedAlongTheLastAxis) {
  samples::write_mat(path("IMAGES.mat"), {mat_array("IMAGES", {2, 2, 3}, counting(12))});
  const Dataset data = read_dataset(path("IMAGES.mat"));
  EXPECT_EQ(data.form, Form::images);
  EXPECT_EQ(data.train.x, Tensor::of<uint8_t>({3, 2, 2, 1}, {0, 2, 1, 3, 4, 6, 5, 7, 8, 10, 9, 11}).as_pixels());
}

TEST_F(ArrayLayouts, APairIsToldApartWithoutTheUsualNames) {
  const std::string features = npy("<f4", {3, 2}, counting(6));
  for (const std::string& labels :
       {npy("<i8", {3}, {1, 0, 1}), npy("<f4", {3, 2}, {0, 1, 1, 0, 0, 1}), npy("<f4", {2, 3}, {0, 1, 0, 1, 0, 1})}) {
    samples::write_npz(path("a.npz"), {{"arr_0", labels}, {"arr_1", features}});
    const Dataset data = read_dataset(path("a.npz"));
    EXPECT_EQ(numbers_of(data.train.x), counting(6));
    EXPECT_EQ(numbers_of(data.train.y), (Numbers{1, 0, 1}));
  }
  samples::write_npz(path("a.npz"), {{"p", features}, {"q", features}});
  EXPECT_THAT(refusal(path("a.npz")), HasSubstr("`path = FILE:VARIABLE`"));
  EXPECT_EQ(read_dataset(path("a.npz:p"), {.labels = path("a.npz:q")}).train.y.dims(), (Dims{3, 2}));
}

TEST_F(ArrayLayouts, KerasNamesGiveBothParts) {
  samples::write_npz(path("a.npz"), {{"x_test", npy("|u1", {1, 4, 4}, counting(16))},
                                     {"x_train", npy("|u1", {2, 4, 4}, counting(32))},
                                     {"y_train", npy("|u1", {2}, {3, 8})},
                                     {"y_test", npy("|u1", {1}, {8})}});
  const Dataset data = read_dataset(path("a.npz"));
  EXPECT_EQ(data.train.x.dims(), (Dims{2, 4, 4, 1}));
  EXPECT_EQ(data.train.x.dtype(), DType::uint8);
  EXPECT_EQ(numbers_of(data.test.y), Numbers{1});
  EXPECT_EQ(read_dataset(path("a.npz:x_test")).classes, Words{"8"});
}

TEST_F(ArrayLayouts, LabelsMayBeWords) {
  const std::string features = npy("<f4", {2, 3}, kByRows);
  const std::string wide = samples::elements({'o', 'x', 0, 0xe9, 'l', 'k'}, "<u4");
  samples::write_npz(path("a.npz"), {{"x", features}, {"y", raw_npy("<U3", {2}, wide)}});
  EXPECT_EQ(read_dataset(path("a.npz")).classes, (Words{"ox", "élk"}));
  samples::write_npz(path("a.npz"), {{"x", features}, {"y", raw_npy("|S3", {2}, std::string("ox\0elk", 6))}});
  EXPECT_EQ(read_dataset(path("a.npz")).classes, (Words{"elk", "ox"}));
  for (const mat_ft version : {MAT_FT_MAT5, MAT_FT_MAT73}) {
    samples::write_mat(path("a.mat"), {mat_array("x", {2, 3}, kByColumns), samples::mat_cells("y", {"ox", "elk"})},
                       version);
    EXPECT_EQ(read_dataset(path("a.mat")).classes, (Words{"elk", "ox"}));
  }
}

TEST_F(ArrayLayouts, FieldsOfStructsAreVariables) {
  const auto part = [](const char* name) {
    return samples::mat_struct(name, {mat_array("images", {2, 3}, kByColumns), mat_array("labels", {2, 1}, {0, 1})});
  };
  samples::write_mat(path("a.mat"), {samples::mat_struct("set", {part("train"), part("test")})});
  EXPECT_EQ(numbers_of(read_dataset(path("a.mat")).test.x), kByRows);
  expect_the_matrix(path("a.mat:set.train.images"));
}

TEST_F(ArrayLayouts, ImagesMayBeFlatOrHaveTheirChannelsFirst) {
  EXPECT_EQ(read_dataset(file("flat.npy", npy("|u1", {2, 64}, counting(128)))).train.x.dims(), (Dims{2, 8, 8, 1}));
  const Tensor colour = read_dataset(file("chw.npy", npy("<f4", {1, 3, 5, 5}, counting(75)))).train.x;
  EXPECT_EQ(colour.dims(), (Dims{1, 5, 5, 3}));
  EXPECT_EQ(colour.at(1), 25);
}

TEST_F(ArrayLayouts, SequencesOfUnlikeQuantitiesAreNoImages) {
  const std::string series = file("series.npy", npy("<f4", {2, 2, 2}, {0.5, 9e4, 0.25, 8e4, 1, 7e4, 2, 6e4}));
  const Dataset data = read_dataset(series);
  EXPECT_EQ(data.form, Form::array);
  EXPECT_EQ(read_dataset_for(schema_of(data), series).train.x, data.train.x);
}

TEST_F(ArrayLayouts, MistakesAreNamed) {
  EXPECT_THAT(refusal(file("a.npy", npy("<f8", {2, 2}, {1, 2, 3, NAN}))),
              HasSubstr("example 2 has a number that is not finite"));
  EXPECT_THAT(refusal(file("a.npy", npy("<f8", {0, 2}, Numbers()))), HasSubstr("holds no examples"));
  EXPECT_THAT(refusal(file("a.npy", raw_npy("|O", {1}, std::string("12345678")))), HasSubstr("pickled"));
  EXPECT_THAT(refusal(file("a.npy", raw_npy("<c8", {1}, std::string("12345678")))), HasSubstr("complex"));
  EXPECT_THAT(refusal(file("a.npy", npy("<f8", {2, 3}, kByRows)), kSupervised), HasSubstr("`labels`"));
  samples::write_npz(path("a.npz"), {{"x", npy("<f8", {2, 3}, kByRows)}, {"y", npy("<i4", {5}, counting(5))}});
  EXPECT_THAT(refusal(path("a.npz")), HasSubstr("no axis of [2, 3] matches the 5 labels"));
}

}  // namespace
}  // namespace plait
