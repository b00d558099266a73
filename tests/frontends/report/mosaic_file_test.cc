#include "plait/frontends/report/mosaic_file.h"

#include <gtest/gtest.h>
#include <png.h>
#include <unistd.h>

#include "plait/graph/base/error.h"

namespace plait {
namespace {

TEST(MosaicFile, ShowsEachFilterOfAConvolutionOrADenseLayer) {
  // The two filters are (-4, 0) and (0.25, 0.5). They are enlarged 16 times, and lie 2 pixels apart.
  const Tensor weights = Tensor::of<double>({1, 2, 1, 2}, {-4, 0.25, 0, 0.5});
  const std::string path = text(testing::TempDir(), "plait-mosaic-", getpid(), ".png");
  for (const Mosaic& mosaic : {mosaic_of_filters(weights), mosaic_of_filters(weights.reshaped({2, 2}), {1, 2, 1})}) {
    save_png(mosaic, path);
    png_image image{.version = PNG_IMAGE_VERSION};
    ASSERT_NE(png_image_begin_read_from_file(&image, path.c_str()), 0);
    std::vector<uint8_t> pixels(PNG_IMAGE_SIZE(image));
    ASSERT_NE(png_image_finish_read(&image, nullptr, pixels.data(), 0, nullptr), 0);
    std::filesystem::remove(path);
    ASSERT_EQ(pixels.size(), 20U * 70);
    EXPECT_EQ((std::vector<int>{pixels[142], pixels[158], pixels[176], pixels[192]}), (std::vector{0, 128, 191, 255}));
  }
}

TEST(MosaicFile, RefusesSizesThatAreNotThoseOfAFilter) {
  EXPECT_THROW(mosaic_of_filters(Tensor({8, 3})), Error);
  EXPECT_THROW(mosaic_of_filters(Tensor({8, 3}), {2, 2, 1}), Error);
  EXPECT_THROW(mosaic_of_filters(Tensor({2, 2, 1, 0})), Error);
  EXPECT_THROW(save_png(Mosaic{}, "unwritten.png"), Error);
}

}  // namespace
}  // namespace plait
