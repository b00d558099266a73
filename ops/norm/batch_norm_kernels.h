#pragma once

#include <cstddef>

#include "plait/graph/base/dtype.h"

namespace plait {

/// One pass over `positions` vectors of `channels` numbers. batch_norm_ops.h has the formulas.
struct ChannelPass {
  DType dtype = DType::float32;
  int64_t positions = 0;
  int64_t channels = 0;
  const void* x = nullptr;
  const void* other = nullptr;  ///< This is the residual or the upstream gradient, if there is one.

  // Each of these has a number for each channel. A gradient is gated only if there is a shift.
  const void* pivot = nullptr;
  const void* factor = nullptr;
  const void* shift = nullptr;
  const void* slope = nullptr;
  const void* offset = nullptr;

  double low = 0;
  double high = 0;
  void* output = nullptr;
  std::byte* scratch = nullptr;
};

int64_t channel_scratch_bytes(int64_t channels, DType dtype);

void normalize_channels(const ChannelPass& pass);
void backpropagate_channels(const ChannelPass& pass);

/// Adds the sums of g and of g·(x - pivot) to the two rows of doubles in the output. Without an upstream gradient, g is
/// x - pivot.
void add_channel_sums(const ChannelPass& pass);

}  // namespace plait
