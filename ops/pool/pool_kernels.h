#pragma once

#include "plait/ops/common/window.h"

namespace plait {

struct PoolSizes {
  int64_t image_elements() const { return image.area() * channels; }
  int64_t pooled_elements() const { return pooled.area() * channels; }

  Extent image = 0;
  Extent window = 0;
  Extent stride = 0;
  Extent pooled = 0;
  int64_t channels = 0;
};

/// Checks a pooling node's "window" and "stride" against its images.
PoolSizes pool_sizes(Extent image, int64_t channels, const Attributes& attributes);

/// The op of `max_pool` or of `mean_pool`.
const Op& pool_op(bool by_maximum);
/// The op of that pool's gradient, which hands each window's number back to its pixels.
const Op& unpool_op(bool by_maximum);

/// One call of a pooling kernel, in either direction, on `count` images.
struct Pooling {
  DType dtype;
  const PoolSizes& sizes;
  int64_t count;
  /// The images whose maxima pick each window's element. It is null for a mean pool.
  const void* ranked;
  const void* from;
  void* to;
};

/// Computes each window's mean, or its element where `ranked` has its first maximum.
void pool(const Pooling& pooling);

/// Hands each window's number back to its pixels. This is the transpose of `pool`.
void unpool(const Pooling& pooling);

}  // namespace plait
