#include "plait/optim/steppers/line_search.h"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>

namespace plait {
namespace {

using optim::Trial;

TEST(LineSearch, MeetsTheStrongWolfeConditionsFromAnyFirstLength) {
  const std::vector<std::function<Trial(double)>> lines = {
      [](double t) {
        return Trial{t, (t - 3) * (t - 3), 2 * (t - 3)};
      },
      [](double t) {
        return Trial{t, -t / (t * t + 2), (t * t - 2) / std::pow(t * t + 2, 2)};
      },
      [](double t) {
        return Trial{t, std::exp(t) - 20 * t, std::exp(t) - 20};
      },
      [](double t) {
        return Trial{t, -std::log(2 - t) - 4 * t, 1 / (2 - t) - 4};
      },
      [](double t) {
        return Trial{t, std::hypot(t - 1, 0.01), (t - 1) / std::hypot(t - 1, 0.01)};
      }};
  for (const auto& line : lines) {
    for (const double first_length : {1e-8, 1e-3, 1.0, 1e3, 1e8}) {
      for (const double wolfe_c2 : {0.1, 0.9}) {
        const Trial start = line(0);
        const Trial found = optim::search_line({start, first_length, wolfe_c2, 1e-15}, line, [] {});
        EXPECT_LT(found.loss, start.loss + 1e-4 * found.length * start.slope) << first_length;
        EXPECT_LE(std::abs(found.slope), -wolfe_c2 * start.slope) << first_length;
      }
    }
  }
}

TEST(LineSearch, LengthensAStepThatRoundingHides) {
  const auto line = [](double t) { return Trial{t, static_cast<float>(100 + (t - 3) * (t - 3)), 2 * (t - 3)}; };
  EXPECT_NEAR(optim::search_line({line(0), 1e-9, 0.1, 1e-5}, line, [] {}).length, 3, 0.3);
}

}  // namespace
}  // namespace plait
