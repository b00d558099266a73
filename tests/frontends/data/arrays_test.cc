#include <hdf5.h>

#include <cmath>

#include "fixture.h"

namespace plait {
namespace {

using samples::mat_array;
using samples::npy;
using samples::raw_npy;

using ArrayFormats = DataTest;
using ArrayLayouts = DataTest;
using ArrayOutput = DataTest;

// The matrix [[0, 1, 2], [3, 4, 5]].
const Numbers kByRows = {0, 1, 2, 3, 4, 5};
const Numbers kByColumns = {0, 3, 1, 4, 2, 5};

void expect_the_matrix(const std::string& path) {
  const Tensor array = read_array(path);
  EXPECT_EQ(array.dims(), (Dims{2, 3}));
  EXPECT_EQ(numbers_of(array), kByRows);
}

TEST_F(ArrayFormats, IdxOfEveryTypePlainOrGzipped) {
  for (const char* type : {">u1", ">i1", ">i2", ">i4", ">f4", ">f8"}) {
    SCOPED_TRACE(type);
    expect_the_matrix(file("plain", samples::idx({2, 3}, kByRows, type)));
    expect_the_matrix(file("packed", samples::gzipped(samples::idx({2, 3}, kByRows, type))));
  }
  EXPECT_EQ(numbers_of(read_array(file("signed", samples::idx({2}, {-300, 300}, ">i2")))), (Numbers{-300, 300}));
  const std::string whole = samples::idx({2, 3}, kByRows);
  expect_the_matrix(file("joined", samples::gzipped(whole.substr(0, 14)) + samples::gzipped(whole.substr(14))));
}

TEST_F(ArrayFormats, MappedFilesGiveTheSameExamples) {
  const std::string floats = npy("<f4", {2, 3}, kByRows);
  for (const std::string& contents : {floats, samples::gzipped(floats), npy(">f4", {2, 3}, kByRows),
                                      npy("<f8", {2, 3}, kByColumns, true), samples::idx({2, 3}, kByRows)}) {
    EXPECT_EQ(numbers_of(read_dataset(file("rows", contents), {.map_files = true}).train.x), kByRows);
  }
  EXPECT_THAT(refusal(file("cut", floats.substr(0, floats.size() - 1)), {.map_files = true}), HasSubstr("cut off"));
}

TEST_F(ArrayFormats, NpyOfEveryTypeAndOrder) {
  for (const char* type : {"|u1", "|i1", "<u2", ">i2", "<i4", ">u4", "<i8", ">u8", "<f4", ">f4", "<f8", ">f8"}) {
    SCOPED_TRACE(type);
    expect_the_matrix(file("c.npy", npy(type, {2, 3}, kByRows)));
    expect_the_matrix(file("fortran.npy", npy(type, {2, 3}, kByColumns, true)));
  }
  EXPECT_EQ(read_array(file("bool.npy", npy("|b1", {2}, {1, 0}))), Tensor::of<int32_t>({2}, {1, 0}));
  const std::string halves = samples::elements({0x3c00, 0xc100, 1}, "<u2");
  EXPECT_EQ(numbers_of(read_array(file("half.npy", raw_npy("<f2", {3}, halves)))), (Numbers{1, -2.5, 0x1p-24}));
}

TEST_F(ArrayFormats, MatOfEveryVersionByteOrderAndClass) {
  for (const char order : {'<', '>'}) {
    expect_the_matrix(file("v4.mat", samples::mat4("a", {2, 3}, kByColumns, order)));
    expect_the_matrix(file("v5.mat", samples::mat5("a", {2, 3}, kByColumns, order)));
  }
  for (const char* type : {"<f8", "<f4", "<i1", "<u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<u8"}) {
    for (const mat_ft version : {MAT_FT_MAT5, MAT_FT_MAT73}) {
      SCOPED_TRACE(text(type, " in version ", version));
      samples::write_mat(path("a.mat"), {mat_array("other", {1, 1}, {9}), mat_array("a", {2, 3}, kByColumns, type)},
                         version);
      expect_the_matrix(path("a.mat:a"));
    }
  }
}

TEST_F(ArrayFormats, Mat73AsPythonWritesIt) {
  const hid_t settings = H5Pcreate(H5P_FILE_CREATE);
  H5Pset_userblock(settings, 512);
  const hid_t hdf5 = H5Fcreate(path("a.mat").c_str(), H5F_ACC_TRUNC, settings, H5P_DEFAULT);
  const hsize_t sizes[] = {3, 2};
  const hid_t space = H5Screate_simple(2, sizes, nullptr);
  const hid_t dataset = H5Dcreate2(hdf5, "a", H5T_STD_I16BE, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
  H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, kByColumns.data());
  H5Lcreate_external("other.mat", "a", hdf5, "link", H5P_DEFAULT, H5P_DEFAULT);
  for (const hid_t id : {dataset, space, hdf5, settings}) H5Idec_ref(id);
  const std::string header = std::string("MATLAB 7.3 MAT-file").append(106, '\0') + "\2IM";
  expect_the_matrix(file("a.mat", header + samples::read(path("a.mat")).substr(header.size())));
}

TEST_F(ArrayFormats, AnUnreadableArrayMattersOnlyIfItIsUsed) {
  samples::write_npz(path("a.npz"), {{"x", npy("<f4", {2, 3}, kByRows)}, {"notes", raw_npy("|O", {}, "pickle")}});
  EXPECT_EQ(read_dataset(path("a.npz")).train.rows(), 2);
}

TEST_F(ArrayFormats, AVariableIsNamedAfterAColon) {
  samples::write_npz(path("a.npz"), {{"a", npy("<f4", {2, 3}, kByRows)}, {"b", npy("<i4", {}, {7})}});
  expect_the_matrix(path("a.npz:a"));
  EXPECT_EQ(read_arrays(path("a.npz")).at(1).tensor.item(), 7);
  EXPECT_THAT(error_of([&] { read_array(path("a.npz")); }), HasSubstr("holds 'a' [2, 3], 'b' []; name one"));
  EXPECT_THAT(error_of([&] { read_array(path("a.npz:c")); }), HasSubstr("has no variable 'c'"));
  expect_the_matrix(file("10:30.npy", npy("<f4", {2, 3}, kByRows)));
}

TEST_F(ArrayFormats, TablesAndPicturesAreArraysToo) {
  EXPECT_EQ(read_array(file("a.csv", "a,b\n0.1,2\n")), Tensor::of<double>({1, 2}, {0.1, 2}));
  expect_the_matrix(file("a.png", samples::png(2, 3, kByRows)));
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
  EXPECT_THAT(refusal(path("a.mat")), HasSubstr("give --examples-in rows or --examples-in columns"));
  EXPECT_EQ(numbers_of(read_dataset(path("a.mat"), {.examples_in = ExamplesIn::rows}).train.x), (Numbers{1, 3, 2, 4}));
  EXPECT_EQ(numbers_of(read_dataset(path("a.mat"), {.examples_in = ExamplesIn::columns}).train.x),
            (Numbers{1, 2, 3, 4}));
}

TEST_F(ArrayLayouts, ScenesAreStackedAlongTheLastAxis) {
  samples::write_mat(path("IMAGES.mat"), {mat_array("IMAGES", {2, 2, 3}, counting(12))});
  const Dataset data = read_dataset(path("IMAGES.mat"));
  EXPECT_EQ(data.form, Form::images);
  EXPECT_EQ(data.train.x, Tensor::of<float>({3, 2, 2, 1}, {0, 2, 1, 3, 4, 6, 5, 7, 8, 10, 9, 11}));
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
  EXPECT_THAT(refusal(path("a.npz")), HasSubstr("--data FILE:VARIABLE"));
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
  EXPECT_EQ(read_dataset(file("flat.npy", npy("|u1", {2, 16}, counting(32)))).train.x.dims(), (Dims{2, 4, 4, 1}));
  const Tensor colour = read_dataset(file("chw.npy", npy("<f4", {1, 3, 5, 5}, counting(75)))).train.x;
  EXPECT_EQ(colour.dims(), (Dims{1, 5, 5, 3}));
  EXPECT_EQ(colour.at(1), 25);
}

TEST_F(ArrayLayouts, WholePixelsAreScaledAndFloatsAreNot) {
  EXPECT_EQ(read_dataset(file("a.npy", npy("<i8", {4, 8, 8}, counting(256)))).train.x.dtype(), DType::uint8);
  const Dataset floats = read_dataset(file("b.npy", npy("<f8", {4, 8, 8}, counting(256))));
  EXPECT_EQ(floats.train.x.to_real().at(255), 255);
  EXPECT_THAT(notes_of(floats), HasSubstr("not scaled"));
}

TEST_F(ArrayLayouts, MistakesAreNamed) {
  EXPECT_THAT(refusal(file("a.npy", npy("<f8", {2, 2}, {1, 2, 3, NAN}))),
              HasSubstr("example 2 has a number that is not finite"));
  EXPECT_THAT(refusal(file("a.npy", npy("<f8", {0, 2}, Numbers()))), HasSubstr("holds no examples"));
  EXPECT_THAT(refusal(file("a.npy", raw_npy("|O", {1}, std::string("12345678")))), HasSubstr("pickled"));
  EXPECT_THAT(refusal(file("a.npy", raw_npy("<c8", {1}, std::string("12345678")))), HasSubstr("complex"));
  EXPECT_THAT(refusal(file("a.npy", npy("<f8", {2, 3}, kByRows)), kSupervised), HasSubstr("--labels"));
  samples::write_npz(path("a.npz"), {{"x", npy("<f8", {2, 3}, kByRows)}, {"y", npy("<i4", {5}, counting(5))}});
  EXPECT_THAT(refusal(path("a.npz")), HasSubstr("no axis of [2, 3] matches the 5 labels"));
}

TEST_F(ArrayOutput, NpyAndNpzReadBack) {
  const std::vector<NamedArray> arrays{{"pixels", Tensor::of<uint8_t>({1, 3}, {1, 2, 255})},
                                       {"labels", Tensor::of<int64_t>({2}, {-1, 1})},
                                       {"loss", Tensor::scalar(0.25)},
                                       {"none", Tensor({0, 4})}};
  write_npz(path("a.npz"), arrays);
  for (const NamedArray& array : arrays) {
    write_npy(path("a.npy"), array.tensor);
    EXPECT_EQ(read_array(path("a.npy")), array.tensor);
    EXPECT_EQ(read_array(path("a.npz:" + array.name)), array.tensor);
  }
  EXPECT_THAT(error_of([&] { write_npz(path("a.npz"), {arrays[0], arrays[0]}); }), HasSubstr("'pixels'"));
  EXPECT_EQ(read_arrays(path("a.npz")).size(), arrays.size());
}

TEST_F(ArrayOutput, NpyHasNumPysHeader) {
  write_npy(path("a.npy"), Tensor({3}));
  const std::string contents = samples::read(path("a.npy"));
  EXPECT_EQ(contents.size(), 128 + 12);
  EXPECT_THAT(contents, HasSubstr("{'descr': '<f4', 'fortran_order': False, 'shape': (3, ), }"));
}

}  // namespace
}  // namespace plait
