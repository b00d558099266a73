#pragma once

#include <span>
#include <string>
#include <vector>

#include "plait/graph/base/random.h"

namespace plait {

enum class Sampling {
  shuffled,          ///< Each epoch takes every row once, in a new order.
  with_replacement,  ///< Each epoch draws as many rows as there are.
  in_order,
};

/// The enumerator's name.
std::string to_string(Sampling sampling);

/// Cuts epochs into batches; an epoch's last batch may be short. A batch follows from the seed and the step alone, so a
/// sampler has no state to save.
class Sampler {
 public:
  Sampler(int64_t rows, int64_t batch_size, uint64_t seed = 1, Sampling sampling = Sampling::shuffled);

  int64_t steps_per_epoch() const { return steps_per_epoch_; }

  /// The rows of a step's batch, where steps count from 0 across epochs. The rows are valid until the next call.
  std::span<const int64_t> rows_of(int64_t step);

 private:
  void draw(int64_t epoch);

  int64_t batch_size_;
  int64_t steps_per_epoch_ = 0;
  Random random_;
  Sampling sampling_;
  std::vector<int64_t> order_;
  int64_t drawn_epoch_ = -1;
};

}  // namespace plait
