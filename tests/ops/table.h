#pragma once

#include <functional>
#include <string>
#include <vector>

#include "plait/graph/autodiff.h"
#include "plait/ops/ops.h"
#include "tests/ops/array.h"

namespace plait {

/// Random numbers for one operand. Reals without a batch axis become a parameter, and the others an input.
struct Sample {
  Shape shape;
  double low = -2;
  double high = 2;
  Kind kind = Kind::real;
  double zeros = 0;  ///< The share of elements that are exactly zero.
};

inline Sample reals(Shape shape, double low = -2, double high = 2) { return {std::move(shape), low, high}; }
inline Sample integers(Shape shape, double low, double high) { return {std::move(shape), low, high, Kind::integer}; }

using Values = std::vector<Value>;

/// One use of an op, and what it must give. table_test.cc puts each row through all its checks.
struct Row {
  std::string op;  ///< The name of a registered op, or of a function that is composed of several.
  std::string variant;
  std::vector<Sample> operands;
  std::function<Value(const Values&)> build;
  std::function<Array(const Arrays&)> expect;  ///< In a program for inference.
  int64_t rows = 7;
  bool tiles = true;   ///< Whether the value and its gradients never need the whole batch at once.
  bool smooth = true;  ///< False where the gradient is by definition not the slope.
};

using Table = std::vector<Row>;

void add_elementwise_rows(Table& table);
void add_integer_rows(Table& table);
void add_layout_rows(Table& table);
void add_reduction_rows(Table& table);
void add_loss_rows(Table& table);
void add_matmul_rows(Table& table);
void add_attention_rows(Table& table);
void add_conv_rows(Table& table);
void add_pool_rows(Table& table);
void add_norm_rows(Table& table);
void add_batch_norm_rows(Table& table);
void add_sampling_rows(Table& table);
void add_scan_rows(Table& table);

/// The gradient for `operand` when `upstream` arrives at `result`: how a row reaches an op that only gradients use.
inline Value pull_back(const Value& result, const Value& upstream, const Value& operand) {
  return grad(sum(result * upstream), operand);
}

}  // namespace plait
