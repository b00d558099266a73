#include <algorithm>

#include "plait/frontends/cli/arguments/data_source.h"
#include "plait/frontends/cli/arguments/model_files.h"
#include "plait/frontends/cli/arguments/shared_options.h"
#include "plait/frontends/cli/commands/commands.h"
#include "plait/frontends/cli/experiment/metrics.h"
#include "plait/frontends/cli/experiment/run_source.h"
#include "plait/frontends/cli/terminal/console.h"
#include "plait/frontends/data/recipe_data.h"
#include "plait/models/experiment/figures.h"
#include "plait/models/text/language_model.h"

namespace plait::cli {
namespace {

constexpr size_t kMaxConfusionColumns = 40;

/// A row for each class: its size and figures, and how often it was taken for each class, if those are few enough.
std::string class_table(const Score& result, const Words& classes) {
  const bool with_confusion = classes.size() <= kMaxConfusionColumns;
  Rows rows = {{"class", "rows", "precision", "recall", "f1"}};
  if (with_confusion) {
    rows[0].emplace_back("  taken for");
    rows[0].insert(rows[0].end(), classes.begin(), classes.end());
  }
  for (int64_t index = 0; index < std::ssize(classes); ++index) {
    rows.push_back({classes[index], std::to_string(result.class_rows[index]),
                    reading_of({"precision", result.class_precision[index]}),
                    reading_of({"recall", result.class_accuracy[index]}), reading_of({"f1", result.class_f1[index]}),
                    ""});
    if (!with_confusion) continue;
    const Tensor counts = result.confusion.slice(index, index + 1);
    for (const int64_t count : counts.span<int64_t>()) rows.back().push_back(std::to_string(count));
  }
  return tabulate(rows, 1);
}

/// Scores the rows and adds their figures. The last rows that are added decide whether the model beats its baseline.
Score add_figures(Metrics& metrics, const std::string& prefix, const Model& model, const Schema& schema,
                  const Examples& rows, int64_t batch_rows) {
  Score result = score(model, rows, batch_rows);
  const std::optional<Score> baseline = baseline_for(result, schema, rows, model.options().execution);
  metrics.push_back({prefix + "loss", result.loss});
  std::ranges::move(main_figures(prefix, result, baseline), std::back_inserter(metrics));
  std::ranges::move(other_figures(prefix, result, baseline), std::back_inserter(metrics));
  metrics.push_back({prefix + "rows", result.rows});
  std::erase_if(metrics, [](const Metric& metric) { return metric.name == kBeatsBaseline; });
  if (baseline) metrics.push_back({kBeatsBaseline, int64_t{beats(result, *baseline) ? 1 : 0}});
  return result;
}

void evaluate_on_text(const Model& model, const std::string& path, const Arguments& arguments) {
  if (path.empty()) fail_usage("a language model is scored on a text: plait eval MODEL FILE");
  if (arguments.has("part")) fail_usage("a text is scored whole, so --part does not apply");
  const Tensor bytes = read_text(path).train.x;
  const double loss = with_context(path, [&] { return text_loss(model, as_text(bytes)); });
  print_metrics({{"loss", loss}, {"data", path}}, "", arguments);
  print_profile(model.options().execution);
}

/// Reads the rows that a run was tested on, or those of its data that --part chooses.
Dataset read_own_rows(const RunSource& run, const Schema& schema, LabelUse label_use, const Arguments& arguments) {
  const DataSource source(run.with_data_options(arguments));
  Dataset data = source.read_part(schema, label_use, arguments);
  if (arguments.has("part")) return data;
  if (data.held_out.count > 0) {
    data.test = data.train.take(data.held_out.test_rows());
    data.held_out = {};
    print_note(text("Using the ", data.test.rows(), " rows that the run held out."), arguments);
  }
  if (data.test.empty()) {
    fail(data.name,
         " has changed since the run, so the rows that were held out cannot be found; to score all its rows: ",
         "plait eval MODEL DATA");
  }
  if (!source.options.test_data.empty()) data.name = source.options.test_data;
  if (label_use == LabelUse::required && !run.has_test_rows(data.test, data.classes)) {
    print_to_stderr(printable(data.name) + " has changed since the run, so these are not quite the run's test rows.\n");
  }
  return data;
}

/// How many of the scored rows are known to be ones that the model was trained on.
int64_t trained_rows_in(const Dataset& data, const std::optional<RunSource>& run) {
  if (data.held_out.count > 0) return data.held_out.rows - data.held_out.count;
  return run ? run->trained_rows_among(data.scored()) : 0;
}

void evaluate_model(const Arguments& arguments) {
  const int64_t batch_rows = arguments.integer("batch", 1).value_or(0);
  const DataSource source(arguments, arguments.operand(1));
  const auto sizes = [&](const std::string& /*input*/, const Dims& declared) {
    return sizes_from_data(source, declared);
  };
  const Model model = open_model(arguments.operand(0), model_options_of(arguments), {.sizes = sizes});
  if (is_language_model(model)) return evaluate_on_text(model, source.path, arguments);
  const LabelUse label_use = needs_labels(model.graph()) ? LabelUse::required : LabelUse::ignored;
  const std::optional<RunSource> run = RunSource::of_model(model_file(arguments.operand(0)));
  const Schema schema = schema_of(model);
  const Dataset data = run && source.path.empty() ? read_own_rows(*run, schema, label_use, arguments)
                                                  : source.read_part(schema, label_use, arguments);

  Metrics metrics;
  const Score result = add_figures(metrics, "", model, schema, data.scored(), batch_rows);
  if (label_use == LabelUse::required && !schema.baseline.commonest && schema.baseline.means.empty()) {
    print_note("The model does not record its training labels, so the baseline is the best constant for these rows.",
               arguments);
  }
  if (const int64_t trained = trained_rows_in(data, run); trained > 0) {
    metrics.push_back({"trained_rows", trained});
    print_to_stderr(text("The model was trained on ",
                         data.held_out.count > 0 || trained == result.rows ? "" : "at least ", trained, " of these ",
                         result.rows, " rows, so ",
                         data.held_out.count > 0 ? "only the held_out figures say" : "the figures do not say",
                         " how it does on new rows.\n"));
  }
  if (data.held_out.count > 0) {
    add_figures(metrics, "held_out_", model, schema, data.train.take(data.held_out.test_rows()), batch_rows);
  }
  metrics.push_back({"data", data.name});

  // A model that names no classes may have more outputs than the data has classes.
  Words classes = data.classes;
  while (classes.size() < result.class_accuracy.size()) classes.push_back(std::to_string(classes.size()));
  classes.resize(result.class_accuracy.size());
  if (const std::string note = note_on_absent_classes("scored", result, classes); !note.empty())
    print_note(note, arguments);
  if (arguments.has("json")) {
    for (size_t i = 0; i < classes.size(); ++i)
      metrics.push_back({"accuracy[" + classes[i] + "]", result.class_accuracy[i]});
    std::ranges::move(class_figures("", result, classes), std::back_inserter(metrics));
  }
  print_metrics(metrics, classes.empty() ? "" : class_table(result, classes), arguments);
  print_profile(model.options().execution);
}

}  // namespace

Command eval_command() {
  const OptionGroup general = general_options({
      part_option(),
      {"batch", "N",
       "The rows to score at a time, which does not change the result (default: as many as fit a fixed amount of "
       "memory)"},
      json_option(),
      profile_option(),
  });
  return {.syntax = {"eval", {"MODEL", "[DATA]"}, {data_options(Parts::scored, "the run's own test rows"), general}},
          .summary = "Score a model beside the baseline of always guessing",
          .details =
              "Without data, it scores the rows that a run was tested on. Otherwise it scores the test part of\n"
              "the data if there is one, and else every row. It says so if the model was trained on some of them.",
          .action = evaluate_model};
}

}  // namespace plait::cli
