#include "plait/models/generated/synthetic.h"

#include <algorithm>
#include <cmath>

namespace plait {
namespace {

void paint_disc(uint8_t* image, int64_t side, double centre_y, double centre_x, double radius, uint8_t shade) {
  const auto pixel = [&](double place) { return std::clamp<int64_t>(std::llround(place), 0, side); };
  for (int64_t y = pixel(centre_y - radius); y < pixel(centre_y + radius); ++y) {
    const double height = static_cast<double>(y) + 0.5 - centre_y;
    const double reach = std::sqrt(std::max(radius * radius - height * height, 0.0));
    std::fill(image + y * side + pixel(centre_x - reach), image + y * side + pixel(centre_x + reach), shade);
  }
}

}  // namespace

Tensor dead_leaves(int64_t count, int64_t side, Random random) {
  constexpr double kMinRadius = 4;
  constexpr double kMaxRadius = 100;
  const int64_t discs = side * side / 40;  // These are enough to cover each pixel about eight times.
  Tensor images({count, side, side, 1}, DType::uint8);
  for (int64_t image = 0; image < count; ++image) {
    for (int64_t disc = 0; disc < discs; ++disc) {
      const Random draw = random.fork(image).fork(disc);
      // A density in proportion to 1/r³ looks the same at every scale.
      const double radius =
          1 / std::sqrt(std::lerp(std::pow(kMaxRadius, -2), std::pow(kMinRadius, -2), draw.uniform(0)));
      paint_disc(images.data<uint8_t>() + image * side * side, side, draw.uniform(1) * static_cast<double>(side),
                 draw.uniform(2) * static_cast<double>(side), radius, static_cast<uint8_t>(draw.below(256, 3)));
    }
  }
  return images.as_pixels();
}

Tensor tilted_points(int64_t count, Random random) {
  Tensor points({count, 2});
  for (int64_t i = 0; i < count; ++i) {
    const double along = 0.4 * random.normal(2 * i);
    const double across = 0.12 * random.normal(2 * i + 1);
    points.set(2 * i, 0.8 * along - 0.6 * across);
    points.set(2 * i + 1, 0.6 * along + 0.8 * across);
  }
  return points;
}

Examples noisy_linear_table(int64_t rows, int64_t columns, Random random) {
  Examples table{Tensor({rows, columns}), Tensor({rows, 1})};
  for (int64_t row = 0; row < rows; ++row) {
    const Random draw = random.fork(row);
    double target = 20 + draw.normal(columns);
    for (int64_t column = 0; column < columns; ++column) {
      target += 2 * random.normal(column) * draw.normal(column);
      table.x.set(row * columns + column, (3 + draw.normal(column)) * std::pow(10, column % 3));
    }
    table.y.set(row, target);
  }
  return table;
}

double burgers_solution(double x, double t) {
  // By the Cole-Hopf transform, u is a weighted mean of its first values around x. The weights are smooth and fall like
  // a Gaussian in z, so the trapezoidal rule is exact to rounding at this spacing.
  constexpr double kSpacing = 0.2;
  constexpr int kNodesEachWay = 60;
  constexpr double kPi = std::numbers::pi;
  double weighted = 0;
  double total = 0;
  for (int node = -kNodesEachWay; node <= kNodesEachWay; ++node) {
    const double z = node * kSpacing;
    const double angle = kPi * (x - z * std::sqrt(4 * kBurgersViscosity * t));
    const double weight = std::exp(-z * z - std::cos(angle) / (2 * kPi * kBurgersViscosity));
    weighted -= weight * std::sin(angle);
    total += weight;
  }
  return weighted / total;
}

Dataset solution_on_grid(std::string name, const Tensor& x, const Tensor& t, const Tensor& u) {
  const Tensor points({u.size(), 2}, DType::float64);
  for (int64_t i = 0; i < u.size(); ++i) {
    points.set(2 * i, x.at(i / t.size()));
    points.set(2 * i + 1, t.at(i % t.size()));
  }
  return {.name = std::move(name), .form = Form::table, .test = {points, u.reshaped({-1, 1})}, .columns = {"x", "t"}};
}

}  // namespace plait
