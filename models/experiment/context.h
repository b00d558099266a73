#pragma once

#include <any>

#include "plait/models/experiment/recipe.h"
#include "plait/models/experiment/split.h"
#include "plait/optim/methods.h"

namespace plait {

class StageStore;
struct StageRecord;

struct FitOptions {
  Value loss;                  ///< By default, the one that the model's graph marks.
  std::vector<Value> trained;  ///< By default, every parameter that the loss depends on.
  std::optional<int64_t> most_steps;
};

/// What a recipe runs through, once for each trial of a sweep: its options, its data, its stages and its results.
///
/// A stage is known by its name and by the options that were read before it. One that has already run, in another
/// trial or before a resumption, is not run again. So a recipe should read each option as late as it can.
class Context : public Choices {
 public:
  /// `swept` names the options that differ between the trials that share `store`.
  Context(Choices choices, std::vector<std::string> swept, const Dataset& data, const Session& session,
          StageStore& store);

  const Session& session() const { return session_; }
  ModelOptions model_options() const { return {.seed = session_.seed, .execution = session_.execution}; }
  /// All the rows of a tensor that may be spread among workers, for a picture.
  Tensor gathered(const Tensor& tensor) const { return plait::gathered(tensor, session_.execution); }
  Random random(std::string_view purpose) const { return Random(session_.seed).fork(purpose); }

  /// The data, with no more training rows than the option "examples" allows.
  Dataset data();
  /// `data` with test rows, held out if it has none, and in a sweep with validation rows. A table is standardized.
  Split split(const Dataset& data);
  Split split() { return split(data()); }
  /// Rows that are all for training, but for validation rows in a sweep.
  Split split_without_test(Dataset data);
  /// `data` after a step of preparation, which is a stage.
  Split prepare(const std::string& stage, const Split& data, const Formula& step);

  /// Trains `model` in place, as a stage. Throws Interrupted or TrainingDiverged.
  void fit(const std::string& stage, const Model& model, const Split& data, const Method& method,
           const FitOptions& options = {});

  /// A stage that trains nothing. `compute` must read no option.
  template <class Compute>
  auto once(const std::string& stage, const Compute& compute) {
    using Made = decltype(compute());
    if (swept_.empty()) return compute();
    std::any& kept = memo(stage);
    if (!kept.has_value()) kept = compute();
    return std::any_cast<Made>(kept);
  }

  void metric(std::string name, decltype(Metric::value) value) {
    metrics_.push_back({std::move(name), std::move(value)});
  }
  void picture(Picture picture) { pictures_.push_back(std::move(picture)); }
  void note(std::string sentence) { notes_.push_back(std::move(sentence)); }

  /// All that was reported, with the stages' totals and learning curves.
  Result result(const Recipe& recipe, Model model) const;

 private:
  std::string key_of(const std::string& stage) const;
  std::any& memo(const std::string& stage);
  Split with_validation(const Dataset& data);
  void account_for(const std::string& stage, const StageRecord& record, bool by_epoch);

  struct Totals {
    std::vector<Metric> losses;  ///< Of each stage.
    std::string stop_reason;
    int64_t steps = 0;
    int64_t iterations = 0;
    int64_t evaluations = 0;
    double seconds = 0;
  };

  std::vector<std::string> swept_;
  const Dataset& data_;
  const Session& session_;
  StageStore& store_;

  std::vector<Metric> metrics_;
  std::vector<Picture> pictures_;
  std::vector<Picture> curves_;
  std::vector<std::string> notes_;
  Totals totals_;
};

}  // namespace plait
