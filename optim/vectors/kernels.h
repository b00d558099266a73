#pragma once

#include <span>

#include "plait/optim/objective.h"

namespace plait::optim {

// These are the optimizers' SIMD loops. All the tensors of one call have the same real type.

/// One term of a linear combination.
struct Term {
  double factor;
  const Tensor* vector;
};

/// Sets out = Σ factor·vector, over `count` elements from `begin`. `out` may be the first term's vector.
void combine(const Tensor& out, std::span<const Term> terms, int64_t begin, int64_t count);

/// Adds a·c, a·d, b·c and b·d over `count` elements from `begin` to four `sums`, multiplying and adding in double.
void add_products(const Tensor& a, const Tensor& b, const Tensor& c, const Tensor& d, int64_t begin, int64_t count,
                  double* sums);

/// The sum of the squares of a piece's elements, which have the type `dtype`, in double.
double sum_of_squares(const GradientPiece& piece, DType dtype);

/// The numbers of an update that SGD and Adam share, as they are for one parameter in one step.
struct UpdateFactors {
  double rate;
  double gradient_scale;  ///< It is below 1 when the gradient is clipped.
  double weight_decay;
  double weight_scale;  ///< It is below 1 under decoupled decay.
  double max_gradient;
};

/// Without a velocity, W moves by rate·slope. With one, v ← momentum·v + slope_in_velocity·slope, and W moves by
/// velocity_in_move·v + slope_in_move·slope.
struct SgdUpdate {
  const Tensor& point;
  const Tensor* velocity;  ///< It is null for a method that never has momentum.
  double momentum;
  double slope_in_velocity;
  double velocity_in_move;
  double slope_in_move;
};

struct AdamUpdate {
  const Tensor& point;
  const Tensor& mean;
  const Tensor& mean_square;
  double mean_correction;  ///< The rate is divided by this, to correct the bias of the mean.
  double square_scale;     ///< The bias correction of the mean square.
  double beta1;
  double beta2;
  double epsilon;
};

// These update the part of the point that `piece` covers. An element of the scaled gradient that is NaN or larger than
// `max_gradient` counts as zero. They return false if there was such an element, or if a result is not finite.

bool apply_update(const SgdUpdate& update, const UpdateFactors& factors, const GradientPiece& piece);
bool apply_update(const AdamUpdate& update, const UpdateFactors& factors, const GradientPiece& piece);

}  // namespace plait::optim
