#include <cmath>

#include "plait/ops/ops.h"
#include "plait/optim/gradient_check.h"
#include "tests/checks.h"
#include "tests/models/fixtures.h"

namespace plait::test {
namespace {

/// A layer of 3 units on 2 sequences of 4 positions, beside PyTorch's formulas as plain loops.
class RecurrentLayer : public testing::TestWithParam<std::tuple<bool, bool>> {
 protected:
  static constexpr int64_t kRows = 2;
  static constexpr int64_t kLength = 4;
  static constexpr int64_t kFeatures = 5;
  static constexpr int64_t kUnits = 3;

  static double squashed(double z) { return 1 / (1 + std::exp(-z)); }

  /// One unit of one gate of `input`·W + b.
  double affine(const std::string& kind, const std::vector<double>& input, int64_t gate, int64_t unit) const {
    const Tensor weights = model["memory." + kind + "weights"];
    const int64_t column = gate * kUnits + unit;
    double total = model["memory." + kind + "bias"].at(column);
    for (int64_t i = 0; i < weights.rows(); ++i) total += input[i] * weights.at(i * weights.dim(1) + column);
    return total;
  }

  void advance_by(const std::vector<double>& input, std::vector<double>& h, std::vector<double>& c) const {
    const std::vector<double> before = h;
    for (int64_t unit = 0; unit < kUnits; ++unit) {
      const auto outer = [&](int64_t gate) { return affine("", input, gate, unit); };
      const auto inner = [&](int64_t gate) { return affine("recurrent_", before, gate, unit); };
      const auto opening = [&](int64_t gate) { return squashed(outer(gate) + inner(gate)); };
      if (is_lstm) {
        c[unit] = opening(1) * c[unit] + opening(0) * std::tanh(outer(2) + inner(2));
        h[unit] = opening(3) * std::tanh(c[unit]);
      } else {
        h[unit] = (1 - opening(1)) * std::tanh(outer(2) + opening(0) * inner(2)) + opening(1) * before[unit];
      }
    }
  }

  const bool is_lstm = std::get<0>(GetParam());
  const bool with_options = std::get<1>(GetParam());
  const Value x = input_of({kLength, kFeatures});
  const Value start = x.graph().input("start", {batch, kUnits});
  const Value start_cell = x.graph().parameter("start_cell", {kUnits}, init::constant(0.7));
  const RecurrentOptions options =
      with_options ? RecurrentOptions{true, start, is_lstm ? start_cell : Value()} : RecurrentOptions();
  const Recurrence layer = is_lstm ? lstm(x, "memory", kUnits, options) : gru(x, "memory", kUnits, options);
  const Model model{x.graph(), {.precision = DType::float64}};
  const Tensor sequences = uniform_tensor({kRows, kLength, kFeatures}, Random(1));
  const Tensor starts = uniform_tensor({kRows, kUnits}, Random(2));
  const Feeds feeds{{x, sequences}, {start, starts}};
};

TEST_P(RecurrentLayer, FollowsItsFormulas) {
  const Tensor states({kRows, kLength, kUnits}, DType::float64);
  std::vector<double> last;
  std::vector<double> last_cell;
  for (int64_t row = 0; row < kRows; ++row) {
    std::vector<double> h(kUnits);
    std::vector<double> c(kUnits, with_options ? 0.7 : 0);
    for (int64_t unit = 0; with_options && unit < kUnits; ++unit) h[unit] = starts.at(row * kUnits + unit);
    for (int64_t count = 0; count < kLength; ++count) {
      const int64_t position = row * kLength + (with_options ? kLength - 1 - count : count);
      const double* const input = sequences.data<double>() + position * kFeatures;
      advance_by({input, input + kFeatures}, h, c);
      std::ranges::copy(h, states.data<double>() + position * kUnits);
    }
    last.insert(last.end(), h.begin(), h.end());
    last_cell.insert(last_cell.end(), c.begin(), c.end());
  }
  EXPECT_TRUE(agree(model.eval(layer, feeds), states, 1e-12));
  EXPECT_TRUE(agree(model.eval(layer.last, feeds), Tensor::of({kRows, kUnits}, last), 1e-12));
  if (is_lstm) {
    EXPECT_TRUE(agree(model.eval(layer.last_cell, feeds), Tensor::of({kRows, kUnits}, last_cell), 1e-12));
  }
}

TEST_P(RecurrentLayer, PassesTheGradientCheck) {
  const Value both = sum(square(layer), {1}) + (is_lstm ? layer.last_cell : layer.last);
  EXPECT_LT(check_gradient(model, feeds, {.of = both, .directions = 1}).relative_error, 1e-8);
}

INSTANTIATE_TEST_SUITE_P(, RecurrentLayer, testing::Combine(testing::Bool(), testing::Bool()));

TEST(RecurrentLayers, BlameTheCaller) {
  const Value x = input_of({4, 5});
  EXPECT_BLAMED(lstm(input_of({4}), "a", 3), "lstm: x [batch, 4] is not [batch, time, features]");
  EXPECT_BLAMED(gru(x, "b", 0), "gru: a layer needs at least one unit");
  EXPECT_BLAMED(gru(x, "c", 3, {.initial_cell = x}), "gru: a GRU has no cell state");
  EXPECT_BLAMED(lstm(x, "d", 3, {.initial = x}), "lstm: ");
}

}  // namespace
}  // namespace plait::test
