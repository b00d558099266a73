#pragma once

#include "plait/graph/autodiff.h"
#include "plait/graph/program.h"
#include "plait/ops/ops.h"
#include "tests/checks.h"

namespace plait {

/// A small classifier that has a bit of everything: both kinds of product, noise, layouts and two stages.
struct Network {
  Network() {
    const Value filters = graph.parameter("filters", {3, 3, 1, 8}, init::glorot);
    const Value w1 = graph.parameter("w1", {128, 40}, init::glorot);
    const Value b1 = graph.parameter("b1", {40}, init::zeros);
    const Value w2 = graph.parameter("w2", {40, 5}, init::glorot);
    const Value maps = max_pool(relu(conv2d(random_shift(images, 1), filters, {.padding = 1})), 2);
    const Value hidden = sigmoid(matmul(flatten(maps), w1) + b1);
    logits = matmul(dropout(hidden, 0.2), w2);
    graph.loss(softmax_cross_entropy(logits, labels) + 0.1 * kl_sparsity(hidden, 0.2) + 0.01 * l2(w1));
    gradients = grad(graph.loss(), graph.parameters());
  }

  Feeds feeds(int64_t rows) const {
    return {{images, uniform_tensor({rows, 8, 8, 1}, Random(1)).to(DType::float32)},
            {labels, integer_tensor({rows}, Random(2), 0, 5)}};
  }

  /// The weights after a few steps of gradient descent.
  Tensor train(const ModelOptions& options) const {
    const Model model(graph, options);
    Program program(model, gradients, {.training = true, .streamed = gradients.size()});
    program.bind(feeds(200));
    for (int step = 0; step < 5; ++step) {
      program.set_step(step);
      program.run();
      program.stream([&](const Chunk& chunk) {
        float* weights = model[model.parameters()[chunk.output]].data<float>() + chunk.begin;
        for (int64_t i = 0; i < chunk.count; ++i) weights[i] -= 0.1F * static_cast<const float*>(chunk.data)[i];
      });
    }
    return model.weights();
  }

  Graph graph;
  Value images = graph.input("images", {batch, 8, 8, 1});
  Value labels = graph.labels("labels");
  Value logits;
  std::vector<Value> gradients;
};

}  // namespace plait
