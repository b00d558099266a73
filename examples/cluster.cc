// One line makes a program train on all the ranks of `mpirun -n 4 cluster`. It also runs without a launcher.

#include <plait/plait.h>

#include <iostream>

using namespace plait;

int main() {
  const Execution execution = on_cluster();

  // Each rank keeps only its shard of the pictures. The labels are small, and stay whole.
  Dataset data = read_dataset("/usr/share/datasets/fashion-mnist", {.parts = Parts::scored});
  Examples& rows = data.test;
  rows.x = spread(rows.x, execution);

  Graph g;
  Value x = g.input("x", {batch, 784});
  Value labels = g.labels("labels");
  Value w = g.parameter("w", {784, 10}, init::zeros), b = g.parameter("b", {10}, init::zeros);
  Value logits = matmul(x, w) + b;
  g.loss(softmax_cross_entropy(logits, labels) + 1e-4 * l2(w));

  Model model(g, {.execution = execution});
  Summary summary = minimize(model, {{x, rows.x}, {labels, rows.y}}, Lbfgs{.iterations = 30});

  // Every rank has the same weights and the same summary.
  if (cluster_rank() == 0) std::cout << summary << '\n';
  return summary.loss < 0.7 ? 0 : 1;
}
