#include "tests/frontends/data/fixture.h"

namespace plait {
namespace {

using samples::idx;

class Folders : public DataTest {
 protected:
  void write_digits(const std::string& joint, const std::string& suffix) const {
    const auto write = [&](const std::string& stem, const std::string& kind, const std::string& contents) {
      file(stem + joint + kind + suffix, suffix.empty() ? contents : samples::gzipped(contents));
    };
    write("train-images", "idx3-ubyte", idx({3, 2, 2}, counting(12)));
    write("train-labels", "idx1-ubyte", idx({3}, {7, 0, 7}));
    write("t10k-images", "idx3-ubyte", idx({1, 2, 2}, {9, 9, 9, 9}));
    write("t10k-labels", "idx1-ubyte", idx({1}, {7}));
  }
};

TEST_F(Folders, MnistsNamesInBothSpellingsAndSideBySide) {
  file("README.txt", "Digits");
  for (const auto& [joint, suffix] : {std::pair{".", ""}, std::pair{"-", ".gz"}, std::pair{"-", ""}}) {
    write_digits(joint, suffix);
    const Dataset data = read_dataset(path());
    EXPECT_EQ(data.train.x, Tensor::of<uint8_t>({3, 2, 2, 1}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}).as_pixels());
    EXPECT_EQ(data.classes, (Words{"0", "7"}));
    EXPECT_EQ(numbers_of(data.test.y), Numbers{1});
  }
}

TEST_F(Folders, OnlyThePartThatIsWantedIsRead) {
  write_digits("-", "");
  EXPECT_TRUE(read_dataset(path(), {.parts = Parts::train}).test.empty());
  file("train-images-idx3-ubyte", "broken");
  EXPECT_EQ(read_dataset(path(), {.parts = Parts::scored}).scored().rows(), 1);
  EXPECT_THAT(refusal(path()), HasSubstr("train-images-idx3-ubyte: this is not an IDX file"));
}

TEST_F(Folders, MissingFilesAreReported) {
  EXPECT_THAT(refusal(path()), HasSubstr("the folder holds no IDX"));
  write_digits("-", "");
  std::filesystem::remove(path("t10k-labels-idx1-ubyte"));
  EXPECT_THAT(notes_of(read_dataset(path())), HasSubstr("The test part is not used, for want of labels"));
  std::filesystem::remove(path("train-labels-idx1-ubyte"));
  EXPECT_THAT(refusal(path(), kSupervised), HasSubstr("'train-images-idx3-ubyte' has no labels"));
  EXPECT_EQ(read_dataset(path()).test.rows(), 1);
}

TEST_F(Folders, FashionMnistAsDebianShipsIt) {
  const Dataset data = read_dataset("/usr/share/datasets/fashion-mnist");
  EXPECT_EQ(data.train.x.dims(), (Dims{60'000, 28, 28, 1}));
  EXPECT_EQ(numbers_of(data.test.y.slice(0, 4)), (Numbers{9, 2, 1, 1}));
  EXPECT_THAT(describe(data), testing::Contains("test: 10000 images, 28x28 grey, 8-bit, scaled to [0, 1]"));
}

TEST_F(Folders, TheTutorialsStlSubsetsAsBytesOrDoubles) {
  using samples::mat_array;
  samples::write_mat(path("STL10Features.mat"), {mat_array("ZCAWhite", {2, 2}, counting(4))});
  for (const std::string type : {"<u1", "<f8"}) {
    samples::write_mat(path("stlTrainSubset.mat"), {mat_array("numTrainImages", {1, 1}, {2}),
                                                    mat_array("trainImages", {4, 4, 3, 2}, counting(96), type),
                                                    mat_array("trainLabels", {2, 1}, {4, 1})});
    samples::write_mat(path("stlTestSubset.mat"), {mat_array("testImages", {4, 4, 3, 3}, counting(144), type),
                                                   mat_array("testLabels", {3, 1}, {1, 1, 4})});
    const Dataset data = read_dataset(path());
    EXPECT_EQ(data.train.x.dims(), (Dims{2, 4, 4, 3}));
    EXPECT_TRUE(data.train.x.is_pixels());
    EXPECT_EQ(numbers_of(data.test.x.reshaped({-1}).slice(0, 4)), (Numbers{0, 16, 32, 4}));
    EXPECT_EQ(numbers_of(data.test.y), (Numbers{0, 0, 1}));
    EXPECT_EQ(read_dataset(path("stlTestSubset.mat")).train.rows(), 3);
  }
}

TEST_F(Folders, SmallNorbAsPublished) {
  for (const std::string part :
       {"smallnorb-5x46789x9x18x6x2x96x96-training", "smallnorb-5x01235x9x18x6x2x96x96-testing"}) {
    file(part + "-dat.mat.gz", samples::gzipped(samples::norb({3, 2, 2, 2}, counting(24), "<u1")));
    file(part + "-cat.mat", samples::norb({3}, {0, 4, 0}, "<i4"));
    file(part + "-info.mat", samples::norb({3, 4}, counting(12), "<i4"));
  }
  const Dataset data = read_dataset(path());
  EXPECT_EQ(data.test.x, Tensor::of<uint8_t>({3, 2, 2, 1}, {0, 1, 2, 3, 8, 9, 10, 11, 16, 17, 18, 19}).as_pixels());
  EXPECT_EQ(data.classes, (Words{"0", "4"}));
  EXPECT_EQ(numbers_of(read_dataset(path(), {.image_height = 1, .image_width = 1}).train.x), (Numbers{2, 10, 18}));
}

TEST_F(Folders, TablesCalledTrainAndTest) {
  file("train.csv", "a,label\n1,x\n2,y\n");
  file("test.csv", "a,label\n3,y\n");
  EXPECT_EQ(numbers_of(read_dataset(path()).test.x), Numbers{3});
  file("test.csv", "a\n3\n");
  EXPECT_TRUE(read_dataset(path()).test.empty());
  EXPECT_THAT(refusal(path("train.csv"), {.test_data = path("test.csv")}), HasSubstr("needs labels"));
}

}  // namespace
}  // namespace plait
