#include "plait/optim/loss/frozen_cache.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "plait/graph/base/tuning.h"
#include "plait/graph/builtins/builtins.h"
#include "plait/optim/loss/loss_graph.h"

namespace plait::optim {
namespace {

/// What a value is computed from.
struct Lineage {
  bool changes = false;      ///< Whether it depends on a trained parameter, a state or random numbers.
  bool reads_batch = false;  ///< Whether it depends on anything with rows.
  double flops = 0;          ///< The work of the costliest chain of ops that leads to it.
};

std::vector<Lineage> trace_lineages(const std::vector<Value>& values, const std::vector<Value>& trained) {
  std::set<std::string> trained_names;
  for (const Value& parameter : trained) trained_names.insert(parameter.name());
  std::vector<Lineage> lineages(values.back().graph().size());
  for (const Value& value : values) {
    Lineage& lineage = lineages[value.node().id];
    lineage.changes =
        is_random(value) || is_state(value) || (value.is(parameter_op()) && trained_names.contains(value.name()));
    lineage.reads_batch = value.shape().batched() || value.is(batch_size_op());
    for (const int input : value.node().inputs) {
      lineage.changes |= lineages[input].changes;
      lineage.reads_batch |= lineages[input].reads_batch;
      lineage.flops = std::max(lineage.flops, lineages[input].flops);
    }
    if (!is_leaf(value) && !value.op().is_view()) lineage.flops += value.op().flops(value, tuning::kTypicalRows);
  }
  return lineages;
}

bool worth_keeping(const Value& value, const Lineage& lineage) {
  const Shape& shape = value.shape();
  // The rest of the loss learns the batch size from its inputs, so a kept value must have one row for each example.
  const bool can_be_fed = !lineage.reads_batch || (shape.has_rows() && shape[0] == batch);
  return can_be_fed && !lineage.changes && value.type().kind == Kind::real &&
         lineage.flops > tuning::kFlopsPerElementRead * static_cast<double>(shape.count(tuning::kTypicalRows));
}

std::string kept_name(const Value& value) { return text("frozen:", value.node().id); }

/// The gradient program of a copy of `loss` and its updates, in which the kept values are inputs.
Program program_cut_at(const Model& model, const Value& loss, const std::vector<Value>& trained,
                       std::vector<Value> updates, const std::vector<Value>& kept) {
  Graph graph;
  std::vector<std::pair<Value, Value>> replacements;
  replacements.reserve(kept.size());
  for (const Value& value : kept) replacements.emplace_back(value, graph.input(kept_name(value), value.shape()));
  updates.push_back(loss);
  const std::vector<Value> copies = copy_into(graph, updates, replacements);
  return gradient_program(model, copies.back(), trained, {copies.begin(), copies.end() - 1});
}

}  // namespace

std::unique_ptr<FrozenCache> FrozenCache::plan(const Model& model, const Value& loss, const std::vector<Value>& trained,
                                               const std::vector<Value>& updates) {
  std::vector<Value> results = {loss};
  for (const Value& update : updates) results.push_back(new_value_of(update));
  // The lineages of the branches for inference stay empty, and those values are never reached.
  const std::vector<Value> values = live_ancestors(results, true);
  const std::vector<Lineage> lineages = trace_lineages(values, trained);
  std::vector<bool> needed(lineages.size());
  for (const Value& result : results) needed[result.node().id] = true;
  std::vector<Value> kept;
  for (const Value& value : std::views::reverse(values)) {
    if (!needed[value.node().id]) continue;
    if (worth_keeping(value, lineages[value.node().id])) {
      kept.push_back(value);
    } else {
      for (const int input : value.node().inputs) needed[input] = true;
    }
  }
  return kept.empty() ? nullptr : std::make_unique<FrozenCache>(model, loss, trained, updates, std::move(kept));
}

FrozenCache::FrozenCache(const Model& model, const Value& loss, const std::vector<Value>& trained,
                         const std::vector<Value>& updates, std::vector<Value> kept)
    : kept_(std::move(kept)),
      max_elements_(model.options().execution.memory_budget / size_of(model.precision())),
      frozen_(model, kept_, {.training = true}),
      rest_(program_cut_at(model, loss, trained, updates, kept_)) {}

bool FrozenCache::fits(int64_t rows) const {
  int64_t elements = 0;
  for (const Value& value : kept_) elements += value.shape().count(rows);
  return elements <= max_elements_;
}

void FrozenCache::fill(Feeds feeds) {
  const std::vector<Tensor>& tensors = frozen_(feeds);
  for (size_t i = 0; i < kept_.size(); ++i) feeds.emplace_back(kept_name(kept_[i]), tensors[i]);
  rest_.bind(feeds);
}

}  // namespace plait::optim
