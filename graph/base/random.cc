#include "plait/graph/base/random.h"

#include <cmath>
#include <numbers>
#include <numeric>

namespace plait {

Random Random::fork(std::string_view label) const {
  Random stream = fork(label.size());
  for (const char letter : label) stream = stream.fork(static_cast<unsigned char>(letter));
  return stream;
}

double Random::normal(uint64_t position) const {
  const double radius = std::sqrt(-2 * std::log1p(-uniform(2 * position)));
  return radius * std::cos(2 * std::numbers::pi * uniform(2 * position + 1));
}

std::vector<int64_t> Random::permutation(int64_t count) const {
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  // std::shuffle would give different results with different standard libraries.
  for (int64_t i = count - 1; i > 0; --i) std::swap(order[i], order[below(i + 1, i)]);
  return order;
}

}  // namespace plait
