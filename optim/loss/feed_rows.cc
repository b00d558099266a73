#include "plait/optim/loss/feed_rows.h"

#include <algorithm>

#include "plait/optim/loss/loss_graph.h"

namespace plait::optim {

int64_t count_rows(const Model& model, const Value& loss, const Feeds& feeds) {
  std::vector<Value> inputs = inputs_of(loss);
  std::erase_if(inputs, [](const Value& input) { return !input.shape().has_rows(); });
  if (inputs.empty()) return 0;
  // This program is never compiled or run. Binding it checks the feeds by the same rules as everywhere else.
  Program reader(model, inputs);
  reader.bind(feeds);
  return reader.rows();
}

Feeds spread_feeds(const Graph& graph, Feeds feeds, int64_t rows, const Execution& execution) {
  if (std::ranges::any_of(feeds, &Tensor::is_spread, &Feed::tensor)) return feeds;
  for (auto& [name, tensor] : feeds) {
    const Value input = graph.find(name);
    if (input && input.shape().has_rows() && tensor.rank() > 0 && tensor.rows() == rows)
      tensor = spread(tensor, execution);
  }
  return feeds;
}

Feeds take_rows(const Graph& graph, const Feeds& feeds, int64_t all_rows, std::span<const int64_t> rows) {
  Feeds taken = feeds;
  for (auto& [name, tensor] : taken) {
    const Value input = graph.find(name);
    if (!input || !input.shape().has_rows() || tensor.size() != input.shape().count(all_rows)) continue;
    Dims dims = tensor.rank() > 0 && tensor.rows() == all_rows ? tensor.dims() : input.shape().at(all_rows);
    dims[0] = -1;
    tensor = tensor.reshaped({all_rows, -1}).take(rows).reshaped(dims);
  }
  return taken;
}

}  // namespace plait::optim
