// A training loop written by hand. Each batch is made up on the spot, as it could be read from a file or a socket, so
// the data need never fit in memory. The task is to tell which of three spiral arms a point lies on.

#include <plait/plait.h>

#include <cmath>
#include <iostream>
#include <numbers>

using namespace plait;

constexpr int64_t kArms = 3;

void draw_spirals(const Tensor& points, const Tensor& arms, Random random) {
  for (int64_t row = 0; row < points.rows(); ++row) {
    const int64_t arm = random.below(kArms, 2 * row);
    const double radius = 0.2 + 2 * random.uniform(2 * row + 1);
    const double angle = 2 * radius + 2 * std::numbers::pi * static_cast<double>(arm) / kArms;
    points.set(2 * row, radius * std::cos(angle));
    points.set(2 * row + 1, radius * std::sin(angle));
    arms.set(row, static_cast<double>(arm));
  }
}

int main() {
  Graph g;
  const Value x = g.input("x", {batch, 2});
  const Value y = g.labels("y");
  const Value logits = dense(tanh(dense(tanh(dense(x, "first", 32)), "second", 32)), "last", kArms);
  g.loss(softmax_cross_entropy(logits, y));
  const Model model(g);

  // The objective compiles the loss and its gradient once, and reads these two tensors at every step.
  const Tensor points({64, 2});
  const Tensor arms({64}, DType::int64);
  ModelObjective objective(model);
  objective.bind({{x, points}, {y, arms}});

  constexpr int64_t kSteps = 1000;
  const auto adam = make_stepper(objective, Adam{.epochs = 1, .rate = Rate::cosine(0.01)}, kSteps);
  for (int64_t step = 0; step < kSteps; ++step) {
    draw_spirals(points, arms, Random(1).fork(step));
    if (!adam->step()) {
      std::cerr << adam->summary() << '\n';
      return 1;
    }
    if (step % 200 == 0) std::cout << "step " << step << ": loss " << adam->summary().loss << '\n';
  }

  const Tensor new_points({1000, 2});
  const Tensor new_arms({1000}, DType::int64);
  draw_spirals(new_points, new_arms, Random(2));
  const Value right = equal(to_real(argmax(logits)), to_real(y));
  const double accuracy = model.eval(mean(right), {{x, new_points}, {y, new_arms}}).item();
  std::cout << "accuracy on new points " << accuracy << '\n';
  return accuracy > 0.97 ? 0 : 1;
}
