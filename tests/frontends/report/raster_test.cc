#include "plait/frontends/report/raster.h"

#include <gtest/gtest.h>
#include <png.h>

#include <cmath>

#include "plait/graph/base/error.h"

namespace plait::report {
namespace {

// Tiles this small are enlarged 16 times, and lie 2 pixels apart.
int shade_at(const Tensor& pixels, int64_t y, int64_t x, int64_t channel = 0) {
  return static_cast<int>(pixels.at((y * pixels.dim(1) + x) * pixels.dim(2) + channel));
}

TEST(Mosaic, ScalesEachFilterAroundMidGrey) {
  const Tensor pixels = render(Mosaic{Tensor::of<float>({2, 1, 2, 1}, {-4, 0, 0.25, 0.5})});
  ASSERT_EQ(pixels.dims(), (Dims{20, 70, 1}));
  EXPECT_EQ(shade_at(pixels, 2, 2), 0);
  EXPECT_EQ(shade_at(pixels, 17, 17), 0);
  EXPECT_EQ(shade_at(pixels, 2, 18), 128);
  EXPECT_EQ(shade_at(pixels, 2, 36), 191);
  EXPECT_EQ(shade_at(pixels, 17, 67), 255);
}

TEST(Mosaic, SharesOneScaleAndFillsRowByRow) {
  const Tensor pixels = render(Mosaic{Tensor::of<float>({3, 1, 1, 1}, {1, 2, 6}), Mosaic::Scale::shared, 2});
  ASSERT_EQ(pixels.dims(), (Dims{38, 38, 1}));
  EXPECT_EQ(shade_at(pixels, 2, 2), 0);
  EXPECT_EQ(shade_at(pixels, 2, 20), 51);
  EXPECT_EQ(shade_at(pixels, 20, 2), 255);
}

TEST(Mosaic, KeepsColours) {
  const Tensor pixels = render(Mosaic{Tensor::of<float>({1, 1, 1, 3}, {1, 0, -1})});
  EXPECT_EQ(shade_at(pixels, 9, 9, 0), 255);
  EXPECT_EQ(shade_at(pixels, 9, 9, 1), 128);
  EXPECT_EQ(shade_at(pixels, 9, 9, 2), 0);
}

TEST(Mosaic, DrawsBlankAndNonFiniteTilesGrey) {
  for (const auto scale : {Mosaic::Scale::each, Mosaic::Scale::shared}) {
    const Tensor pixels = render(Mosaic{Tensor::of<float>({1, 1, 2, 1}, {0, NAN}), scale});
    EXPECT_EQ(shade_at(pixels, 2, 2), 128);
    EXPECT_EQ(shade_at(pixels, 2, 18), 128);
  }
}

TEST(Mosaic, RefusesTilesThatAreNoImages) {
  for (const Dims& dims : {Dims{4, 4}, Dims{1, 4, 4, 2}, Dims{0, 4, 4, 1}}) {
    EXPECT_THROW(render(Mosaic{Tensor(dims)}), Error);
  }
}

TEST(Heatmap, RunsFromBlueThroughWhiteToRed) {
  const Tensor pixels = render(Heatmap{Tensor::of<float>({1, 3}, {-2, 0, 2})}, 2);
  EXPECT_EQ(pixels, Tensor::of<uint8_t>({1, 3, 3}, {30, 90, 190, 255, 255, 255, 190, 35, 45}));
}

TEST(Png, HoldsThePixels) {
  for (const int64_t channels : {1, 3}) {
    const Tensor pixels({5, 7, channels}, DType::uint8);
    for (int64_t i = 0; i < pixels.size(); ++i) pixels.set(i, static_cast<double>(2 * i));
    const std::string file = to_png(pixels);

    png_image image{.version = PNG_IMAGE_VERSION};
    ASSERT_TRUE(png_image_begin_read_from_memory(&image, file.data(), file.size()));
    const Tensor read({image.height, image.width, PNG_IMAGE_SAMPLE_CHANNELS(image.format)}, DType::uint8);
    ASSERT_TRUE(png_image_finish_read(&image, nullptr, read.bytes(), 0, nullptr));
    EXPECT_EQ(read, pixels);
  }
}

}  // namespace
}  // namespace plait::report
