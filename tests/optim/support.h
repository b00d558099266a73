#pragma once

#include <gmock/gmock.h>

#include <cmath>

#include "plait/graph/autodiff.h"
#include "plait/ops/ops.h"
#include "plait/optim/optim.h"

namespace plait {

inline Tensor normal_tensor(Dims dims, uint64_t seed, DType dtype = DType::float32) {
  Tensor tensor(std::move(dims), dtype);
  init::normal(1)(tensor, Random(seed));
  return tensor;
}

inline double largest_difference(const Tensor& a, const Tensor& b) {
  double largest = 0;
  for (int64_t i = 0; i < a.size(); ++i) {
    const double difference = std::abs(a.at(i) - b.at(i));
    if (!(difference <= largest)) largest = std::isnan(difference) ? INFINITY : difference;
  }
  return largest;
}

/// The message of the Error that `action` throws.
inline std::string refusal(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "nothing was thrown";
}

/// A net with one hidden layer, and data that it can learn: the label says which of the first three features is
/// largest.
struct SmallNet {
  explicit SmallNet(int64_t rows = 53, double dropped = 0, int64_t features = 6, int64_t units = 7)
      : x(graph.input("x", {batch, features})),
        y(graph.labels("y")),
        w1(graph.parameter("w1", {features, units}, init::glorot)),
        b1(graph.parameter("b1", {units}, init::normal(0.1))),
        w2(graph.parameter("w2", {units, 3}, init::glorot)),
        b2(graph.parameter("b2", {3}, init::normal(0.1))),
        hidden(tanh(matmul(x, w1) + b1)),
        logits(matmul(dropped > 0 ? dropout(hidden, dropped) : hidden, w2) + b2),
        examples(normal_tensor({rows, features}, 1)),
        labels({rows}, DType::int64),
        feeds{{x, examples}, {y, labels}} {
    graph.loss(softmax_cross_entropy(logits, y) + 1e-3 * l2(w2));
    for (int64_t row = 0; row < rows; ++row) {
      const float* first = examples.data<float>() + row * features;
      labels.data<int64_t>()[row] = std::max_element(first, first + 3) - first;
    }
  }

  double loss(const Model& model) const { return model.eval(graph.loss(), feeds).item(); }

  Graph graph;
  Value x, y, w1, b1, w2, b2, hidden, logits;
  Tensor examples, labels;
  Feeds feeds;
};

/// The summary in the Diverged that `action` throws.
inline Summary divergence_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Diverged& diverged) {
    return diverged.summary();
  }
  ADD_FAILURE() << "training did not diverge";
  return {};
}

/// Runs to the end, and returns the checkpoint after `step`.
inline Archive checkpoint_at(int64_t step, const Model& model, const Feeds& feeds, const Method& method,
                             TrainOptions options = {}) {
  Archive saved;
  options.on_step = [&](Progress& progress) {
    if (progress.summary().steps == step) saved = progress.checkpoint();
  };
  minimize(model, feeds, method, options);
  return saved;
}

/// One call of `minimize`, for the tests that every method must pass.
struct MethodCase {
  std::string name;
  std::function<Summary(const Model&, const SmallNet&, const TrainOptions&)> run;

  friend void PrintTo(const MethodCase& method, std::ostream* out) { *out << method.name; }
};

inline MethodCase method_case(std::string name, const Method& method) {
  return {std::move(name), [method](const Model& model, const SmallNet& net, const TrainOptions& options) {
            return minimize(model, net.feeds, method, options);
          }};
}

inline std::vector<MethodCase> all_methods() {
  const auto clamp = [](const Tensor& point) {
    for (int64_t i = 0; i < point.size(); ++i) point.set(i, std::clamp(point.at(i), -2.0, 2.0));
  };
  const auto alternate = [](const Model& model, const SmallNet& net, const TrainOptions& options) {
    const Alternating::Descend first{{net.w1, net.b1}, Cg{.iterations = 2}};
    const Alternating::Descend second{{net.w2, net.b2}, Lbfgs{.iterations = 2}};
    return minimize(model, net.feeds, Alternating{.rounds = 12, .batch = 40, .phases = {first, second}}, options);
  };
  const auto adamw = [](const Model& model, const SmallNet& net, const TrainOptions& options) {
    const Adam method{.epochs = 6,
                      .batch = 10,
                      .rate = "0.1,warmup:4,cosine",
                      .decoupled_decay = 0.05,
                      .clip_norm = 0.5,
                      .groups = {{{net.w1, net.b2}, "0.05,warmup:20%"}}};
    return minimize(model, net.feeds, method, options);
  };
  return {method_case("Lbfgs", Lbfgs{.iterations = 20, .history = 5}),
          method_case("Cg", Cg{.iterations = 20}),
          method_case("Projected", ProjectedGradient{.iterations = 20, .project = clamp}),
          method_case("Sgd", Sgd{.epochs = 6, .batch = 10, .rate = "0.2,0.5@2", .momentum = "0.5,0.8@9"}),
          method_case("Online", Sgd{.epochs = 4, .batch = 1, .momentum = 0, .sampling = Sampling::with_replacement}),
          method_case("Adam", Adam{.epochs = 6, .batch = 10, .rate = "0.1,cosine", .weight_decay = 1e-3}),
          {"ClippedAdamW", adamw},
          method_case("MinibatchCg", MinibatchCg{.epochs = 5, .batch = 30, .line_searches = 2}),
          {"Alternating", alternate}};
}

}  // namespace plait
