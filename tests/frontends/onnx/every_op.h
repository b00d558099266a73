#pragma once

#include "plait/ops/elementwise/fmod.h"
#include "plait/ops/elementwise/integer.h"
#include "plait/plait.h"

namespace plait {

/// A network of the input "x" [batch, 8, 8, 2] with every op that inference can need. All of them affect its outputs.
inline Graph network_of_every_op() {
  Graph g;
  const Value x = g.input("x", {batch, 8, 8, 2});
  const Value filters = g.parameter("filters", {3, 2, 1, 4}, init::normal(0.5));
  const ConvOptions options{.stride = {2, 1}, .padding = 1, .dilation = {1, 2}, .groups = 2};
  const Value maps = relu(conv2d(random_shift(x, 1), filters, options) + g.parameter("bias", {4}, init::normal(0.1)));
  g.output("images", conv2d_transpose(maps, filters, 8, options) * x);
  const Value pooled = concat({max_pool(maps, 2), slice(mean_pool(maps, {3, 2}, {1, 2}), 3, 1, 3)}, 3);

  const Value rows = dropout(flatten(transpose(pooled, {0, 2, 1, 3})), 0.5);
  const Value weights = g.parameter("weights", {48, 5}, init::glorot);
  const Value z = g.name("z", matmul(rows, weights));
  g.output("decoded", matmul(tanh(z), weights, {.transpose_b = true}));
  g.output("smooth", sqrt(square(z) + 1) / exp(-abs(z)) - log(softplus(z)) + pow(sigmoid(z), erf(z)));
  g.output("sharp",
           where(z < 0, minimum(z, -0.1), maximum(z, 0.1)) + sign(z) * (z <= 0.2) + equal(z, max(z, {1}, true)));

  const Value best = argmax(z);
  g.output("best", best);
  g.output("squared", checked_integer(integer_binary(IntegerFunction::multiply, best, best), 0, 16));
  g.output("remainder", fmod(z, g.constant(100)));
  g.output("classes", softmax(z) + log_softmax(z) * one_hot(best, 5));
  g.output("surprise", label_surprise(z, best) + to_real(to_integer(4 * sum(z, {1}))));
  g.output("picked", gather(cyclic_sum(stop_gradient(z), 1, -1, 3), g.constant(Tensor::of<int64_t>({2}, {-1, 0})), 1));
  g.output("centred", pad(z - broadcast_to(mean(z, {0}), {batch, 5}), {0, 1}, {0, 2}, 0.5));
  g.output("normalized", batch_norm(group_norm(maps, "group", 2), "batch"));
  g.output("slope", grad(sum(sigmoid(tanh(relu(z)))), z));
  g.output("bend", gelu(z) + grad(sum(gelu(z)), z) + grad(sum(grad(sum(tanh(z)), z)), z));
  g.output("waves", cumsum(sin(z), 1, true) + cos(z) * log1p(square(z)));
  const Value tokens = reshape(z, {batch, 1, -1}) * g.constant(Tensor::of<float>({3, 1}, {1, -0.5, 2}));
  const Value normed = rms_norm(layer_norm(tokens, "layer") + tokens, "rms");
  const Value attended =
      attention(tokens, normed, normed, {.causal = true}) +
      attention(normed, tokens, tokens, {.mask = reshape(slice(z, 1, 0, 3), {batch, 1, 1, 3}) > 0, .dropout = 0.5});
  g.output("attended", attended);
  g.output("attended_slope", grad(sum(log_softmax(softmax(attended)) * tokens) + sum(label_surprise(z, best)), z));
  // Another program draws other samples, so this output needs them without depending on their values.
  g.output("sampled", (random_uniform_like(z) < 1) + (abs(random_normal_like(z)) < 100));
  const Value lines = reshape(rows, {batch, 6, 8});
  g.output("products", matmul(lines, tanh(lines), {.transpose_a = true}));
  const Value recurrence = g.parameter("recurrence", {8, 8}, init::glorot);
  const Cell cell = [&](const std::vector<Value>& states, const std::vector<Value>& inputs) -> CellResult {
    const Value next = tanh(matmul(states[0], recurrence) + inputs[0]);
    return {{next}, {next}};
  };
  g.output("remembered", scan(cell, {mean(lines, {1})}, {lines}).outputs[0]);
  g.loss(softmax_cross_entropy(z, g.labels("labels")));
  return g;
}

}  // namespace plait
