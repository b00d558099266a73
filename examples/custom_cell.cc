// A recurrent net with a cell of its own reads a Fashion-MNIST picture row by row. The cell is the minimal gated unit
// of Zhou et al., whose one gate decides both what to read of the state and how much of it to replace.

#include <plait/plait.h>

#include <iostream>

using namespace plait;

int main() {
  constexpr int64_t kSide = 28;
  constexpr int64_t kUnits = 48;
  const Dataset data = read_dataset("/usr/share/datasets/fashion-mnist");

  Graph g;
  const Value images = g.input("images", {batch, kSide, kSide});
  const Value labels = g.labels("labels");

  // The cell is called once, and sees no time axis: a row is [batch, 28]. All positions use the weights that it makes.
  const Cell cell = [](const std::vector<Value>& states, const std::vector<Value>& rows) -> CellResult {
    const Value gate = sigmoid(linear(concat({rows[0], states[0]}, 1), "gate", kUnits));
    const Value candidate = tanh(linear(concat({rows[0], gate * states[0]}, 1), "candidate", kUnits));
    return {.states = {states[0] + gate * (candidate - states[0])}, .outputs = {}};
  };
  const Value zeros = broadcast_to(g.constant(0), {batch, kUnits});
  const Value logits = linear(scan(cell, {zeros}, {images}).states[0], "classes", 10);
  g.loss(softmax_cross_entropy(logits, labels));
  const Value accuracy = mean(equal(to_real(argmax(logits)), to_real(labels)));

  const Model model(g);
  minimize(model, {{images, data.train.x}, {labels, data.train.y}}, Adam{.epochs = 1, .rate = "0.01,cosine"});
  const double score = model.eval(accuracy, {{images, data.test.x}, {labels, data.test.y}}).item();
  std::cout << "test accuracy " << score << '\n';
  return score > 0.75 ? 0 : 1;
}
