#pragma once

#include <memory>

#include "plait/graph/program.h"

namespace plait::optim {

/// A loss cut in two: the costly values that no trained parameter affects, and the rest, which takes them as inputs.
class FrozenCache {
 public:
  /// Returns null if no value is worth keeping.
  static std::unique_ptr<FrozenCache> plan(const Model& model, const Value& loss, const std::vector<Value>& trained,
                                           const std::vector<Value>& updates);

  FrozenCache(const Model& model, const Value& loss, const std::vector<Value>& trained,
              const std::vector<Value>& updates, std::vector<Value> kept);

  /// Whether the kept values of this many rows are within the model's memory budget.
  bool fits(int64_t rows) const;
  /// Computes the kept values for these feeds, and binds the rest to both.
  void fill(Feeds feeds);
  /// The program that returns the loss and streams the gradients.
  Program& rest() { return rest_; }

 private:
  std::vector<Value> kept_;
  int64_t max_elements_;
  Program frozen_;
  Program rest_;
};

}  // namespace plait::optim
