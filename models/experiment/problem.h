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

/// A graph's loss at its first weights, on a few random rows.
Problem random_problem(const Graph& graph, uint64_t seed);

/// A model's loss, or else cross-entropy, at its weights, on a few random rows.
Problem model_problem(const Model& model, uint64_t seed);

}  // namespace plait
