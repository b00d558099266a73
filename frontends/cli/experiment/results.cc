#include "plait/frontends/cli/experiment/results.h"

#include <algorithm>
#include <cmath>

#include "plait/frontends/cli/arguments/shared_options.h"
#include "plait/frontends/cli/experiment/metrics.h"
#include "plait/frontends/cli/terminal/console.h"
#include "plait/frontends/cli/terminal/stop_signals.h"
#include "plait/frontends/cli/terminal/words.h"
#include "plait/frontends/data/read.h"
#include "plait/frontends/report/report.h"
#include "plait/graph/io/atomic_file.h"
#include "plait/models/experiment/figures.h"

namespace plait::cli {
namespace {

report::Table sweep_table(const Sweep& sweep) {
  report::Table table{.header = sweep.options, .marked_row = sweep.best};
  table.header.push_back(title_of({sweep.metric}));
  for (const Sweep::Trial& trial : sweep.trials) {
    table.rows.push_back(trial.values);
    table.rows.back().push_back(std::isnan(trial.score) ? "diverged" : reading_of({sweep.metric, trial.score}));
  }
  return table;
}

std::string sweep_lines(const Sweep& sweep) {
  const report::Table table = sweep_table(sweep);
  Rows rows = table.rows;
  rows.at(sweep.best).emplace_back("best");
  rows.insert(rows.begin(), table.header);
  return tabulate(rows, sweep.options.size());
}

/// Adds the sweep as flat keys: "best_decay", and "validation_accuracy[decay=0.001]" for each trial.
void add_sweep_metrics(Metrics& metrics, const Sweep& sweep) {
  for (size_t i = 0; i < sweep.options.size(); ++i) {
    metrics.push_back({"best_" + sweep.options[i], sweep.trials.at(sweep.best).values[i]});
  }
  for (const Sweep::Trial& trial : sweep.trials) {
    Words choices;
    for (size_t i = 0; i < sweep.options.size(); ++i) choices.push_back(sweep.options[i] + "=" + trial.values[i]);
    metrics.push_back({sweep.metric + "[" + join(choices, " ") + "]", trial.score});
  }
}

/// The notes that the recipe added to those of the data.
Words recipe_notes(const RunResults& run) {
  Words notes = run.result.notes;
  std::erase_if(notes, [&](const std::string& note) { return std::ranges::count(run.data.notes, note) > 0; });
  return notes;
}

/// The test figure and its baseline, a few more figures that say how good the model is, and the time.
report::NamedTexts headlines_of(const Metrics& metrics) {
  constexpr size_t kMaxScores = 4;
  const Words bookkeeping = {"steps",         "iterations",      "evaluations", "stop_reason", kBeatsBaseline,
                             "train_seconds", "resumed_at_step", "threads",     "ranks",       "seconds"};
  Metrics scores = metrics;
  std::erase_if(scores, [&](const Metric& metric) {
    return metric.name.ends_with("_rows") || metric.name.starts_with(baseline_name("")) ||
           std::ranges::count(bookkeeping, metric.name) > 0;
  });
  std::ranges::stable_partition(scores, [](const Metric& metric) { return metric.name.starts_with("test_"); });
  report::NamedTexts headlines;
  for (const Metric& metric : scores) {
    if (headlines.size() >= kMaxScores) break;
    headlines.emplace_back(title_of(metric), reading_of(metric));
    const Metric* const baseline = find_metric(metrics, baseline_name(metric.name));
    if (headlines.size() > 1 || baseline == nullptr) continue;
    headlines.emplace_back(
        text("baseline: always the ", metric.name.ends_with("accuracy") ? "commonest class" : "mean"),
        reading_of(*baseline));
  }
  headlines.emplace_back("seconds", reading_of(metrics.back()));
  return headlines;
}

/// The run's metrics, and last the time that it has taken.
Metrics timed_metrics(const RunResults& run) {
  Metrics metrics = run.result.metrics;
  metrics.push_back({"seconds", std::chrono::duration<double>(std::chrono::steady_clock::now() - run.start).count()});
  return metrics;
}

std::vector<report::Drawing> drawings_of(const Result& result) {
  std::vector<report::Drawing> drawings;
  drawings.reserve(result.pictures.size());
  for (const Picture& picture : result.pictures) drawings.push_back(report::draw(picture));
  return drawings;
}

report::Page page_of(const RunResults& run, const Metrics& metrics, const Arguments& arguments) {
  report::Page page{.title = run.recipe.name,
                    .summary = run.recipe.summary,
                    .command = arguments.command_line(),
                    .headlines = headlines_of(metrics),
                    .settings = run.result.settings,
                    .data = {run.data.name},
                    .listings = run.result.listings};
  if (const std::string verdict = verdict_of(metrics); !verdict.empty()) page.alerts.push_back(verdict);
  std::ranges::copy(run.cautions, std::back_inserter(page.alerts));
  if (run.result.sweep) page.sweep = sweep_table(*run.result.sweep);
  for (const Words& row : rows_of(metrics)) page.figures.emplace_back(row[0], row[1]);
  page.settings.emplace_back("seed", std::to_string(model_options_of(arguments).seed));
  std::ranges::copy(describe(run.data), std::back_inserter(page.data));
  std::ranges::copy(recipe_notes(run), std::back_inserter(page.data));
  return page;
}

}  // namespace

std::string unfinished_report(const RunResults& run, const Arguments& arguments) {
  report::Page page = page_of(run, timed_metrics(run), arguments);
  page.drawings = drawings_of(run.result);
  page.title += " (unfinished)";
  page.reloads = !stop_requested();
  page.alerts.insert(page.alerts.begin(),
                     text("This run ", stop_requested() ? "was interrupted" : "has not finished. This page shows it",
                          " at ", progress_of(run.result.model), "."));
  return report::to_html(page);
}

void write_results(const RunResults& run, const RunFolder& folder, const Arguments& arguments) {
  std::vector<report::Drawing> drawings = drawings_of(run.result);
  Metrics shown = timed_metrics(run);
  report::Page page = page_of(run, shown, arguments);
  page.drawings = std::move(drawings);

  // The report comes before the pictures, because it tells a later run which of them to remove. The metrics come last,
  // as the sign of a complete folder.
  defer_stop_signals();
  replace_file(folder / RunFolder::kReport, report::to_html(page));
  for (const report::Drawing& drawing : page.drawings) replace_file(folder / drawing.file_name, drawing.bytes);

  const std::optional<Sweep>& sweep = run.result.sweep;
  shown.push_back({"data", run.data.name});
  shown.push_back({"out", folder.path().string()});
  Metrics recorded = shown;
  if (sweep) add_sweep_metrics(recorded, *sweep);
  std::ranges::copy(run.result.details, std::back_inserter(recorded));
  replace_file(folder / RunFolder::kMetrics, to_json(recorded));

  for (const std::string& note : recipe_notes(run)) print_note(note, arguments);
  shown.push_back({"report", (folder / RunFolder::kReport).string()});
  print_metrics(arguments.has("json") ? recorded : shown, sweep ? sweep_lines(*sweep) : "", arguments);
  for (const std::string& caution : run.cautions) print_to_stderr(printable(caution) + "\n");
}

}  // namespace plait::cli
