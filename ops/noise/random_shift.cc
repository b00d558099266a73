#include <algorithm>
#include <cstdlib>

#include "plait/graph/base/loop_nest.h"
#include "plait/ops/common/axis.h"
#include "plait/ops/noise/noise.h"
#include "plait/ops/noise/noise_op.h"

namespace plait {
namespace {

/// Copies an image `down` and `across` pixels into one that holds zeros.
template <class T>
void shift_image(const T* from, T* to, const Shape& shape, int64_t down, int64_t across) {
  const int64_t channels = shape[3].factor;
  const int64_t line = shape[2].factor * channels;
  const int64_t height = shape[1].factor - std::abs(down);
  const int64_t length = line - std::abs(across) * channels;
  if (height <= 0 || length <= 0) return;
  const auto corner = [&](int64_t y, int64_t x) {
    return std::max<int64_t>(y, 0) * line + std::max<int64_t>(x, 0) * channels;
  };
  LoopNest{{height, line, line}, {length, 1, 1}}.copy(dtype_of<T>, from + corner(-down, -across),
                                                      to + corner(down, across));
}

/// With the flag "reversed" it moves each image the opposite way, which is its gradient.
class RandomShift : public NoiseOp {
 public:
  RandomShift() : NoiseOp("random_shift") {}

  Value gradient(const Value& node, const Value& upstream, size_t /*index*/) const override {
    Attributes attributes = node.attributes();
    attributes["reversed"] = int64_t{!attributes.flag("reversed")};
    return apply(*this, upstream, {}, attributes);
  }

 private:
  void check(const Value& images, const Attributes& attributes) const override {
    const Shape& shape = images.shape();
    if (shape.rank() != 4 || Shape(shape.begin() + 1, shape.end()).batched()) {
      fail(images, " must be [batch, height, width, channels]");
    }
    const auto max_shift = attributes.get<int64_t>("most");
    if (max_shift < 0 || max_shift > std::max(shape.fixed(1), shape.fixed(2)))
      fail(images, " cannot move by ", max_shift, " pixels");
  }

  Kernel training_kernel(const KernelSpec& spec) const override {
    const auto max_shift = spec.node.attributes().get<int64_t>("most");
    const int64_t direction = spec.node.attributes().flag("reversed") ? -1 : 1;
    return real_kernel(spec, [=, shape = spec.node.shape()]<class T>(const Call& call, T) {
      const auto offset = [&](int64_t position) {
        return direction * (call.random.below(2 * max_shift + 1, position) - max_shift);
      };
      const AxisSplit images(shape, 0, call.rows);
      for (int64_t image = 0; image < images.size; ++image) {
        const int64_t number = call.first_row * shape[0].factor + image;
        T* to = call.out<T>() + image * images.inner;
        std::fill_n(to, images.inner, T{0});
        shift_image(call.in<T>(0) + image * images.inner, to, shape, offset(2 * number), offset(2 * number + 1));
      }
    });
  }
};

const RandomShift kRandomShift;

}  // namespace

Value random_shift(const Arg& images, int64_t max_shift) { return kRandomShift.disturb(images, {{"most", max_shift}}); }

}  // namespace plait
