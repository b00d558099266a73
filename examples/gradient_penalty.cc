// A penalty on the slope of a function keeps it from following the noise in its data. The penalty is made of a
// gradient, so training on it takes a second derivative: `grad` builds ordinary nodes, which are differentiated again.

#include <plait/plait.h>

#include <cmath>
#include <iostream>

using namespace plait;

/// Makes points on a sine wave, with noise of the given deviation.
Feeds wave(int64_t rows, double noise) {
  const Tensor x({rows, 1});
  const Tensor y({rows, 1});
  for (int64_t row = 0; row < rows; ++row) {
    x.set(row, 6 * static_cast<double>(row) / static_cast<double>(rows - 1) - 3);
    y.set(row, std::sin(x.at(row)) + noise * Random(1).normal(row));
  }
  return {{"x", x}, {"y", y}};
}

int main() {
  Graph g;
  const Value x = g.input("x", {batch, 1});
  const Value y = g.input("y", {batch, 1});
  const Value fit = dense(tanh(dense(x, "hidden", 50, {.weights = init::normal(2)})), "output", 1);
  const Value error = squared_error(fit, y);

  // A row's output depends on that row alone, so the gradient of their sum holds each row's own slope.
  const Value slope = grad(sum(fit), x);
  const Value penalized = error + 0.03 * mean(square(slope));

  const Feeds noisy = wave(40, 0.4);
  const auto error_on_the_true_wave = [&](const Value& loss) {
    const Model model(g);
    minimize(model, noisy, Lbfgs{.iterations = 1000}, {.loss = loss});
    return model.eval(error, wave(500, 0)).item();
  };
  const double without = error_on_the_true_wave(error);
  const double with = error_on_the_true_wave(penalized);
  const double gradient_error = check_gradient(Model(g), noisy, {.of = penalized}).relative_error;
  std::cout << "error without the penalty " << without << "\nerror with it " << with << "\ngradient check "
            << gradient_error << '\n';
  return with < without && with < 0.05 && gradient_error < 1e-9 ? 0 : 1;
}
