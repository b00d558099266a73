#pragma once

#include "plait/graph/model.h"

namespace plait {

/// A small float64 model with a loss, and data for it: what a gradient check needs.
struct Problem {
  Model model;
  Feeds feeds;
};

inline constexpr int64_t kCheckedRows = 6;
inline constexpr int64_t kCheckedClasses = 3;

/// Makes a problem of a graph's loss at its initial weights, on a few random rows.
Problem random_problem(const Graph& graph, uint64_t seed);

/// Makes a problem of a model's loss, or of the one that `with_loss` gives it, on a few random rows.
Problem model_problem(const Model& model, uint64_t seed);

}  // namespace plait
