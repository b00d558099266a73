#include <algorithm>

#include "plait/ops/elementwise/arithmetic.h"
#include "plait/ops/layout/layout.h"
#include "plait/ops/pool/pool.h"

namespace plait {
namespace {

/// Enlarges one axis of images. Each new pixel is a weighted mean of the two old ones that its centre lies between.
Value interpolated(const Value& images, int axis, int64_t factor) {
  if (factor == 1) return images;
  const int64_t last = images.shape().fixed(axis) - 1;
  const int64_t size = (last + 1) * factor;
  const Tensor before({size}, DType::int64);
  const Tensor after({size}, DType::int64);
  const Tensor fractions(axis == 1 ? Dims{size, 1, 1} : Dims{size, 1}, DType::float64);
  for (int64_t i = 0; i < size; ++i) {
    const double centre = std::max((static_cast<double>(i) + 0.5) / static_cast<double>(factor) - 0.5, 0.0);
    const auto whole = static_cast<int64_t>(centre);
    before.data<int64_t>()[i] = whole;
    after.data<int64_t>()[i] = std::min(whole + 1, last);
    fractions.data<double>()[i] = centre - static_cast<double>(whole);
  }
  Graph graph = images.graph();
  const Value weights = graph.constant(fractions);
  return gather(images, graph.constant(before), axis) * (1 - weights) +
         gather(images, graph.constant(after), axis) * weights;
}

}  // namespace

Value upsample(const Arg& images, Extent factor, Interpolation interpolation) {
  constexpr int64_t kMaxSide = 1 << 24;
  const Composite composite("upsample", images);
  const Shape& shape = images.shape();
  if (shape.rank() != 4 || shape[1].batched || shape[2].batched) {
    composite.fail(images, " does not have the axes [batch, height, width, channels]");
  }
  const Extent size{shape.fixed(1), shape.fixed(2)};
  if (std::min(factor.height, factor.width) < 1 || factor.height > kMaxSide / size.height ||
      factor.width > kMaxSide / size.width) {
    composite.fail("the factors ", to_string(factor.dims()), " must be positive, and make no side of ", images,
                   " longer than ", kMaxSide);
  }
  // The width comes first, while the images are small, because its pixels are gathered one by one.
  if (interpolation == Interpolation::bilinear) {
    return interpolated(interpolated(images, 2, factor.width), 1, factor.height);
  }
  const Value pixels = reshape(images, {shape[0], size.height, 1, size.width, 1, shape[3]});
  return reshape(broadcast_to(pixels, {shape[0], size.height, factor.height, size.width, factor.width, shape[3]}),
                 {shape[0], size.height * factor.height, size.width * factor.width, shape[3]});
}

}  // namespace plait
