#pragma once

#include <list>
#include <memory>
#include <vector>

#include "plait/graph/program.h"
#include "plait/graph/runtime/executor.h"

namespace plait {

/// The batch size of the plan that serves `rows` rows: the next power of two for a small batch, and little more than
/// `rows` for a large one. It depends on nothing else, so the bits of a result do not depend on earlier runs.
int64_t planned_rows(int64_t rows);

/// The plans of one program, and the arena that they all run in.
class PlanCache {
 public:
  PlanCache(Model model, const std::vector<Value>& outputs, const ProgramOptions& options);

  const Model& model() const { return model_; }
  const std::vector<Value>& outputs() const { return outputs_; }

  /// Makes a new plan. The sizes are those of `Target`.
  Plan make(int64_t batch_size, std::optional<int64_t> shard_rows = {}) const;

  /// Runs the plan for these sizes, after making it and enlarging the arena if need be.
  void run(int64_t batch_size, std::optional<int64_t> shard_rows, const Binding& binding, const Batch& batch,
           std::vector<Tensor>& results);
  Executor& last_used() { return executors_.front(); }

  int64_t arena_bytes() const { return arena_bytes_; }
  void free_arena();

 private:
  Model model_;
  std::vector<Value> outputs_;  // These are in a graph of their own, so that the user's can change meanwhile.
  ProgramOptions options_;
  std::list<Executor> executors_;  // The most recently used comes first.
  std::shared_ptr<std::byte> arena_;
  int64_t arena_bytes_ = 0;
};

}  // namespace plait
