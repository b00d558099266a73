#pragma once

#include "plait/graph/io/model_file.h"
#include "plait/ops/ops.h"
#include "tests/frontends/cli/program.h"

namespace plait::cli_test {

/// Leaves a classifier of flowers.csv in flowers/.
inline void train_on_flowers() {
  plait_output("train --model 'F:5,tanh F' --data flowers.csv --optimizer lbfgs --out flowers");
}

/// Leaves sum.plait, whose output is a + 2·b.
inline void save_weighted_sum() {
  Graph g;
  const Value a = g.input("a", {batch, 2});
  g.output("sum", a + g.name("twice", 2 * g.input("b", {batch, 2})));
  save(Model(g), "sum.plait");
}

/// Leaves brightest.onnx, which records nothing about its data. It takes 2x2 grey images, and gives their pixels.
inline void export_brightest_pixel() {
  Graph g;
  g.output("scores", flatten(g.input("x", {batch, 1, 2, 2})));
  save(Model(g), "brightest.plait");
  plait_output("convert brightest.plait brightest.onnx");
}

}  // namespace plait::cli_test
