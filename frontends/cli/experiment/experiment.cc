#include "plait/frontends/cli/experiment/experiment.h"

#include "plait/frontends/cli/arguments/data_source.h"
#include "plait/frontends/cli/arguments/model_files.h"
#include "plait/frontends/cli/arguments/read_files.h"
#include "plait/frontends/cli/arguments/recipe_inputs.h"
#include "plait/frontends/cli/arguments/shared_options.h"
#include "plait/frontends/cli/experiment/checkpoints.h"
#include "plait/frontends/cli/experiment/progress.h"
#include "plait/frontends/cli/experiment/results.h"
#include "plait/frontends/cli/experiment/run_source.h"
#include "plait/frontends/cli/terminal/stop_signals.h"
#include "plait/frontends/data/recipe_data.h"
#include "plait/frontends/mpi/cluster.h"
#include "plait/models/experiment/phase_store.h"

namespace plait::cli {
namespace {

constexpr const char* kDefaultText = "/usr/share/common-licenses";

std::string placeholder_of(Option::Type type) {
  switch (type) {
    case Option::Type::integer:
      return "N";
    case Option::Type::real:
      return "X";
    case Option::Type::text:
      return "TEXT";
    case Option::Type::file:
      return "FILE";
    default:
      return "";
  }
}

OptionSpec spec_of(const Option& option) {
  const bool is_switch = option.type == Option::Type::flag;
  const bool has_default = !option.default_value.empty() && !(is_switch && option.default_value == "false");
  return {.name = option.name,
          .value = placeholder_of(option.type),
          .help = has_default ? option.help + " (default: " + option.default_value + ")" : option.help,
          .choices = is_switch ? Words{"true", "false"} : option.choices,
          .many = true,
          .alias = option.alias};
}

Settings checked_settings(const Recipe& recipe, const Arguments& arguments, const Session& session) {
  Settings settings;
  for (const Option& option : recipe.options) {
    if (!arguments.has(option.name)) continue;
    const Words values = arguments.values(option.name);
    settings[option.name] = values.empty() ? Words{"true"} : values;
  }
  try {
    check_settings(recipe, settings, session);
  } catch (const Error& error) {
    fail_usage(error.what());
  }
  return settings;
}

OptionGroup data_options_for(DataKind kind) {
  switch (kind) {
    case DataKind::text:
      return {"Data", {{"data", "PATH", text("A text, or a folder of texts (default: ", kDefaultText, ")")}}};
    case DataKind::solution:
      return {
          "Data",
          {{"data", "FILE", "The exact solution: a .mat or .npz file with x, t and usol (default: by quadrature)"}}};
    case DataKind::scenes:
    case DataKind::points:
    case DataKind::regression:
      return data_options(Parts::both, "generated data");
    default:
      return data_options(Parts::both);
  }
}

Dataset read_experiment_data(const Recipe& recipe, const RecipeInputs& inputs, DataSource source,
                             const Session& session) {
  if (source.path.empty()) {
    if (auto generated = generated_data(recipe.data, session.seed)) return *std::move(generated);
  }
  if (recipe.data == DataKind::solution) return read_solution(source.path);
  if (recipe.data == DataKind::text) {
    if (!source.path.empty()) return read_text(source.path);
    return with_context("without --data, Debian's licence texts are read", [] { return read_text(kDefaultText); });
  }
  source.options.label_use = inputs.label_use;
  source.options.plain_table = session.resume && has_fixed_defaults(*session.resume);
  // Such a run drew its test rows from a copy of the whole file.
  if (source.options.plain_table && !session.execution.workers) source.options.map_files = false;
  source.options.threads = session.execution.threads;
  return spread(source.read(inputs.schema), recipe.data, session.execution);
}

/// Runs the recipe, and saves its model as soon as there is one. The ways in which a run can end early become messages
/// that say what the folder holds and how to go on.
Result run_into(const RunFolder& folder, const Recipe& recipe, const Dataset& data, const Settings& settings,
                Session session) {
  std::string model_note;
  session.save_model = [&](const Model& model) {
    folder.save_model(model);
    model_note = "; the trained model is in " + (folder / RunFolder::kModel).string();
    exit_on_stop_signal("interrupted before the scores and the report were written" + model_note);
  };
  try {
    return run(recipe, data, settings, session);
  } catch (const Interrupted&) {
    fail("interrupted; ", folder.path().string(),
         " holds a checkpoint, from which --resume continues; the model so far is in ",
         folder.snapshot_model().string(), ", and its report in ", folder.snapshot_report().string());
  } catch (const TrainingDiverged& diverged) {
    defer_stop_signals();
    fail(diverged.what(), "; the last good weights are in ", folder.save_diverged_model(diverged.last_good).string());
  } catch (const std::bad_alloc&) {
    fail("out of memory", model_note);
  } catch (const Error& error) {
    fail(error.what(), model_note);
  }
}

/// The ranks after rank 0 only compute. When all stop early together, rank 0 writes the files and reports the failure.
void run_as_other_rank(const Recipe& recipe, const Dataset& data, const Settings& settings, Session session) {
  // If this rank exited for a signal, the launcher would kill rank 0 while it saves the model.
  session.save_model = [](const Model& /*model*/) { defer_stop_signals(); };
  try {
    run(recipe, data, settings, session);
  } catch (const Interrupted&) {
    return;
  } catch (const TrainingDiverged&) {
    return;
  }
}

/// The texts of all the ranks, one after another.
std::string from_all_ranks(const std::string& own, const Execution& execution) {
  const Tensor all = gathered(joined(Tensor::view(own.data(), {std::ssize(own)}, DType::uint8), execution), execution);
  return {reinterpret_cast<const char*>(all.bytes()), static_cast<size_t>(all.size())};
}

/// Only rank 0 has a folder, and it tells the others which file to read.
void resume_from(const std::optional<RunFolder>& folder, Session& session, const Arguments& arguments) {
  const bool found = folder && folder->holds(RunFolder::kCheckpoint);
  const std::string file = from_all_ranks(found ? *folder / RunFolder::kCheckpoint : "", session.execution);
  if (!file.empty()) {
    session.resume = load_archive(file);
  } else if (folder) {
    print_note(folder->path().string() + " has no checkpoint, so the run starts from the beginning.", arguments);
  }
}

/// The records of the runs whose models are trained further, by the name that --model gives.
std::map<std::string, RunSource> parent_runs(const RecipeInputs& inputs, const Arguments& arguments) {
  std::map<std::string, RunSource> parents;
  for (const std::string& word : arguments.values("model")) {
    if (!inputs.files.contains(word)) continue;
    if (auto run = RunSource::of_model(model_file(word))) parents.emplace(word, *std::move(run));
  }
  return parents;
}

/// Says which test rows are not new to the model.
Words cautions_on_test_rows(const Dataset& parts, const RunSource& own,
                            const std::map<std::string, RunSource>& parents) {
  Words cautions;
  if (std::string repeats = own.caution_on_repeats(parts); !repeats.empty()) cautions.push_back(std::move(repeats));
  for (const auto& [name, parent] : parents) {
    const int64_t trained = parent.trained_rows_among(parts.test);
    if (trained == 0) continue;
    cautions.push_back(text(name, " was trained on ", trained == parts.test.rows() ? "" : "at least ", trained,
                            " of the ", parts.test.rows(),
                            " test rows, so the test figures do not say how the model does on new rows."));
  }
  return cautions;
}

}  // namespace

std::vector<OptionGroup> experiment_options(const Recipe& recipe) {
  OptionGroup own{"Settings (several values of one make a sweep, scored on a validation split)"};
  for (const Option& option : recipe.options) own.options.push_back(spec_of(option));
  const OptionGroup general = general_options({
      {"out", "DIR", "The folder for the results (default: a new one, such as runs/" + recipe.name + ")"},
      {"resume", "", "Continue from the folder's checkpoint, or start if it has none"},
      {"overwrite", "", "Replace the results that --out holds, once the new model is trained"},
      {"checkpoint-every", "SECONDS", "The time between checkpoints (default: 2 at first, growing to 60)"},
      json_option(),
      profile_option(),
  });
  return {own, data_options_for(recipe.data), general};
}

void run_experiment(const Recipe& recipe, const Arguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  const RecipeInputs inputs = read_recipe_inputs(recipe, arguments);
  const ModelOptions options = model_options_of(arguments);
  Session session{
      .seed = options.seed, .execution = on_cluster(options.execution, arguments.has("quiet")), .files = inputs.files};
  const Settings settings = checked_settings(recipe, arguments, session);
  const std::optional<double> checkpoint_interval = arguments.amount("checkpoint-every");
  const DataSource source(arguments);
  if (arguments.has("overwrite") && !arguments.has("out")) {
    fail_usage("--overwrite needs --out to name the folder whose results it replaces");
  }

  std::optional<RunFolder> folder;
  if (cluster_rank() == 0) {
    Words files;
    for (const auto& [path, contents] : inputs.files) files.push_back(path);
    // A model may be trained further in place, since only a finished run replaces it.
    const std::filesystem::path saved = std::filesystem::path(arguments.value("out")) / RunFolder::kModel;
    const size_t own_models = std::erase_if(files, [&](const std::string& path) {
      std::error_code missing;
      return arguments.values("model") == Words{path} && std::filesystem::equivalent(model_file(path), saved, missing);
    });
    folder.emplace(RunFolder::Request{arguments.value("out"), recipe.name, arguments.has("resume"),
                                      arguments.has("overwrite"), paths_read(arguments, files, source.path),
                                      own_models > 0});
  }
  if (arguments.has("resume")) resume_from(folder, session, arguments);
  const Dataset data = read_experiment_data(recipe, inputs, source, session);
  print_data_notes(data, arguments);
  stop_on_signals(session);
  if (!folder) return run_as_other_rank(recipe, data, settings, session);
  keep_checkpoints(session, *folder / RunFolder::kCheckpoint, checkpoint_interval);
  const std::map<std::string, RunSource> parents = parent_runs(inputs, arguments);
  Words cautions;
  keep_snapshots(session, [&](const Result& snapshot) {
    folder->save_snapshot(snapshot.model, unfinished_report({recipe, data, snapshot, start, cautions}, arguments));
  });
  // Generated data is in no file, so it cannot be read again.
  const bool is_generated = source.path.empty() && recipe.data != DataKind::any && recipe.data != DataKind::images &&
                            recipe.data != DataKind::labelled_images;
  session.on_split = [&](const Dataset& parts) {
    if (is_generated || folder->has_source()) return;
    const RunSource own(arguments, parts);
    folder->set_source(own.archive());
    cautions = cautions_on_test_rows(parts, own, parents);
  };

  std::optional<ProgressDisplay> display;
  if (!arguments.has("quiet")) {
    display.emplace();
    session.on_step = [&](const PhaseProgress& progress) { display->step(progress); };
    session.on_epoch = [&](const EpochReport& report) { display->epoch(report); };
  }
  const Result result = run_into(*folder, recipe, data, settings, session);
  display.reset();

  write_results({recipe, data, result, start, cautions}, *folder, arguments);
  print_profile(session.execution);
}

}  // namespace plait::cli
