#pragma once

#include <vector>

#include "plait/models/experiment/picture.h"
#include "plait/optim/summary.h"

namespace plait {

/// The training loss of a method with epochs, step by step. Whenever it has too many points, each two become one.
class LossCurve {
 public:
  LossCurve() = default;
  /// Takes up what `saved` gave.
  explicit LossCurve(const Tensor& saved);
  Tensor saved() const;

  /// Call this after every step. A curve that has missed one, as in a checkpoint that holds none, stays empty.
  void add(const Summary& summary);

  bool empty() const { return points_.empty(); }
  /// The curve over the steps, with these mean losses of the epochs.
  Plot plot(const std::vector<double>& epoch_losses) const;

 private:
  std::vector<double> points_;  ///< Each is the mean loss of `stride_` steps.
  int64_t stride_ = 1;
  int64_t steps_ = 0;
  int64_t steps_per_epoch_ = 0;  ///< It is 0 until an epoch has ended.
  double open_sum_ = 0;          ///< The sum of the losses since the last point.
  double epoch_sum_ = 0;         ///< The sum of the losses in this epoch.
};

}  // namespace plait
