// A sparse autoencoder learns edge filters from patches of pictures, and is saved as edges.plait.

#include <plait/plait.h>

#include <iostream>

using namespace plait;

/// Cuts 8x8 patches, which lose their own means and are clipped and brought into a sigmoid's range.
Tensor training_patches() {
  const Dataset data = read_dataset("/usr/share/datasets/fashion-mnist", {.parts = Parts::scored});
  const Tensor raw = sample_patches(data.scored().x, 8, 10000, Random(1));
  Graph g;
  const Value x = g.input("x", {batch, 64});
  const Value scaled = 0.5 + 0.4 * patch_clipper(raw, 3)(x);
  return Model(g).eval(scaled, {{x, raw}});
}

int main() {
  const Tensor patches = training_patches();

  Graph g;
  Value x = g.input("x", {batch, 64});
  Value w1 = g.parameter("w1", {64, 25}, init::glorot), b1 = g.parameter("b1", {25}, init::zeros);
  Value w2 = g.parameter("w2", {25, 64}, init::glorot), b2 = g.parameter("b2", {64}, init::zeros);

  Value h = sigmoid(matmul(x, w1) + b1);
  Value y = sigmoid(matmul(h, w2) + b2);
  g.loss(squared_error(y, x) + 1e-4 * (l2(w1) + l2(w2)) + 3 * kl_sparsity(h, 0.01));
  g.output("codes", h);

  Model model(g, {.seed = 1});
  Summary summary = minimize(model, {{x, patches}}, Lbfgs{.iterations = 400});
  Tensor codes = model.eval(h, {{x, patches}});
  save(model, "edges.plait");

  // It has learned if its codes are sparse, and yet it explains most of what the mean patch does not.
  const double activity = model.eval(mean(h), {{x, patches}}).item();
  const double unexplained = model.eval(sum(square(y - x)) / sum(square(x - mean(x, {0}))), {{x, patches}}).item();
  std::cout << summary << "\ncodes " << to_string(codes.dims()) << " with mean " << activity << "\nshare unexplained "
            << unexplained << '\n';
  return activity < 0.02 && unexplained < 0.5 ? 0 : 1;
}
