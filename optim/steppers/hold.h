#pragma once

#include "plait/optim/objective.h"

namespace plait::optim {

/// Holds an objective still, since a line search needs one fixed function. While a Hold exists, the objective keeps its
/// dropout masks, and nobody looks for changes that the user might have made to the weights or the data.
class Hold {
 public:
  explicit Hold(Objective& objective) : objective_(objective), is_outermost_(objective.holds_++ == 0) {}
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;
  ~Hold() { --objective_.holds_; }

  /// Whether the objective was open to changes just before this Hold began.
  bool is_outermost() const { return is_outermost_; }

 private:
  Objective& objective_;
  bool is_outermost_;
};

}  // namespace plait::optim
