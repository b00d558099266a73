#include "plait/ops/conv/padded_copy.h"

#include <cstring>

#include "plait/graph/base/loop_nest.h"
#include "plait/graph/base/machine.h"

namespace plait {
namespace {

/// Calls `body(inside, outside, length)` for each row of `count` images, with its offsets without and with padding.
template <class Body>
void for_each_image_row(const ConvSizes& sizes, int64_t count, DType dtype, const Body& body) {
  const int64_t pixel = sizes.inputs * size_of(dtype);
  const Extent padded = sizes.padded_image();
  for (int64_t image = 0; image < count; ++image) {
    for (int64_t y = 0; y < sizes.image.height; ++y) {
      body((image * sizes.image.height + y) * sizes.image.width * pixel,
           ((image * padded.height + sizes.before.height + y) * padded.width + sizes.before.width) * pixel,
           sizes.image.width * pixel);
    }
  }
}

}  // namespace

Kernel with_padded_copy(Kernel kernel, ConvResult result, const ConvSizes& sizes, const KernelSpec& spec) {
  if (!sizes.is_padded()) return kernel;
  const DType dtype = spec.precision;
  const int64_t image_bytes = sizes.padded_image().area() * sizes.inputs * size_of(dtype);
  const int64_t offset = round_up(kernel.scratch_bytes, kCacheLine);
  kernel.scratch_bytes = offset + sizes.count.at(spec.rows) * image_bytes;

  if (result == ConvResult::images) {
    // Each part has scratch memory of its own, and so must compute whole images.
    kernel.divisible = sizes.count.batched;
    kernel.run = [=, run = std::move(kernel.run)](const Call& call) {
      const auto [begin, end] = sizes.count.batched ? call.share(call.rows) : std::pair(int64_t{0}, call.rows);
      const int64_t first = begin * sizes.count.factor;
      const void* const inputs[] = {advance(call.inputs[0], dtype, first * sizes.map_elements()), call.inputs[1]};
      Call inner = call;
      inner.inputs = inputs;
      inner.output = call.scratch + offset;
      inner.rows = end - begin;
      inner.part = 0;
      inner.parts = 1;
      run(inner);
      auto* const images = static_cast<std::byte*>(advance(call.output, dtype, first * sizes.image_elements()));
      for_each_image_row(sizes, sizes.count.at(inner.rows), dtype,
                         [&](int64_t inside, int64_t outside, int64_t length) {
                           std::memcpy(images + inside, call.scratch + offset + outside, length);
                         });
    };
    return kernel;
  }

  kernel.run = [=, run = std::move(kernel.run), has_bias = spec.node.input_count() == 3](const Call& call) {
    std::byte* const copy = call.scratch + offset;
    const int64_t count = sizes.count.at(call.rows);
    int64_t written = 0;
    for_each_image_row(sizes, count, dtype, [&](int64_t inside, int64_t outside, int64_t length) {
      std::memset(copy + written, 0, outside - written);
      std::memcpy(copy + outside, call.in<std::byte>(0) + inside, length);
      written = outside + length;
    });
    std::memset(copy + written, 0, count * image_bytes - written);
    const void* const inputs[] = {copy, call.inputs[1], has_bias ? call.inputs[2] : nullptr};
    Call inner = call;
    inner.inputs = inputs;
    run(inner);
  };
  return kernel;
}

}  // namespace plait
