#pragma once

#include "plait/graph/program.h"
#include "plait/optim/checkpoint/serializer.h"
#include "plait/optim/minimize.h"

namespace plait::optim {

/// Carries out `EarlyStopping`: measures the validation loss, and keeps the weights and states at which it was lowest.
class BestWeights {
 public:
  enum class Interval { step, epoch };

  /// Returns nothing if the options ask for no early stopping.
  static std::optional<BestWeights> of(const Model& model, const TrainOptions& options, Interval interval);

  /// Measures the loss if that is due after this step, and notes it in `summary`.
  void after_step(Summary& summary, bool ends_epoch);
  bool is_out_of_patience() const { return patience_ > 0 && checks_since_best_ >= patience_; }
  /// Gives the model the best weights. Those of the last step compete too, even in the middle of an epoch.
  void restore(Summary& summary);

  void serialize(Serializer& serializer, Summary& summary);

 private:
  BestWeights(const Model& model, const Value& loss, const EarlyStopping& stopping, Interval interval);

  void check(Summary& summary);

  Model model_;
  Program program_;
  Interval interval_;
  int64_t patience_;
  Tensor weights_;
  double lowest_loss_;
  int64_t checked_step_ = 0;
  int64_t checks_since_best_ = 0;
};

}  // namespace plait::optim
