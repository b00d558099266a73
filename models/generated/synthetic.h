#pragma once

#include <numbers>

#include "plait/graph/base/random.h"
#include "plait/models/dataset.h"

namespace plait {

/// Grey 8-bit images [count, side, side, 1] of overlapping discs, whose sizes follow a power law. They have the edges
/// and the spectrum of natural scenes.
Tensor dead_leaves(int64_t count, int64_t side, Random random);

/// Points [count, 2] from a tilted Gaussian.
Tensor tilted_points(int64_t count, Random random);

/// A table with columns of different scales, and a target that is a linear function of them plus noise of deviation 1.
Examples noisy_linear_table(int64_t rows, int64_t columns, Random random);

inline constexpr double kBurgersViscosity = 0.01 / std::numbers::pi;

/// The solution of u_t + u·u_x = kBurgersViscosity·u_xx that starts as -sin(πx), by quadrature. It holds for t ≤ 1.
double burgers_solution(double x, double t);

/// The values `u` [x, t] as a table whose test part has a row for each point (x, t). Time changes fastest.
Dataset solution_on_grid(std::string name, const Tensor& x, const Tensor& t, const Tensor& u);

}  // namespace plait
