#include "plait/frontends/data/pictures/picture.h"

#include <magick/magick_config.h>

#include <array>
#include <atomic>
#include <clocale>
#include <csignal>
#include <map>
#include <thread>

#include "tests/frontends/data/fixture.h"
#include "tests/frontends/data/pictures/picture_samples.h"

namespace plait {
namespace {

using samples::Picture;
using PictureWriter = std::string (*)(const Picture&);

class Pictures : public DataTest {
 protected:
  Tensor decoded(const std::string& contents) const {
    const std::string name = file("picture", contents);
    const Tensor picture = reading::read_picture(name);
    const reading::PictureInfo info = reading::picture_info(name);
    EXPECT_EQ(info.size.dims(), picture.dims());
    EXPECT_EQ(info.deep, picture.dtype() != DType::uint8);
    return picture;
  }

  Numbers pixels(const std::string& contents) const { return numbers_of(decoded(contents)); }

  static std::map<std::string, std::string> one_in_each_format() {
    const Picture grey{16, 16, counting(256, 37)};
    return {{"PNG", samples::png(grey)},  {"JPEG", samples::jpeg(grey)}, {"BMP", samples::bmp(grey)},
            {"GIF", samples::gif(grey)},  {"PNM", samples::pnm(grey)},   {"TIFF", samples::tiff(grey)},
            {"WebP", samples::webp(grey)}};
  }
};

TEST_F(Pictures, LosslessFormatsGiveTheirPixels) {
  const Picture colour{3, 5, counting(45)};
  for (const PictureWriter write :
       std::array<PictureWriter, 5>{samples::png, samples::bmp, samples::pnm, samples::tiff, samples::webp}) {
    EXPECT_EQ(decoded(write(colour)).dims(), (Dims{3, 5, 3}));
    EXPECT_EQ(pixels(write(colour)), colour.samples);
  }
  const Picture grey{2, 3, {0, 2, 100, 128, 200, 254}};
  for (const std::string& contents :
       {samples::png(grey), samples::pnm(grey), samples::tiff(grey), samples::gif(grey)}) {
    EXPECT_EQ(pixels(contents), grey.samples);
  }
  EXPECT_EQ(pixels("P2 3 1 5\n0 1 5\n"), (Numbers{0, 51, 255}));
  EXPECT_EQ(pixels("P5 3 1 # 7\n5\n\1\2\5"), (Numbers{51, 102, 255}));
  EXPECT_EQ(pixels(samples::png({1, 4, {0, 1, 2, 3}, 2})), (Numbers{0, 85, 170, 255}));
  EXPECT_EQ(pixels(samples::gif({1, 1, {200}}, 1)), (Numbers{0, 0, 0, 200}));
}

TEST_F(Pictures, ABmpMayHaveFiveBitsForEachColour) {
  std::string bmp = samples::bmp({1, 1, {0, 0x7c, 0x10}});  // The first two bytes of the pixel are 0x7c10.
  bmp[28] = 16;
  EXPECT_EQ(pixels(bmp), (Numbers{255, 0, 131}));
}

TEST_F(Pictures, SixteenBitsAreKeptOrRefusedButNeverCut) {
  const auto expect_kept_if_possible = [&](const std::string& contents, const Numbers& expected) {
    if (QuantumDepth >= 16) {
      EXPECT_EQ(pixels(contents), expected);
    } else {
      EXPECT_THAT(refusal(file("picture", contents)), HasSubstr("more than 8 bits"));
    }
  };
  for (const int channels : {1, 3}) {
    Picture deep{9, 9, counting(81 * channels), 16};
    deep.samples.back() = 65535;
    EXPECT_EQ(pixels(samples::png(deep)), deep.samples);
    expect_kept_if_possible(samples::pnm(deep), deep.samples);
    expect_kept_if_possible(samples::tiff(deep), deep.samples);
    deep.interlaced = true;
    EXPECT_EQ(pixels(samples::png(deep)), deep.samples);
  }
  expect_kept_if_possible(samples::pnm({1, 3, {0, 1, 4095}, 12}), {0, 16, 65535});
}

TEST_F(Pictures, EveryOrientationIsTurnedUpright) {
  // What each orientation stores for the picture [[10, 50, 90], [130, 170, 210]].
  const Numbers stored[] = {{10, 50, 90, 130, 170, 210}, {90, 50, 10, 210, 170, 130}, {210, 170, 130, 90, 50, 10},
                            {130, 170, 210, 10, 50, 90}, {10, 130, 50, 170, 90, 210}, {90, 210, 50, 170, 10, 130},
                            {210, 90, 170, 50, 130, 10}, {130, 10, 170, 50, 210, 90}};
  for (int orientation = 1; orientation <= 8; ++orientation) {
    const bool sideways = orientation >= 5;
    const Picture picture{sideways ? 3 : 2, sideways ? 2 : 3, stored[orientation - 1], 8, orientation};
    for (const PictureWriter write :
         std::array<PictureWriter, 4>{samples::png, samples::jpeg, samples::tiff, samples::webp}) {
      const Tensor upright = decoded(write(picture));
      ASSERT_EQ(upright.dim(1), 3) << orientation;
      for (int i = 0; i < 6; ++i) EXPECT_NEAR(upright.at(i * upright.dim(2)), stored[0][i], 1) << orientation;
    }
  }
}

TEST_F(Pictures, AnOrientationMayComeLastOrInXmpOrBeDamaged) {
  const Picture row{1, 2, {0, 200}};
  EXPECT_EQ(decoded(samples::with_png_chunk(samples::png(row), "eXIf", samples::exif(6), true)).dim(0), 2);
  const std::string xmp = text("http://ns.adobe.com/xap/1.0/", '\0', "<rdf:Description tiff:Orientation=\"6\"/>");
  EXPECT_EQ(decoded(samples::with_jpeg_marker(samples::jpeg(row), xmp)).dim(0), 2);
  for (const std::string& exif :
       {samples::exif(9), samples::exif(6).substr(0, 15), std::string("II*\0\xff\xff\xff\xff", 8)}) {
    EXPECT_EQ(pixels(samples::with_png_chunk(samples::png(row), "eXIf", exif)), row.samples);
  }
}

TEST_F(Pictures, GammaIsIgnoredAndAlphaIsBlendedOnTheStoredNumbers) {
  const std::string linear = samples::elements({100'000}, ">u4");
  EXPECT_EQ(pixels(samples::with_png_chunk(samples::png({1, 1, {64}}), "gAMA", linear)), Numbers{64});
  EXPECT_EQ(pixels(samples::png({1, 1, {0, 128}})), Numbers{127});
  EXPECT_EQ(pixels(samples::with_png_chunk(samples::png({1, 2, {7, 8}}), "tRNS", {0, 7})), (Numbers{255, 8}));
  for (const PictureWriter write : std::array<PictureWriter, 3>{samples::png, samples::tiff, samples::webp}) {
    EXPECT_EQ(pixels(write({1, 1, {0, 100, 255, 128}})), (Numbers{127, 177, 255}));
  }
  EXPECT_EQ(pixels(samples::bmp({1, 1, {1, 2, 3, 0}})), (Numbers{1, 2, 3}));
}

TEST_F(Pictures, CmykBecomesRgb) {
  const Picture inks{.height = 1, .width = 1, .samples = {0, 255, 155, 51}, .cmyk = true};
  EXPECT_EQ(pixels(samples::tiff(inks)), (Numbers{204, 0, 80}));
  EXPECT_EQ(pixels(samples::jpeg(inks)), (Numbers{204, 0, 80}));
}

TEST_F(Pictures, ProgressiveJpegAndAScanHeaderOfZerosAreRead) {
  Picture picture{16, 16, counting(256, 37)};
  std::string plain = samples::jpeg(picture);
  const Tensor expected = decoded(plain);
  plain[plain.find("\xff\xda") + 8] = 0;  // The last coefficient of the scan, which should be 63.
  EXPECT_EQ(decoded(plain), expected);
  picture.interlaced = true;
  EXPECT_EQ(decoded(samples::jpeg(picture)), expected);
}

TEST_F(Pictures, AJpegThatLacksPixelsIsRefusedEvenAfterAHarmlessFlaw) {
  std::string jpeg = samples::jpeg({16, 16, counting(256, 37)});
  const size_t scan = jpeg.find("\xff\xda");
  EXPECT_THAT(refusal(file("a.jpg", jpeg.substr(0, scan + 40) + "\xff\xd9")), HasSubstr("cut off or damaged"));
  jpeg[scan + 8] = 0;
  const std::string with_thumbnail = samples::with_jpeg_marker(jpeg.substr(0, scan + 40), jpeg);
  EXPECT_THAT(refusal(file("a.jpg", with_thumbnail)), HasSubstr("cut off or damaged"));
}

TEST_F(Pictures, NumbersWithoutARangeAreRefused) {
  EXPECT_THAT(refusal(file("a.tif", samples::tiff({1, 2, {-3, 1000}, 32}))), HasSubstr("floating-point"));
}

TEST_F(Pictures, OneThatIsCutOffIsRefusedAndNothingIsPrinted) {
  testing::internal::CaptureStderr();
  for (const auto& [format, contents] : one_in_each_format()) {
    for (size_t size = 20; size + 20 < contents.size(); size += 7) {
      EXPECT_THAT(refusal(file("picture", contents.substr(0, size))), HasSubstr("cut off or damaged"))
          << format << size;
    }
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST_F(Pictures, AHugeSizeIsRefusedBeforeDecoding) {
  std::string picture = samples::gif({1, 1, {0}});
  picture.replace(6, 4, "\xff\xff\xff\xff");
  EXPECT_THAT(refusal(file("a.gif", picture)), HasSubstr("over the limit"));
}

TEST_F(Pictures, AreDecodedInsideTheCallersOpenMpRegion) {
  const Picture grey{2, 3, counting(6)};
  const std::string name = file("a.png", samples::png(grey));
  std::atomic<int> right = 0;
#pragma omp parallel num_threads(3)
  right += numbers_of(reading::read_picture(name)) == grey.samples ? 1 : 0;
  EXPECT_EQ(right, 3);
}

TEST_F(Pictures, ThreadsDecodeAtOnceAndLeaveSignalsAndTheLocaleAlone) {
  std::map<std::string, Tensor> expected;
  for (const auto& [format, contents] : one_in_each_format()) {
    expected[path(format)] = reading::read_picture(file(format, contents));
  }
  std::atomic<int> differences = 0;
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int round = 0; round < 20; ++round) {
          for (const auto& [name, picture] : expected) differences += reading::read_picture(name) == picture ? 0 : 1;
        }
      });
    }
  }
  EXPECT_EQ(differences, 0);
  EXPECT_STREQ(std::setlocale(LC_ALL, nullptr), "C");
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGXCPU}) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    EXPECT_TRUE(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) << signal;
  }
}

}  // namespace
}  // namespace plait
