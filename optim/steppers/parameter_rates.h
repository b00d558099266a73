#pragma once

#include <string>
#include <vector>

#include "plait/optim/methods.h"
#include "plait/optim/objective.h"

namespace plait::optim {

/// The present learning rate of each parameter: that of its group, or else the method's.
class ParameterRates {
 public:
  ParameterRates(const Objective& objective, const Rate& rate, const std::vector<ParameterGroup>& groups);

  /// Takes the arguments of `Rate::at`.
  void set_step(int64_t steps_done, int64_t steps_per_epoch, int64_t epochs);
  double of(const GradientPiece& piece) const {
    return present_[piece.output < schedule_of_.size() ? schedule_of_[piece.output] : 0];
  }

  const Rate& method_rate() const { return schedules_.front(); }
  /// The trained parameters that are in a group, each with its rate, in the order of the weights.
  const std::string& description() const { return description_; }

 private:
  std::vector<Rate> schedules_;      ///< The method's, and then each group's.
  std::vector<double> present_;      ///< Their values in this step.
  std::vector<size_t> schedule_of_;  ///< A position in those two for each output, up to the last that is in a group.
  std::string description_;
};

}  // namespace plait::optim
