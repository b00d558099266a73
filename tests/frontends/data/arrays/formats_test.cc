#include <hdf5.h>

#include "tests/frontends/data/fixture.h"

namespace plait {
namespace {

using samples::mat_array;
using samples::npy;
using samples::raw_npy;

using ArrayFormats = DataTest;

// The matrix [[0, 1, 2], [3, 4, 5]].
const Numbers kRowMajor = {0, 1, 2, 3, 4, 5};
const Numbers kColumnMajor = {0, 3, 1, 4, 2, 5};

void expect_matrix(const std::string& path) {
  const Tensor array = read_array(path);
  EXPECT_EQ(array.dims(), (Dims{2, 3}));
  EXPECT_EQ(numbers_of(array), kRowMajor);
}

TEST_F(ArrayFormats, IdxOfEveryTypePlainOrGzipped) {
  for (const char* type : {">u1", ">i1", ">i2", ">i4", ">f4", ">f8"}) {
    SCOPED_TRACE(type);
    expect_matrix(file("plain", samples::idx({2, 3}, kRowMajor, type)));
    expect_matrix(file("packed", samples::gzipped(samples::idx({2, 3}, kRowMajor, type))));
  }
  EXPECT_EQ(numbers_of(read_array(file("signed", samples::idx({2}, {-300, 300}, ">i2")))), (Numbers{-300, 300}));
  const std::string whole = samples::idx({2, 3}, kRowMajor);
  expect_matrix(file("joined", samples::gzipped(whole.substr(0, 14)) + samples::gzipped(whole.substr(14))));
}

TEST_F(ArrayFormats, MappedFilesGiveTheSameExamples) {
  const std::string floats = npy("<f4", {2, 3}, kRowMajor);
  for (const std::string& contents : {floats, samples::gzipped(floats), npy(">f4", {2, 3}, kRowMajor),
                                      npy("<f8", {2, 3}, kColumnMajor, true), samples::idx({2, 3}, kRowMajor)}) {
    EXPECT_EQ(numbers_of(read_dataset(file("rows", contents), {.map_files = true}).train.x), kRowMajor);
  }
  EXPECT_THAT(refusal(file("cut", floats.substr(0, floats.size() - 1)), {.map_files = true}), HasSubstr("cut off"));
}

TEST_F(ArrayFormats, NpyOfEveryTypeAndOrder) {
  for (const char* type : {"|u1", "|i1", "<u2", ">i2", "<i4", ">u4", "<i8", ">u8", "<f4", ">f4", "<f8", ">f8"}) {
    SCOPED_TRACE(type);
    expect_matrix(file("c.npy", npy(type, {2, 3}, kRowMajor)));
    expect_matrix(file("fortran.npy", npy(type, {2, 3}, kColumnMajor, true)));
  }
  EXPECT_EQ(read_array(file("bool.npy", npy("|b1", {2}, {1, 0}))), Tensor::of<int32_t>({2}, {1, 0}));
  const std::string halves = samples::elements({0x3c00, 0xc100, 1}, "<u2");
  EXPECT_EQ(numbers_of(read_array(file("half.npy", raw_npy("<f2", {3}, halves)))), (Numbers{1, -2.5, 0x1p-24}));
}

TEST_F(ArrayFormats, MatOfEveryVersionByteOrderAndClass) {
  for (const char order : {'<', '>'}) {
    expect_matrix(file("v4.mat", samples::mat4("a", {2, 3}, kColumnMajor, order)));
    expect_matrix(file("v5.mat", samples::mat5("a", {2, 3}, kColumnMajor, order)));
  }
  for (const char* type : {"<f8", "<f4", "<i1", "<u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<u8"}) {
    for (const mat_ft version : {MAT_FT_MAT5, MAT_FT_MAT73}) {
      SCOPED_TRACE(text(type, " in version ", version));
      samples::write_mat(path("a.mat"), {mat_array("other", {1, 1}, {9}), mat_array("a", {2, 3}, kColumnMajor, type)},
                         version);
      expect_matrix(path("a.mat:a"));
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
  H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, kColumnMajor.data());
  H5Lcreate_external("other.mat", "a", hdf5, "link", H5P_DEFAULT, H5P_DEFAULT);
  for (const hid_t id : {dataset, space, hdf5, settings}) H5Idec_ref(id);
  const std::string header = std::string("MATLAB 7.3 MAT-file").append(106, '\0') + "\2IM";
  expect_matrix(file("a.mat", header + samples::read(path("a.mat")).substr(header.size())));
}

TEST_F(ArrayFormats, AnUnreadableArrayMattersOnlyIfItIsUsed) {
  samples::write_npz(path("a.npz"), {{"x", npy("<f4", {2, 3}, kRowMajor)}, {"notes", raw_npy("|O", {}, "pickle")}});
  EXPECT_EQ(read_dataset(path("a.npz")).train.rows(), 2);
}

TEST_F(ArrayFormats, AVariableIsNamedAfterAColon) {
  samples::write_npz(path("a.npz"), {{"a", npy("<f4", {2, 3}, kRowMajor)}, {"b", npy("<i4", {}, {7})}});
  expect_matrix(path("a.npz:a"));
  EXPECT_EQ(read_arrays(path("a.npz")).at(1).tensor.item(), 7);
  EXPECT_THAT(error_of([&] { read_array(path("a.npz")); }), HasSubstr("holds 'a' [2, 3], 'b' []; name one"));
  EXPECT_THAT(error_of([&] { read_array(path("a.npz:c")); }), HasSubstr("has no variable 'c'"));
  expect_matrix(file("10:30.npy", npy("<f4", {2, 3}, kRowMajor)));
}

TEST_F(ArrayFormats, TablesAndPicturesAreArraysToo) {
  EXPECT_EQ(read_array(file("a.csv", "a,b\n0.1,2\n")), Tensor::of<double>({1, 2}, {0.1, 2}));
  expect_matrix(file("a.png", samples::png(2, 3, kRowMajor)));
}

}  // namespace
}  // namespace plait
