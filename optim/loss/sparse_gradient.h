#pragma once

#include <algorithm>
#include <map>
#include <span>
#include <vector>

#include "plait/optim/objective.h"

namespace plait::optim {

/// A trained parameter that the loss reads only by looking up rows. Its gradient is zero in all other rows.
struct LookupTable {
  size_t output;  ///< Its position among the trained parameters.
  Value parameter;
  std::vector<Value> lookups;
};

/// Computes a loss and its gradient, and for some tables only the rows that were looked up. It asks the program for the
/// gradient of each lookup, so that nothing of a table's size is ever made.
class SparseGradient {
 public:
  SparseGradient(const Model& model, const Value& loss, const std::vector<Value>& trained,
                 const std::vector<Value>& updates, std::vector<LookupTable> tables);

  /// Its first output is the loss.
  Program& program() { return program_; }
  /// Takes the outputs of the program's last run, and adds up the gradients of the lookups of each row.
  void add_up_rows(const std::vector<Tensor>& outputs);

  std::span<const SparseTable> tables() const { return used_; }
  bool is_table(size_t output) const { return !std::ranges::binary_search(dense_outputs_, output); }
  /// Like `Program::stream`, with a chunk for each used row of a table. `Chunk::output` counts the trained parameters.
  void stream(FunctionRef<void(const Chunk&)> consume);

 private:
  /// One index of one lookup.
  struct Visit {
    int64_t row;
    int64_t order;  ///< It settles the order of the additions.
    const std::byte* gradient;
  };

  void add_up_visits(size_t table);

  std::vector<LookupTable> tables_;
  std::vector<size_t> dense_outputs_;  ///< The positions of the other trained parameters.
  Program program_;
  DType precision_;
  std::vector<SparseTable> used_;
  std::vector<std::vector<std::byte>> gradients_;  ///< For each table, those of its used rows.
  std::vector<Visit> visits_;
  std::vector<double> row_sum_;
};

/// Chooses the tables whose gradients are cheaper by rows, and keeps a SparseGradient for each choice. The choice
/// follows from the batch size alone, so a resumed run makes the same one.
class SparseGradients {
 public:
  SparseGradients(Model model, Value loss, std::vector<Value> trained, std::vector<Value> updates);

  void bind(const Feeds& feeds);
  /// Returns null if no table qualifies. With `decays`, a table that `is_decayed` does not.
  SparseGradient* choose(int64_t batch_size, bool decays);

 private:
  Model model_;
  Value loss_;
  std::vector<Value> trained_;
  std::vector<Value> updates_;
  std::vector<LookupTable> tables_;
  Feeds feeds_;
  std::vector<bool> choice_;
  std::map<std::vector<bool>, SparseGradient> gradients_;
};

}  // namespace plait::optim
