// Prints the median milliseconds that an ONNX model takes to predict a batch, for check.py.

#include <algorithm>
#include <chrono>
#include <iostream>

#include "plait/plait.h"

int main(int argc, char** argv) try {
  if (argc != 5) plait::fail("usage: plait-onnx-bench MODEL ROWS THREADS REPEATS");
  const plait::Model model = plait::import_onnx(argv[1], {.execution = {.threads = std::stoi(argv[3])}});
  const plait::Value input = model.graph().inputs().at(0);
  const plait::Value output = model.graph().outputs().at(0).second;
  const plait::Tensor rows(input.shape().at(std::stoi(argv[2])));
  plait::init::uniform(0, 1)(rows, plait::Random(1));

  model.eval(output, {{input, rows}});
  std::vector<double> times(std::stoi(argv[4]));
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    model.eval(output, {{input, rows}});
    time = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  std::cout << times.at(times.size() / 2) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
