#include "plait/models/supervised.h"

#include "plait/ops/ops.h"

namespace plait {

Classifier softmax_regression(const Arg& x, const Value& labels, int64_t classes, double decay) {
  const Composite scope("softmax_regression", x);
  const Value logits = dense(x, "softmax", classes, {.bias = false, .weights = init::normal(0.005)});
  return {logits, softmax_cross_entropy(logits, labels) + decay * l2(x.graph()["softmax.weights"])};
}

Value perceptron(const Arg& x, const Dims& hidden, int64_t outputs) {
  const Composite scope("perceptron", x);
  Value h = x;
  for (size_t layer = 0; layer < hidden.size(); ++layer)
    h = sigmoid(dense(h, text("hidden", layer + 1), hidden[layer]));
  return dense(h, "output", outputs);
}

Value class_probabilities(const Arg& logits) {
  const Composite scope("class_probabilities", logits);
  return logits.shape().fixed(-1) == 1 ? concat({sigmoid(-logits), sigmoid(logits)}, -1) : softmax(logits);
}

}  // namespace plait
