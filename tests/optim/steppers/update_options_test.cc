#include <cmath>

#include "tests/optim/support.h"
#include "tests/thread_workers.h"

namespace plait {
namespace {

using testing::HasSubstr;

constexpr double kClipNorm = 0.6;

/// Sets all the options of a method for 12 steps of SmallNet.
template <class Settings>
Settings with_all_options(Settings method, const SmallNet& net) {
  method.epochs = 2;
  method.batch = 10;
  method.sampling = Sampling::in_order;
  method.rate = "0.1,warmup:4";
  method.groups = {{{net.w2, net.b1}, "0.03,0.5@1"}};
  method.weight_decay = 0.02;
  method.decoupled_decay = 0.3;
  method.clip_norm = kClipNorm;
  return method;
}

/// Takes those steps by formula. `decrease(step, position, slope, rate)` is the method's own part.
Tensor weights_by_formula(const SmallNet& net, const std::function<double(int, int64_t, double, double)>& decrease) {
  const Model model(net.graph, {.precision = DType::float64});
  const std::vector<Value> gradients = grad(net.graph.loss(), model.parameters());
  int clipped_steps = 0;
  for (int step = 0; step < 12; ++step) {
    const int first = step % 6 * 10;
    const int end = std::min(first + 10, 53);
    const std::vector<Tensor> slopes =
        model.eval(gradients, {{net.x, net.examples.slice(first, end)}, {net.y, net.labels.slice(first, end)}});
    double norm = 0;
    for (const Tensor& slope : slopes) {
      for (const double element : slope.span<double>()) norm = std::hypot(norm, element);
    }
    const double scale = std::min(1.0, kClipNorm / (norm + 1e-6));
    clipped_steps += scale < 1 ? 1 : 0;
    for (size_t which = 0; which < slopes.size(); ++which) {
      const Value& parameter = model.parameters()[which];
      const double group_rate = step < 6 ? 0.03 : 0.015;
      const double rate = parameter == net.w2 || parameter == net.b1 ? group_rate : 0.025 * std::min(step + 1, 4);
      const Tensor weights = model[parameter];
      for (int64_t i = 0; i < weights.size(); ++i) {
        const double decayed = parameter.rank() == 2 ? weights.at(i) : 0;
        const double slope = scale * slopes[which].at(i) + 0.02 * decayed;
        weights.set(i, weights.at(i) - rate * 0.3 * decayed - decrease(step, model.offset(parameter) + i, slope, rate));
      }
    }
  }
  EXPECT_GT(clipped_steps, 0);
  EXPECT_LT(clipped_steps, 12);
  return model.weights();
}

void expect_on_threads_and_ranks(const SmallNet& net, const Method& method, const Tensor& expected) {
  const auto trained = [&](DType precision, const Execution& execution) {
    const Model model(net.graph, {.precision = precision, .execution = execution});
    minimize(model, net.feeds, method);
    return model.weights();
  };
  EXPECT_LT(largest_difference(trained(DType::float32, {.threads = 1}), expected), 1e-5);
  EXPECT_LT(largest_difference(trained(DType::float64, {.threads = 3, .tile_rows = 2}), expected), 1e-12);
  ThreadWorkers::run(3, {.threads = 1}, [&](const Execution& execution) {
    EXPECT_LT(largest_difference(trained(DType::float64, execution), expected), 1e-12);
  });
}

TEST(UpdateOptions, SgdFollowsTheirFormulas) {
  const SmallNet net;
  for (const double momentum : {0.0, 0.8}) {
    std::map<int64_t, double> velocity;
    const Tensor expected = weights_by_formula(net, [&](int /*step*/, int64_t i, double slope, double rate) {
      return velocity[i] = momentum * velocity[i] + rate * slope;
    });
    expect_on_threads_and_ranks(net, with_all_options(Sgd{.momentum = momentum}, net), expected);
  }
}

TEST(UpdateOptions, AdamFollowsTheirFormulas) {
  const SmallNet net;
  std::map<int64_t, double> mean;
  std::map<int64_t, double> square;
  const Tensor expected = weights_by_formula(net, [&](int step, int64_t i, double slope, double rate) {
    mean[i] = 0.9 * mean[i] + 0.1 * slope;
    square[i] = 0.999 * square[i] + 0.001 * slope * slope;
    return rate * mean[i] / (1 - std::pow(0.9, step + 1)) /
           (std::sqrt(square[i] / (1 - std::pow(0.999, step + 1))) + 1e-8);
  });
  expect_on_threads_and_ranks(net, with_all_options(Adam{}, net), expected);
}

TEST(UpdateOptions, ClippingMeasuresAGradientWhoseSquareOverflowsItsType) {
  constexpr int64_t kSize = 300'001;  // Several threads share so many elements.
  const auto steep = [](const Tensor& /*point*/, const Tensor& gradient) {
    std::ranges::fill(gradient.span<float>(), 1e25F);
    return 1.0;
  };
  FunctionObjective objective(steep, Tensor({kSize}), 3);
  ASSERT_TRUE(make_stepper(objective, Sgd{.rate = 1, .clip_norm = 2}, 1)->step());
  EXPECT_NEAR(objective.point().at(kSize - 1), -2 / std::sqrt(kSize), 1e-9);
  EXPECT_TRUE(make_stepper(objective, Adam{.clip_norm = 2}, 1)->step());
}

TEST(UpdateOptions, AResumedRunMustKeepThem) {
  const SmallNet net;
  const Adam plain{.epochs = 1, .batch = 10};
  std::map<std::string, Adam> changed{{"clip norm", plain}, {"decoupled decay", plain}, {"group rates", plain}};
  changed["clip norm"].clip_norm = 1;
  changed["decoupled decay"].decoupled_decay = 0.1;
  changed["group rates"].groups = {{{net.w1}, 0.5}};
  const auto resume = [&](const Adam& before, const Adam& after) {
    const Archive saved = checkpoint_at(2, Model(net.graph), net.feeds, before);
    return refusal([&] { minimize(Model(net.graph), net.feeds, after, {.resume = saved}); });
  };
  for (const auto& [name, method] : changed) {
    EXPECT_THAT(resume(plain, method), HasSubstr(name));
    EXPECT_THAT(resume(method, plain), HasSubstr(name));
  }
}

TEST(UpdateOptions, AFrozenParameterInAGroupStaysFrozen) {
  const SmallNet net;
  const Model model(net.graph);
  const Model before = model.clone();
  minimize(model, net.feeds, Sgd{.epochs = 1, .rate = 0, .groups = {{{net.w1, net.w2}, 0.1}}}, {.frozen = {net.w1}});
  for (const Value& parameter : model.parameters())
    EXPECT_EQ(model[parameter] != before[parameter], parameter == net.w2);
}

TEST(UpdateOptions, WrongOnesAreRefused) {
  const SmallNet net;
  const auto refused = [&](const Method& method) {
    return refusal([&] { minimize(Model(net.graph), net.feeds, method); });
  };
  EXPECT_THAT(refused(Sgd{.decoupled_decay = -1}), HasSubstr("decoupled_decay"));
  EXPECT_THAT(refused(Adam{.clip_norm = NAN}), HasSubstr("clip_norm"));
  EXPECT_THAT(refused(Adam{.groups = {{{net.w1}, 0.1}, {{net.b1, net.w1}, 0.2}}}), HasSubstr("two groups"));
  EXPECT_THAT(refused(Adam{.groups = {{{net.hidden}, 0.1}}}), HasSubstr("not a parameter"));
  FunctionObjective plain([](const Tensor&, const Tensor&) { return 1.0; }, Tensor({4}));
  EXPECT_THAT(refusal([&] { make_stepper(plain, Sgd{.groups = {{{net.w1}, 0.1}}}, 1); }), HasSubstr("groups"));
}

}  // namespace
}  // namespace plait
