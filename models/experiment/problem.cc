#include "plait/models/experiment/problem.h"

#include "plait/models/roles.h"

namespace plait {
namespace {

/// Feeds every input at random. Reals lie in [0, 1). Integers are 0 or 1, which are classes of every classifier.
Problem with_random_feeds(const Model& model, uint64_t seed) {
  const int64_t rows = model.options().rows > 0 ? model.options().rows : kCheckedRows;
  Feeds feeds;
  for (const Value& input : model.graph().inputs()) {
    const Random random = Random(seed).fork(input.name());
    const Tensor data(input.shape().at(rows), input.type().dtype(DType::float64));
    for (int64_t i = 0; i < data.size(); ++i) {
      data.set(i, is_real(data.dtype()) ? random.uniform(i) : static_cast<double>(random.below(2, i)));
    }
    feeds.emplace_back(input, data);
  }
  return {model, feeds};
}

}  // namespace

Problem random_problem(const Graph& graph, uint64_t seed) {
  return with_random_feeds(Model(graph, {.seed = seed, .precision = DType::float64, .rows = kCheckedRows}), seed);
}

Problem model_problem(const Model& model, uint64_t seed) {
  const Graph graph = model.graph();
  const bool regression = !graph.loss() && needs_labels(graph) && !classifies(model);
  ModelOptions options = model.options();
  options.precision = DType::float64;
  return with_random_feeds(
      with_loss(model, regression ? prediction_of(graph.clone()).shape().count() : 0).clone(options), seed);
}

}  // namespace plait
