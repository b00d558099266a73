#include "plait/optim/losses.h"

#include <algorithm>

#include "plait/graph/autodiff.h"
#include "plait/graph/builtins/builtins.h"

namespace plait::optim {

Value loss_of(const Model& model, const Value& wanted) {
  Value loss = wanted ? wanted : model.graph().loss();
  if (!loss) fail("the graph has no loss: mark one with Graph::loss, or give one in the options");
  return loss;
}

std::vector<Value> parameters_of(const Value& loss) {
  std::vector<Value> values = ancestors({loss});
  std::erase_if(values, [](const Value& value) { return !value.is(parameter_op()); });
  return values;
}

Value in_own_graph(const Value& value) { return value.graph().clone().at(value.id()); }

std::vector<Value> with_gradients(const Value& loss, const std::vector<Value>& parameters) {
  if (loss.type() != Type{}) fail(message_prefix(loss.node().site), "a loss must be a real scalar, not ", loss);
  const Value own = in_own_graph(loss);
  std::vector<Value> targets;
  targets.reserve(parameters.size());
  for (const Value& parameter : parameters) targets.push_back(own.graph()[parameter.name()]);
  std::vector<Value> values = grad(Arg(own, loss.node().site), targets);
  values.insert(values.begin(), own);
  return values;
}

Program gradient_program(const Model& model, const Value& loss, const std::vector<Value>& parameters) {
  return {model, with_gradients(loss, parameters), {.training = true, .streamed = parameters.size()}};
}

int64_t count_rows(const Value& loss, const Feeds& feeds) {
  const Feed* first = nullptr;
  int64_t rows = 0;
  for (const Value& value : ancestors({loss})) {
    if (!value.is(input_op()) || !value.shape().has_rows()) continue;
    const auto feed = std::ranges::find(feeds, value.name(), &Feed::name);
    if (feed == feeds.end()) fail("the input ", value, " is not fed");
    const int64_t fed = feed->tensor.size() / std::max<int64_t>(value.shape().count(), 1);
    if (fed * value.shape().count() != feed->tensor.size()) {
      fail("the input ", value, " cannot be fed sizes ", to_string(feed->tensor.dims()));
    }
    if (first != nullptr && fed != rows) fail(first->name, " is fed ", rows, " rows but ", feed->name, " ", fed);
    first = &*feed;
    rows = fed;
  }
  return rows;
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
