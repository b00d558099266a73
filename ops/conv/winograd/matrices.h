#pragma once

#include <algorithm>
#include <initializer_list>

// Winograd's F(m, r) computes m outputs of a filter with r taps from n = m + r - 1 products. It evaluates polynomials
// at n points, multiplies their values, and interpolates. With * for the elementwise product:
//
//   outputs = Aᵀ · (G · filter * Bᵀ · pixels)      and      filter's gradient = Gᵀ · (A · outputs' gradient * Bᵀ ·
//   pixels)
//
// This file works out A, G and Bᵀ at compile time. Each has a row for each point.
namespace plait::winograd {

template <int Rows, int Columns>
struct Matrix {
  static constexpr int kRows = Rows;
  static constexpr int kColumns = Columns;

  double at[Rows][Columns] = {};
};

/// The points are zero, then pairs of opposite numbers, and last infinity. Of all multiples of 1/8, which keep A and Bᵀ
/// exact in float32, these amplify rounding errors about the least.
template <int Points>
constexpr double point(int index) {
  static_assert(Points == 1 || Points == 6 || Points == 8 || Points == 10);
  constexpr double kPositive[3][4] = {{0.625, 1.5}, {0.5, 1, 2}, {0.375, 0.875, 1.25, 2.5}};
  return index == 0 ? 0 : kPositive[std::max(Points / 2 - 3, 0)][(index - 1) / 2] * (index % 2 == 1 ? 1 : -1);
}

/// A: it evaluates a polynomial with that many coefficients.
template <int Points, int Coefficients>
constexpr Matrix<Points, Coefficients> powers() {
  Matrix<Points, Coefficients> matrix;
  for (int row = 0; row + 1 < Points; ++row) {
    for (int i = 0; i < Coefficients; ++i) matrix.at[row][i] = i == 0 ? 1 : matrix.at[row][i - 1] * point<Points>(row);
  }
  matrix.at[Points - 1][Coefficients - 1] = 1;
  return matrix;
}

/// G: the same, with the denominators of Lagrange's interpolation.
template <int Points, int Coefficients>
constexpr Matrix<Points, Coefficients> scaled_powers() {
  Matrix<Points, Coefficients> matrix = powers<Points, Coefficients>();
  for (int row = 0; row + 1 < Points; ++row) {
    for (int other = 0; other + 1 < Points; ++other) {
      for (double& entry : matrix.at[row]) entry /= other == row ? 1 : point<Points>(row) - point<Points>(other);
    }
  }
  return matrix;
}

/// Bᵀ: each row holds the coefficients of the polynomial whose roots are the other finite points.
template <int Points>
constexpr Matrix<Points, Points> numerators() {
  Matrix<Points, Points> matrix;
  for (int row = 0; row < Points; ++row) {
    auto& polynomial = matrix.at[row];
    polynomial[0] = 1;
    for (int root = 0; root + 1 < Points; ++root) {
      for (int i = Points - 1; i >= 0 && root != row; --i)
        polynomial[i] = (i > 0 ? polynomial[i - 1] : 0) - point<Points>(root) * polynomial[i];
    }
  }
  return matrix;
}

template <int Rows, int Columns>
constexpr Matrix<Columns, Rows> transposed(const Matrix<Rows, Columns>& matrix) {
  Matrix<Columns, Rows> result;
  for (int row = 0; row < Rows; ++row) {
    for (int column = 0; column < Columns; ++column) result.at[column][row] = matrix.at[row][column];
  }
  return result;
}

/// The matrix that turns the two rows of each pair of points into their sum and their difference, times `scale`.
template <int Points>
constexpr Matrix<Points, Points> butterflies(double scale) {
  Matrix<Points, Points> matrix;
  for (const int row : {0, Points - 1}) matrix.at[row][row] = 1;
  for (int row = 1; row + 1 < Points; row += 2) {
    matrix.at[row][row] = matrix.at[row][row + 1] = matrix.at[row + 1][row] = scale;
    matrix.at[row + 1][row + 1] = -scale;
  }
  return matrix;
}

/// A matrix as the product of two that are mostly zeros, and so take about half the arithmetic.
template <int Rows, int Inner, int Columns>
struct Factors {
  Matrix<Inner, Columns> first;
  Matrix<Rows, Inner> second;
};

/// The rows of opposite points differ only in the sign of every other entry, so they share their even and odd parts.
template <int Points, int Columns>
constexpr Factors<Points, Points, Columns> factored(const Matrix<Points, Columns>& matrix) {
  Factors<Points, Points, Columns> factors{{}, butterflies<Points>(1)};
  const Matrix<Points, Points> inverse = butterflies<Points>(0.5);
  for (int row = 0; row < Points; ++row) {
    for (int column = 0; column < Columns; ++column) {
      for (int i = 0; i < Points; ++i) factors.first.at[row][column] += inverse.at[row][i] * matrix.at[i][column];
      // What cancels must be exactly zero, even if the divisions in G have rounded it.
      double& entry = factors.first.at[row][column];
      if (entry > -1e-12 && entry < 1e-12) entry = 0;
    }
  }
  return factors;
}

template <int Rows, int Inner, int Columns>
constexpr Factors<Columns, Inner, Rows> transposed(const Factors<Rows, Inner, Columns>& factors) {
  return {transposed(factors.second), transposed(factors.first)};
}

/// The transforms of F(Outputs, Taps) along one axis.
template <int Outputs, int Taps>
struct Line {
  static constexpr int kPoints = Outputs + Taps - 1;

  struct FromPixels {
    static constexpr auto kFactors = factored(numerators<kPoints>());
  };
  struct FromOutputs {
    static constexpr auto kFactors = factored(powers<kPoints, Outputs>());
  };
  struct FromTaps {
    static constexpr auto kFactors = factored(scaled_powers<kPoints, Taps>());
  };
  struct ToOutputs {
    static constexpr auto kFactors = transposed(FromOutputs::kFactors);
  };
  struct ToTaps {
    static constexpr auto kFactors = transposed(FromTaps::kFactors);
  };
};

}  // namespace plait::winograd
