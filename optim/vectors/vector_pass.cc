#include "plait/optim/vectors/vector_pass.h"

#include <algorithm>
#include <cstring>

#include "plait/graph/base/machine.h"
#include "plait/graph/base/tuning.h"

namespace plait::optim {

VectorPass::VectorPass(Objective& objective, size_t sum_count)
    : objective_(objective),
      sum_count_(sum_count),
      // A cache line lies between the sums of two threads.
      stride_(static_cast<int64_t>(sum_count + kCacheLine / sizeof(double))),
      sums_(stride_ * objective.team().size()) {}

std::span<const double> VectorPass::run(int64_t vectors, FunctionRef<void(const Block&)> body) {
  const int64_t size = objective_.point().size();
  const int parts = objective_.team().parts_for(size * vectors);
  const int64_t share = round_up(ceil_div(size, parts), kCacheLine);
  std::ranges::fill(sums_, 0);
  objective_.team().run(parts, [&](int part) {
    const int64_t end = std::min(size, (part + 1) * share);
    for (int64_t begin = part * share; begin < end; begin += tuning::kChunkElements) {
      body({begin, std::min(tuning::kChunkElements, end - begin), sums_of(part)});
    }
  });
  return add_up(parts);
}

std::span<const double> VectorPass::receive(const Tensor& gradient, FunctionRef<void(const Block&)> body) {
  std::ranges::fill(sums_, 0);
  objective_.stream_gradient([&](const GradientPiece& piece) {
    store_piece(piece, gradient);
    body({piece.begin, piece.count, sums_of(piece.part)});
  });
  return add_up(objective_.team().size());
}

double VectorPass::squared_gradient_norm() {
  std::ranges::fill(sums_, 0);
  const DType dtype = objective_.point().dtype();
  objective_.stream_gradient([&](const GradientPiece& piece) { *sums_of(piece.part) += sum_of_squares(piece, dtype); });
  return add_up(objective_.team().size()).front();
}

std::span<const double> VectorPass::add_up(int parts) {
  for (int part = 1; part < parts; ++part) {
    for (size_t i = 0; i < sum_count_; ++i) sums_[i] += sums_of(part)[i];
  }
  return {sums_.data(), sum_count_};
}

void store_piece(const GradientPiece& piece, const Tensor& gradient) {
  const int64_t element_bytes = size_of(gradient.dtype());
  std::memcpy(gradient.bytes() + piece.begin * element_bytes, piece.data, piece.count * element_bytes);
}

}  // namespace plait::optim
