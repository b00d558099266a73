#include "tests/frontends/data/fixture.h"
#include "tests/frontends/data/pictures/picture_samples.h"

namespace plait {
namespace {

using samples::png;

using PictureFolders = DataTest;

TEST_F(PictureFolders, MixGreyColourSizesAndStrays) {
  file("cat/a.png", png(2, 2, {10, 20, 30, 40}));
  file("cat/deep/b.PNG", png(4, 4, Numbers(16, 77)));
  file("cat/Thumbs.db", "stray");
  file("cat/._a.png", "hidden");
  file("notes.txt", "stray");
  file("train/c.jpg", samples::jpeg(2, 2, Numbers(12, 200)));
  const Dataset data = read_dataset(path());
  EXPECT_EQ(data.classes, (Words{"cat", "train"}));
  EXPECT_EQ(numbers_of(data.train.y), (Numbers{0, 0, 1}));
  EXPECT_EQ(data.train.x.dims(), (Dims{3, 2, 2, 3}));
  EXPECT_EQ(numbers_of(data.train.x.slice(0, 1)), (Numbers{10, 10, 10, 20, 20, 20, 30, 30, 30, 40, 40, 40}));
  EXPECT_EQ(numbers_of(data.train.x.slice(1, 2)), Numbers(12, 77));
  EXPECT_EQ(numbers_of(data.train.x.slice(2, 3)), Numbers(12, 200));
  EXPECT_THAT(notes_of(data), HasSubstr("Brought 2 of 3 pictures to 2x2 colour"));
  EXPECT_THAT(notes_of(data), HasSubstr("Skipped 2 stray files"));
}

TEST_F(PictureFolders, MayBeDividedIntoTrainAndTest) {
  for (const char* name : {"train/2/a.png", "train/10/a.png"}) file(name, png(2, 2, counting(4)));
  EXPECT_EQ(read_dataset(path()).classes, (Words{"2", "10"}));
  file("test/10/a.jpeg", samples::jpeg(8, 8, Numbers(64, 90)));
  const Dataset data = read_dataset(path());
  EXPECT_EQ(data.classes, (Words{"2", "10"}));
  EXPECT_EQ(numbers_of(data.test.x), Numbers(4, 90));
  EXPECT_EQ(numbers_of(data.test.y), Numbers{1});
}

TEST_F(PictureFolders, LoosePicturesHaveNoLabels) {
  file("b.png", png(1, 1, {2}));
  file("a.png", png(1, 1, {1}));
  EXPECT_EQ(numbers_of(read_dataset(path()).train.x), (Numbers{1, 2}));
  EXPECT_THAT(refusal(path(), kSupervised), HasSubstr("a subfolder for each class"));
}

TEST_F(PictureFolders, ResizingAveragesAreasAndTransparencyIsWhite) {
  const std::string row = file("row.png", png(1, 3, {0, 90, 180}));
  EXPECT_EQ(numbers_of(read_dataset(row, {.image_height = 1, .image_width = 2}).train.x), (Numbers{30, 150}));
  EXPECT_EQ(numbers_of(read_dataset(file("clear.png", png(1, 2, {0, 0, 0, 255}))).train.x), (Numbers{255, 0}));
}

TEST_F(PictureFolders, ABrokenPictureIsNamed) {
  file("cat/a.png", png(1, 1, {1}));
  file("cat/b.jpg", "junk");
  EXPECT_THAT(refusal(path()), HasSubstr("b.jpg: this is not a PNG, JPEG"));
}

TEST_F(PictureFolders, AClassInOtherFormatsIsKept) {
  const samples::Picture picture{2, 2, {0, 80, 160, 240}};
  file("common/a.png", samples::png(picture));
  file("rare/a.bmp", samples::bmp(picture));
  file("rare/b.gif", samples::gif(picture));
  file("rare/c.pgm", samples::pnm(picture));
  file("rare/d.tif", samples::tiff(picture));
  file("rare/e.webp", samples::webp(picture));
  file("rare/without-extension", samples::png(picture));
  const Dataset data = read_dataset(path(), {.threads = 4});
  EXPECT_EQ(data.classes, (Words{"common", "rare"}));
  ASSERT_EQ(data.train.x.dims(), (Dims{7, 2, 2, 3}));
  for (int64_t row = 0; row < 7; ++row) {
    EXPECT_EQ(numbers_of(data.train.x.slice(row, row + 1)),
              (Numbers{0, 0, 0, 80, 80, 80, 160, 160, 160, 240, 240, 240}));
  }
}

TEST_F(PictureFolders, MixedDepthsShareOneScale) {
  file("a.png", samples::png({1, 2, {51, 255}}));
  file("b.png", samples::png({1, 2, {1, 65535}, 16}));
  const Dataset data = read_dataset(path());
  EXPECT_THAT(numbers_of(data.train.x.to_real()),
              testing::Pointwise(testing::DoubleNear(1e-7), Numbers{0.2, 1, 1.0 / 65535, 1}));
  EXPECT_THAT(notes_of(data), HasSubstr("1 of 2 pictures have more than 8 bits"));
}

TEST_F(PictureFolders, SizesAreThoseOfTheUprightPictures) {
  file("a.png", samples::png({1, 2, {10, 20}}));
  file("b.png", samples::png({.height = 2, .width = 1, .samples = {20, 10}, .orientation = 6}));
  const Dataset data = read_dataset(path());
  EXPECT_EQ(numbers_of(data.train.x), (Numbers{10, 20, 10, 20}));
  EXPECT_THAT(notes_of(data), testing::Not(HasSubstr("Brought")));
}

TEST_F(PictureFolders, NothingIsLeftOutInSilence) {
  for (const char* name : {"cat/a.png", "dog/a.png", "loose.png"}) file(name, png(1, 1, {1}));
  file("bird/a.svg", "<svg/>");
  std::filesystem::create_directory_symlink(path("dog"), path("cat/more"));
  const std::string notes = notes_of(read_dataset(path()));
  EXPECT_THAT(notes, HasSubstr("1 folder without pictures: 'bird'"));
  EXPECT_THAT(notes, HasSubstr("1 picture outside the classes' folders, such as 'loose.png'"));
  EXPECT_THAT(notes, HasSubstr("1 linked folder within a class, such as 'cat/more'"));

  file("bird/photo", std::string(4, '\0') + "ftypheic");
  EXPECT_THAT(refusal(path()), HasSubstr("photo: this is a HEIC picture"));
  std::filesystem::remove(path("bird/photo"));
  std::filesystem::create_symlink(path("gone.png"), path("bird/link.png"));
  EXPECT_THAT(refusal(path()), HasSubstr("link.png: No such file"));
}

}  // namespace
}  // namespace plait
