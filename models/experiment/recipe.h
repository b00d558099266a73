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

/// The kind of data that a recipe works on.
enum class DataKind {
  labelled_images,
  images,      ///< Images that need no labels.
  scenes,      ///< Large images to cut patches from.
  points,      ///< Rows of two numbers.
  regression,  ///< Rows with a continuous target.
  text,        ///< Bytes, as uint8 [n] in the training part.
  solution,    ///< Points (x, t) with a function's exact values, as in `solution_on_grid`. They are only for scoring.
  any,         ///< Any rows, with labels if the model needs them.
};

/// Generates data of the kind `scenes`, `points`, `regression` or `solution`. Returns nothing for the other kinds.
std::optional<Dataset> generated_data(DataKind kind, uint64_t seed);

struct Metric {
  std::string name;
  std::variant<int64_t, double, std::string> value;
};

/// The table of a sweep: a row for each combination of values.
struct Sweep {
  struct Trial {
    std::vector<std::string> values;  ///< The value of each of `options`.
    double score = 0;                 ///< The score is NaN if training diverged.
  };

  std::vector<std::string> options;
  std::string metric;  ///< The name of the scores, such as "validation_accuracy".
  std::vector<Trial> trials;
  size_t best = 0;
};

struct Result {
  Model model;                  ///< The model takes raw examples, and knows their schema.
  std::vector<Metric> metrics;  ///< The metrics are in the order in which to show them.
  std::vector<Picture> pictures;
  std::vector<std::pair<std::string, std::string>> settings;  ///< The options that took effect, in the recipe's order.
  std::vector<std::string> notes;                             ///< What was done to the data, a sentence each.
  std::optional<Sweep> sweep;     ///< After a sweep, the other fields describe its best trial.
  std::vector<Metric> details;    ///< Figures for each class or column, such as "test_f1[cat]".
  std::vector<Listing> listings;  ///< Tables of the classes, the columns that mattered and the worst mistakes.

  /// The value of a numeric metric. Throws if there is none of this name.
  double metric(std::string_view name) const;
};

/// An experiment from data to results. Registering it makes it known to `recipes` and `plait run`.
struct Recipe {
  std::string name;
  std::string summary;
  DataKind data = DataKind::any;
  Options options;
  std::function<Model(Context&)> run;
  /// Builds each of the recipe's losses at a small size, for a gradient check.
  std::function<std::vector<Problem>(uint64_t seed)> problems;
  /// Whether the recipe stays correct when its rows are spread among ranks. If not, it refuses to run on several.
  bool spreads = false;
  /// For a recipe whose defaults used to be fixed: the recipe as it was, which resumes the checkpoints of that time.
  const Recipe* predecessor = nullptr;
};

/// Define one as a global constant to register a recipe.
struct RegisteredRecipe {
  explicit RegisteredRecipe(Recipe recipe);
};

/// The registered recipes, sorted by name.
std::vector<const Recipe*> recipes();
/// Returns null if there is no recipe of this name.
const Recipe* find_recipe(std::string_view name);

/// The recipe behind `plait train`. Its option "model" is a layer signature, or the name of a Model in
/// `Session::files`. It chooses whatever the settings leave open, the network included.
const Recipe& training_recipe();

/// A signature's losses on the first few rows of `data`, or on small random rows if `data` is null.
std::vector<Problem> signature_problems(std::string_view text, uint64_t seed, const Dataset* data = nullptr);

/// How far a phase has come.
struct PhaseProgress {
  std::string_view phase;  ///< The phase's name, such as "fine-tuning", after the values of a sweep's trial.
  int64_t step = 0;
  int64_t steps = 0;
  double loss = 0;
};

/// The state of a phase at the end of an epoch.
struct EpochReport {
  std::string_view phase;
  int64_t epoch = 0;  ///< Epochs count from 1.
  int64_t epochs = 0;
  double loss = 0;
  std::string_view metric;  ///< A name such as "test_accuracy". It is empty if there are no rows to score.
  double score = 0;
};

/// A run's link to the outside. Any callback may be left out.
struct Session {
  uint64_t seed = 1;
  Execution execution;
  /// The contents of the files that options name, by the option's value: a model, or a file's arrays by name.
  std::map<std::string, std::variant<Model, Archive>> files;

  std::function<void(const PhaseProgress&)> on_step;  ///< This runs after every step, so it must be quick.
  std::function<void(const EpochReport&)> on_epoch;

  /// The run calls both of these after every step. If either returns true, on any rank, the run calls
  /// `save_checkpoint`. An interrupted run then throws Interrupted.
  std::function<bool()> interrupted;
  std::function<bool()> checkpoint_due;
  /// Receives the finished phases and the running optimizer's state, whose tensors are valid during the call only.
  /// The run also calls it once when all training has finished.
  std::function<void(const Archive&)> save_checkpoint;
  /// Receives the finished model, before the run computes its scores and pictures. A run that diverges, fails in
  /// training or is interrupted never calls it.
  std::function<void(const Model&)> save_model;
  /// A checkpoint to continue from. The run refuses one of another recipe, seed, data or setting.
  std::optional<Archive> resume;

  /// The run calls this when it has its test rows, with the data in two parts. A sweep does so for each trial.
  std::function<void(const Dataset&)> on_split;
  /// The run calls `snapshot_due` after it has saved the checkpoint of a running phase. If that returns true, on any
  /// rank, `save_snapshot` gets the results so far, from a sample of the test rows. Their model takes raw examples, and
  /// its schema says that it is unfinished.
  std::function<bool()> snapshot_due;
  std::function<void(const Result&)> save_snapshot;
};

/// The error that a run throws after `Session::interrupted` returned true and the checkpoint was saved.
class Interrupted : public Error {
 public:
  using Error::Error;
};

/// The error that a run throws when training met a value that is not finite, or left the loss far above its start.
class TrainingDiverged : public Error {
 public:
  TrainingDiverged(const std::string& message, Model model) : Error(message), last_good(std::move(model)) {}

  Model last_good;  ///< The phase's model, with its last good weights.
};

/// Throws for an unknown option, a wrong value, or ranks that the recipe cannot use. `run` checks the same, but this
/// function needs no data, so a caller can find mistakes before reading any.
void check_settings(const Recipe& recipe, const Settings& settings, const Session& session = {});

/// Shards the examples among the execution's ranks, each of which keeps all the labels. Scenes, a text and a solution
/// stay whole, and the rows that a recipe draws are sharded instead. `run` does this too; calling it first lets a rank
/// free the other rows.
Dataset spread(Dataset data, DataKind kind, const Execution& execution);

/// Runs a recipe, holding out test rows if it needs some and `data` has none. Options with several values make a sweep
/// over all their combinations, scored on a validation split of the training rows.
Result run(const Recipe& recipe, const Dataset& data, const Settings& settings = {}, const Session& session = {});

}  // namespace plait
