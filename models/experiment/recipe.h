#pragma once

#include <functional>
#include <optional>
#include <variant>

#include "plait/graph/io/archive.h"
#include "plait/models/dataset.h"
#include "plait/models/experiment/options.h"
#include "plait/models/experiment/picture.h"
#include "plait/models/experiment/problem.h"

namespace plait {

class Context;

/// The data that a recipe works on.
enum class DataKind {
  labelled_images,
  images,      ///< Labels are not needed.
  scenes,      ///< Large images to cut patches from.
  points,      ///< Rows of two numbers.
  regression,  ///< Rows with a continuous target.
  any,         ///< Labelled or not, as the model needs.
};

/// Data made up on the spot for `scenes`, `points` and `regression`. Nothing for the other kinds.
std::optional<Dataset> generated_data(DataKind kind, uint64_t seed);

struct Metric {
  std::string name;
  std::variant<int64_t, double, std::string> value;
};

/// The table of a sweep: a row for each combination of values.
struct Sweep {
  struct Trial {
    std::vector<std::string> values;  ///< One for each of `options`.
    double score = 0;                 ///< NaN if training diverged.
  };

  std::vector<std::string> options;
  std::string metric;  ///< What the scores are, such as "validation_accuracy".
  std::vector<Trial> trials;
  size_t best = 0;
};

struct Result {
  Model model;                  ///< It takes raw examples, and knows their schema.
  std::vector<Metric> metrics;  ///< In the order in which to show them.
  std::vector<Picture> pictures;
  std::vector<std::pair<std::string, std::string>> settings;  ///< The options that took effect, in the recipe's order.
  std::vector<std::string> notes;                             ///< What was done to the data, a sentence each.
  std::optional<Sweep> sweep;                                 ///< After a sweep, all the above is of its best trial.

  /// Throws if there is no such number.
  double metric(std::string_view name) const;
};

/// An experiment from data to results. One that is registered is known to `recipes`.
struct Recipe {
  std::string name;
  std::string summary;
  DataKind data = DataKind::any;
  Options options;
  std::function<Model(Context&)> run;
  /// Each of its losses at a small size.
  std::function<std::vector<Problem>(uint64_t seed)> problems;
  /// Whether it gives one process's answer with its rows spread among workers. If not, it refuses to run on them.
  bool spreads = false;
};

/// Define one as a global constant to register a recipe.
struct RegisteredRecipe {
  explicit RegisteredRecipe(Recipe recipe);
};

/// In order of their names.
std::vector<const Recipe*> recipes();
/// Null if there is none of that name.
const Recipe* find_recipe(std::string_view name);

/// Trains any model, as `plait train` does. Its option "model" is a signature, unless `Session::files` has a Model
/// under that value.
const Recipe& training_recipe();

/// A signature's losses on the first few rows of `data`, or without it on small random data.
std::vector<Problem> signature_problems(std::string_view text, uint64_t seed, const Dataset* data = nullptr);

/// How far a stage has come.
struct StageProgress {
  std::string_view stage;  ///< "autoencoder", "fine-tuning". In a sweep it starts with the trial's values.
  int64_t step = 0;
  int64_t steps = 0;
  double loss = 0;
};

/// The end of an epoch.
struct EpochReport {
  std::string_view stage;
  int64_t epoch = 0;  ///< From 1.
  int64_t epochs = 0;
  double loss = 0;
  std::string_view metric;  ///< "test_accuracy", "validation_rmse", ...; empty if there is nothing to score on.
  double score = 0;
};

/// A run's link to the outside. Any callback may be left out.
struct Session {
  uint64_t seed = 1;
  Execution execution;
  /// The contents of the files that options name, by the option's value: a model, or a file's arrays by name.
  std::map<std::string, std::variant<Model, Archive>> files;

  std::function<void(const StageProgress&)> on_step;  ///< Called after every step, so it must be quick.
  std::function<void(const EpochReport&)> on_epoch;

  /// Both are asked after every step. If either holds, `save_checkpoint` is called; an interrupted run then throws.
  /// With workers, what holds for one holds for all.
  std::function<bool()> interrupted;
  std::function<bool()> checkpoint_due;
  /// Gets the finished stages and the running optimizer's state. The tensors are valid during the call.
  /// It is also called once when the run has finished.
  std::function<void(const Archive&)> save_checkpoint;
  /// A checkpoint to continue from. One of another recipe, seed, data or setting is refused, naming the difference.
  std::optional<Archive> resume;
};

/// Thrown after `Session::interrupted` held and the checkpoint was saved.
class Interrupted : public Error {
 public:
  using Error::Error;
};

/// Thrown when training met a non-finite value. The message names the op that gave it.
class TrainingDiverged : public Error {
 public:
  TrainingDiverged(const std::string& message, Model model) : Error(message), last_good(std::move(model)) {}

  Model last_good;  ///< The stage's model, with its last good weights.
};

/// Throws for an unknown option, a wrong value, or workers that the recipe cannot use. It needs no data. `run` does
/// this too.
void check_settings(const Recipe& recipe, const Settings& settings, const Session& session = {});

/// `data` with its examples dealt out among the execution's workers, each of which keeps all the labels. Scenes stay
/// whole, for they are few: their patches are dealt out instead. `run` does this too, but its caller keeps all rows.
Dataset spread(Dataset data, DataKind kind, const Execution& execution);

/// Runs a recipe, holding out test rows if it needs some and `data` has none. Options with several values make a sweep
/// over all their combinations, scored on a validation split of the training rows.
Result run(const Recipe& recipe, const Dataset& data, const Settings& settings = {}, const Session& session = {});

}  // namespace plait
