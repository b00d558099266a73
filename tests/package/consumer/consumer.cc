#include <plait/plait.h>

#include <cmath>
#include <iostream>

int main() {
  using namespace plait;
  Graph g;
  const Value x = g.input("x", {batch, 1});
  const Value y = g.input("y", {batch, 1});
  const Value slope = g.parameter("slope", {1, 1}, init::zeros);
  g.loss(squared_error(matmul(x, slope), y));

  Model model(g);
  const Feeds line = {{x, Tensor::of<float>({3, 1}, {1, 2, 3})}, {y, Tensor::of<float>({3, 1}, {2, 4, 6})}};
  minimize(model, line, Lbfgs{});
  std::cout << "slope " << model[slope].item() << '\n';
  return std::abs(model[slope].item() - 2) < 1e-3 ? 0 : 1;
}
