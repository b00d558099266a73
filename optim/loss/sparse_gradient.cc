#include "plait/optim/loss/sparse_gradient.h"

#include <algorithm>
#include <tuple>

#include "plait/graph/builtins/builtins.h"
#include "plait/ops/layout/gather.h"
#include "plait/optim/loss/loss_graph.h"

namespace plait::optim {
namespace {

int64_t row_count(const Value& table) { return table.shape().fixed(0); }

std::vector<LookupTable> find_tables(const Value& loss, const std::vector<Value>& trained) {
  std::map<std::string, LookupTable> candidates;
  for (size_t output = 0; output < trained.size(); ++output) {
    if (!trained[output].shape().batched()) candidates[trained[output].name()].output = output;
  }
  for (const Value& node : live_ancestors({loss}, true)) {
    for (size_t i = 0; i < node.input_count(); ++i) {
      const Value input = node.input(i);
      const auto candidate = input.is(parameter_op()) ? candidates.find(input.name()) : candidates.end();
      if (candidate == candidates.end()) continue;
      if (is_row_lookup(node)) {
        candidate->second.parameter = input;
        candidate->second.lookups.push_back(node);
      } else {
        candidates.erase(candidate);
      }
    }
  }
  std::vector<LookupTable> tables;
  for (const auto& [name, table] : candidates) {
    if (table.parameter && table.parameter.shape().count() > 0) tables.push_back(table);
  }
  std::ranges::sort(tables, {}, &LookupTable::output);
  return tables;
}

bool is_cheaper_by_rows(const LookupTable& table, int64_t batch_size) {
  // A lookup passes over its row about twice as often as a dense step does, and has to be sorted and handed over.
  constexpr int64_t kPasses = 2;
  constexpr int64_t kElementsPerLookup = 256;
  int64_t elements = 0;
  for (const Value& lookup : table.lookups) {
    elements +=
        kPasses * lookup.shape().count(batch_size) + kElementsPerLookup * lookup.input(1).shape().count(batch_size);
  }
  return elements <= table.parameter.shape().count();
}

std::vector<size_t> outputs_besides(const std::vector<LookupTable>& tables, size_t count) {
  std::vector<size_t> outputs;
  for (size_t output = 0; output < count; ++output) {
    if (std::ranges::count(tables, output, &LookupTable::output) == 0) outputs.push_back(output);
  }
  return outputs;
}

/// The outputs are the loss, the indices and the gradient of each lookup in turn, and then the streamed gradients.
Program lookup_program(const Model& model, const Value& loss, const std::vector<Value>& trained,
                       const std::vector<Value>& updates, const std::vector<LookupTable>& tables) {
  std::vector<Value> lookups;
  for (const LookupTable& table : tables) lookups.insert(lookups.end(), table.lookups.begin(), table.lookups.end());
  std::vector<Value> dense;
  for (const size_t output : outputs_besides(tables, trained.size())) dense.push_back(trained[output]);
  return gradient_program(model, loss, dense, updates, lookups);
}

}  // namespace

SparseGradient::SparseGradient(const Model& model, const Value& loss, const std::vector<Value>& trained,
                               const std::vector<Value>& updates, std::vector<LookupTable> tables)
    : tables_(std::move(tables)),
      dense_outputs_(outputs_besides(tables_, trained.size())),
      program_(lookup_program(model, loss, trained, updates, tables_)),
      precision_(model.precision()),
      gradients_(tables_.size()) {
  for (const LookupTable& table : tables_) {
    const int64_t rows = row_count(table.parameter);
    used_.push_back({.begin = model.offset(table.parameter) - model.offset(trained.front()),
                     .rows = rows,
                     .width = table.parameter.shape().count() / rows});
  }
}

void SparseGradient::add_up_rows(const std::vector<Tensor>& outputs) {
  size_t next = 1;
  for (size_t table = 0; table < tables_.size(); ++table) {
    const int64_t row_bytes = used_[table].width * size_of(precision_);
    visits_.clear();
    for (size_t lookup = 0; lookup < tables_[table].lookups.size(); ++lookup, next += 2) {
      const std::byte* gradient = outputs[next + 1].bytes();
      for (const int64_t index : outputs[next].span<int64_t>()) {
        visits_.push_back({checked_index(index, used_[table].rows), std::ssize(visits_), gradient});
        gradient += row_bytes;
      }
    }
    std::ranges::sort(
        visits_, [](const Visit& a, const Visit& b) { return std::tie(a.row, a.order) < std::tie(b.row, b.order); });
    add_up_visits(table);
  }
}

void SparseGradient::add_up_visits(size_t table) {
  std::vector<int64_t>& used_rows = used_[table].used_rows;
  const int64_t width = used_[table].width;
  // There is room for the most rows that so many visits could use, so that no later batch of this size allocates.
  used_rows.clear();
  used_rows.reserve(visits_.size());
  gradients_[table].resize(visits_.size() * width * size_of(precision_));
  row_sum_.resize(width);
  visit_real(precision_, [&]<class T>(T) {
    const auto elements_of = [](const Visit& visit) { return reinterpret_cast<const T*>(visit.gradient); };
    T* total = reinterpret_cast<T*>(gradients_[table].data());
    for (auto visit = visits_.begin(); visit != visits_.end(); total += width) {
      const int64_t row = visit->row;
      used_rows.push_back(row);
      std::copy_n(elements_of(*visit), width, row_sum_.begin());
      while (++visit != visits_.end() && visit->row == row) {
        std::transform(row_sum_.begin(), row_sum_.end(), elements_of(*visit), row_sum_.begin(), std::plus());
      }
      std::ranges::copy(row_sum_, total);
    }
  });
}

void SparseGradient::stream(FunctionRef<void(const Chunk&)> consume) {
  program_.stream([&](Chunk chunk) {
    chunk.output = dense_outputs_[chunk.output];
    consume(chunk);
  });
  for (size_t table = 0; table < tables_.size(); ++table) {
    const int64_t width = used_[table].width;
    const std::byte* gradient = gradients_[table].data();
    for (const int64_t row : used_[table].used_rows) {
      consume({.output = tables_[table].output, .begin = row * width, .count = width, .data = gradient, .part = 0});
      gradient += width * size_of(precision_);
    }
  }
}

SparseGradients::SparseGradients(Model model, Value loss, std::vector<Value> trained, std::vector<Value> updates)
    : model_(std::move(model)), loss_(std::move(loss)), trained_(std::move(trained)), updates_(std::move(updates)) {
  // Each rank looks up other rows, and only the sum of whole gradients brings them together.
  if (!model_.options().execution.workers) tables_ = find_tables(loss_, trained_);
  choice_.resize(tables_.size());
}

void SparseGradients::bind(const Feeds& feeds) {
  if (tables_.empty()) return;
  feeds_ = feeds;
  for (auto& [choice, gradient] : gradients_) gradient.program().bind(feeds);
}

SparseGradient* SparseGradients::choose(int64_t batch_size, bool decays) {
  bool any = false;
  for (size_t i = 0; i < tables_.size(); ++i) {
    choice_[i] = !(decays && is_decayed(tables_[i].parameter)) && is_cheaper_by_rows(tables_[i], batch_size);
    any = any || choice_[i];
  }
  if (!any) return nullptr;
  if (const auto found = gradients_.find(choice_); found != gradients_.end()) return &found->second;

  std::vector<LookupTable> chosen;
  for (size_t i = 0; i < tables_.size(); ++i) {
    if (choice_[i]) chosen.push_back(tables_[i]);
  }
  SparseGradient gradient(model_, loss_, trained_, updates_, std::move(chosen));
  gradient.program().bind(feeds_);
  return &gradients_.emplace(choice_, std::move(gradient)).first->second;
}

}  // namespace plait::optim
