#include "plait/optim/steppers/parameter_rates.h"

#include <map>

namespace plait::optim {

ParameterRates::ParameterRates(const Objective& objective, const Rate& rate, const std::vector<ParameterGroup>& groups)
    : schedules_{rate}, present_(groups.size() + 1) {
  std::map<size_t, std::string> entries;
  for (const ParameterGroup& group : groups) {
    const size_t schedule = schedules_.size();
    schedules_.push_back(group.rate);
    for (const Value& parameter : group.parameters) {
      const std::optional<size_t> output = objective.output_of(parameter);
      if (!output) continue;
      if (*output >= schedule_of_.size()) schedule_of_.resize(*output + 1);
      size_t& chosen = schedule_of_[*output];
      if (chosen != 0 && chosen != schedule) fail("the parameter ", parameter, " is in two groups");
      chosen = schedule;
      entries[*output] = text(parameter.name(), "=", to_string(group.rate));
    }
  }
  for (const auto& [output, entry] : entries) description_ += text(description_.empty() ? "" : " ", entry);
}

void ParameterRates::set_step(int64_t steps_done, int64_t steps_per_epoch, int64_t epochs) {
  for (size_t i = 0; i < schedules_.size(); ++i) present_[i] = schedules_[i].at(steps_done, steps_per_epoch, epochs);
}

}  // namespace plait::optim
