// A generative adversarial network (GAN) learns to draw points on a ring. One model holds both players. Each has its
// own loss, parameters and optimizer, and they take turns.

#include <plait/plait.h>

#include <cmath>
#include <iostream>
#include <numbers>

using namespace plait;

constexpr double kRadius = 2;

void draw_ring(const Tensor& points, Random random) {
  for (int64_t row = 0; row < points.rows(); ++row) {
    const double angle = 2 * std::numbers::pi * random.uniform(row);
    const double radius = kRadius + 0.1 * random.fork("radius").normal(row);
    points.set(2 * row, radius * std::cos(angle));
    points.set(2 * row + 1, radius * std::sin(angle));
  }
}

Value player(const Value& x, const std::string& name, int64_t outputs) {
  const Value first = leaky_relu(linear(x, name + ".first", 32, {.weights = init::he}), 0.2);
  const Value second = leaky_relu(linear(first, name + ".second", 32, {.weights = init::he}), 0.2);
  return linear(second, name + ".last", outputs);
}

Value length(const Value& points) { return sqrt(sum(square(points), {1}, true)); }

std::vector<Value> parameters_named(const Graph& g, const std::string& prefix) {
  std::vector<Value> parameters = g.parameters();
  std::erase_if(parameters, [&](const Value& parameter) { return !parameter.name().starts_with(prefix); });
  return parameters;
}

int main() {
  Graph g;
  const Value real = g.input("real", {batch, 2});
  const Value fake = player(random_normal_like(real), "generator", 2);
  // The discriminator judges both kinds of points with the same weights. Its logit is high for those that seem real.
  const auto judge = shared_layer([](const Value& points) { return player(points, "discriminator", 1); });
  const Value of_real = judge(real);
  const Value of_fake = judge(fake);

  const Model model(g);
  ModelObjective discriminator(
      model, {.loss = mean(softplus(-of_real) + softplus(of_fake)), .trained = parameters_named(g, "discriminator.")});
  ModelObjective generator(model, {.loss = mean(softplus(-of_fake)), .trained = parameters_named(g, "generator.")});
  const Tensor points({128, 2});
  discriminator.bind({{real, points}});
  generator.bind({{real, points}});

  constexpr int64_t kSteps = 2000;
  const Adam adam{.epochs = 1, .rate = Rate::cosine(0.003), .beta1 = 0.5};
  const auto discriminator_steps = make_stepper(discriminator, adam, kSteps);
  const auto generator_steps = make_stepper(generator, adam, kSteps);
  for (int64_t step = 0; step < kSteps; ++step) {
    draw_ring(points, Random(1).fork(step));
    if (!discriminator_steps->step() || !generator_steps->step()) return 1;
  }

  // A generator that had collapsed onto one arc could have the right radius, but not its centre at the origin.
  const std::vector<Tensor> errors =
      model.eval({mean(abs(length(fake) - kRadius)), length(mean(fake, {0}, true))}, {{real, Tensor({2000, 2})}});
  std::cout << "mean distance from the ring " << errors[0].item() << "\ndistance of the mean from its centre "
            << errors[1].item() << '\n';
  return errors[0].item() < 0.25 && errors[1].item() < 0.4 ? 0 : 1;
}
