// A recurrent net reads a Fashion-MNIST picture row by row. It is an ordinary loop that uses the same weights for each
// of the 28 rows, and their gradients add up by themselves.

#include <plait/plait.h>

#include <iostream>

using namespace plait;

int main() {
  constexpr int64_t kSide = 28;
  constexpr int64_t kUnits = 64;
  const Dataset data = read_dataset("/usr/share/datasets/fashion-mnist");

  Graph g;
  const Value images = g.input("images", {batch, kSide, kSide});
  const Value labels = g.labels("labels");
  const Value from_row = g.parameter("from_row", {kSide, kUnits}, init::glorot);
  const Value from_state = g.parameter("from_state", {kUnits, kUnits}, init::glorot);
  const Value bias = g.parameter("bias", {kUnits}, init::zeros);

  const auto read_row = [&](int64_t row) { return matmul(flatten(slice(images, 1, row, row + 1)), from_row) + bias; };
  Value state = tanh(read_row(0));
  for (int64_t row = 1; row < kSide; ++row) state = tanh(read_row(row) + matmul(state, from_state));
  const Value logits = dense(state, "classes", 10);
  g.loss(softmax_cross_entropy(logits, labels));
  const Value accuracy = mean(equal(to_real(argmax(logits)), to_real(labels)));

  const Model model(g);
  double score = 0;
  const auto report = [&](const Progress& progress) {
    score = model.eval(accuracy, {{images, data.test.x}, {labels, data.test.y}}).item();
    std::cout << "epoch " << progress.summary().epochs << ": loss " << progress.summary().loss << ", test accuracy "
              << score << '\n';
  };
  minimize(model, {{images, data.train.x}, {labels, data.train.y}}, Adam{.epochs = 2, .rate = "0.004,cosine"},
           {.on_epoch = report});
  return score > 0.75 ? 0 : 1;
}
