#pragma once

#include <map>
#include <optional>

#include "plait/models/experiment/context.h"

namespace plait {

/// The settings of `plait train` for a rate that the user names, and of the recipes that are signatures.
const Choices::Values& classic_settings();

/// What a phase minimizes, and what suits its network where the user names nothing.
struct Course {
  Value loss;             ///< The default is the loss that the model's graph marks.
  Value validation_loss;  ///< The same.
  std::vector<Value> frozen;

  int64_t batch = 100;
  int64_t epochs = 10;
  int64_t patience = 5;
  double rate = 1e-3;  ///< Adam's peak rate.
  /// The peaks of the parameters that need another, by name.
  std::map<std::string, double> own_rates;
  double decoupled_decay = 0.05;
  double beta2 = 0.999;
  /// Whether the phase repeats an earlier one on more rows, for `epochs` and with nothing to stop it.
  bool is_refit = false;
};

/// Lowers the rates of the layers whose units have many inputs. Adam moves all weights alike, so a step would shift
/// such a unit by far more than its range, and leave a ReLU dead.
void slow_wide_layers(Course& course, const Value& output);

/// A course for a network of which nothing is known but its layers. `rate` is for those of ordinary width.
Course usual_course(const Model& model, const Split& data, double rate);

/// Trains as the options say, and decides what they leave open.
class Regime {
 public:
  /// Unless `chooses`, each option that is not given has its declared default.
  Regime(Context& context, bool chooses);

  Context& context() const { return context_; }
  bool chooses() const { return chooses_; }
  /// Whether the rate, and with it the first weights, are ours to choose.
  bool chooses_rate() const { return chooses_ && !is_full_batch_ && !context_.given("rate"); }
  /// Whether the user has named neither the method, nor the length of the run, nor the rows to validate on.
  bool is_free() const;

  /// The steps of a phase in batches of `batch`, if the user has named its length. A batch that they name comes first.
  std::optional<int64_t> named_steps(const Split& data, int64_t batch) const;

  /// `data` with the validation rows that the options ask for, or else with the `share` that an open length needs.
  Split with_validation(const Split& data, double share = 0.1) const;

  /// Trains `model`, which is `whole` or an autoencoder for one of its layers. All optimizers apply the same decay.
  Summary fit(const std::string& phase, const Model& whole, const Model& model, const Split& data,
              const Course& course) const;
  Summary fit(const std::string& phase, const Model& model, const Split& data, const Course& course) const {
    return fit(phase, model, model, data, course);
  }

 private:
  bool chooses_length() const;
  /// Whether a phase keeps its best weights.
  bool validates() const;
  void prefer_updates(const Course& course) const;
  int64_t epochs_for(const Split& data, const Course& course) const;
  std::vector<ParameterGroup> groups_for(const Model& whole, const Model& model, const Course& course) const;

  Context& context_;
  bool chooses_;
  bool is_full_batch_ = false;
  bool is_adam_ = false;
};

}  // namespace plait
