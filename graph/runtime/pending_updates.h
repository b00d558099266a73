#pragma once

#include <vector>

#include "plait/graph/model.h"

namespace plait {

/// The new values that a program's last run has computed for the model's states. They are extra outputs of the plans,
/// which the program's caller does not see.
class PendingUpdates {
 public:
  PendingUpdates(const Model& model, const std::vector<Value>& updates);

  /// After a run, takes the new values off the end of its results.
  void take_from(std::vector<Tensor>& results);
  /// Before a run, puts them back, so that the run reuses their memory.
  void give_back(std::vector<Tensor>& results);

  /// The first update whose new value holds an infinity or a NaN, or an empty Value.
  Value first_non_finite() const;
  /// Writes the new values into the model, unless that has been done.
  void commit();

 private:
  struct Entry {
    Value update;
    double rate;
    Tensor stored;
    Tensor computed;
  };

  std::vector<Entry> entries_;
  bool is_pending_ = false;
};

}  // namespace plait
