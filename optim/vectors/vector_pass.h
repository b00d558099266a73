#pragma once

#include <vector>

#include "plait/optim/vectors/kernels.h"

namespace plait::optim {

/// The same cache-sized range of elements in all the vectors of a pass.
struct Block {
  int64_t begin;
  int64_t count;
  double* sums;

  void set(const Tensor& out, std::span<const Term> terms) const { combine(out, terms, begin, count); }
  void set(const Tensor& out, std::initializer_list<Term> terms) const { combine(out, terms, begin, count); }

  /// Adds a·c, a·d, b·c and b·d to the four sums from `first_sum` on.
  void multiply(const Tensor& a, const Tensor& b, const Tensor& c, const Tensor& d, size_t first_sum = 0) const {
    add_products(a, b, c, d, begin, count, sums + first_sum);
  }
};

/// Fuses vector work: each thread takes one block at a time through all the operations, so that a vector comes from
/// memory once. The threads' sums are added in a fixed order.
class VectorPass {
 public:
  VectorPass(Objective& objective, size_t sum_count);

  /// Calls `body` on blocks that cover the point. `body` touches about `vectors` vectors, which decides how many
  /// threads are worth waking. The sums are valid until the next pass.
  std::span<const double> run(int64_t vectors, FunctionRef<void(const Block&)> body);

  /// Streams the objective's gradient into `gradient`, calling `body` on each block as it arrives.
  std::span<const double> receive(const Tensor& gradient, FunctionRef<void(const Block&)> body);

  /// Streams the objective's gradient, and returns the square of its norm.
  double squared_gradient_norm();

 private:
  double* sums_of(int part) { return sums_.data() + part * stride_; }
  std::span<const double> add_up(int parts);

  Objective& objective_;
  size_t sum_count_;
  int64_t stride_;
  std::vector<double> sums_;
};

/// Copies a piece to its place in the whole gradient.
void store_piece(const GradientPiece& piece, const Tensor& gradient);

inline Tensor zeros_like(const Tensor& tensor) { return Tensor(tensor.dims(), tensor.dtype()); }

}  // namespace plait::optim
