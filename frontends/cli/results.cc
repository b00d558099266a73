#include "plait/frontends/cli/results.h"

#include <algorithm>
#include <cmath>

#include "plait/frontends/cli/console.h"
#include "plait/frontends/cli/metrics.h"
#include "plait/frontends/cli/shared_options.h"
#include "plait/frontends/cli/words.h"
#include "plait/frontends/data/read.h"
#include "plait/frontends/report/report.h"
#include "plait/graph/atomic_file.h"
#include "plait/graph/model_file.h"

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

/// The sweep as flat keys: "best_decay", and "validation_accuracy[decay=0.001]" for each trial.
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
Words recipe_notes(const FinishedRun& run) {
  Words notes = run.result.notes;
  std::erase_if(notes, [&](const std::string& note) { return std::ranges::count(run.data.notes, note) > 0; });
  return notes;
}

report::Page page_of(const FinishedRun& run, const Arguments& arguments) {
  constexpr size_t kMostHeadlines = 3;
  report::Page page{.title = run.recipe.name,
                    .summary = run.recipe.summary,
                    .command = arguments.command_line(),
                    .settings = run.result.settings,
                    .data = describe(run.data)};
  page.settings.emplace_back("seed", std::to_string(model_options_of(arguments).seed));
  for (const std::string& note : recipe_notes(run)) page.data.push_back(note);
  for (const Metric& metric : run.result.metrics) {
    page.figures.emplace_back(title_of(metric), reading_of(metric));
    const bool leads = page.figures.size() <= kMostHeadlines && !metric.name.ends_with("_seconds");
    if (leads || metric.name == "seconds") page.headlines.push_back(page.figures.back());
  }
  for (const Picture& picture : run.result.pictures) page.drawings.push_back(report::draw(picture));
  if (run.result.sweep) page.sweep = sweep_table(*run.result.sweep);
  return page;
}

}  // namespace

void publish(const FinishedRun& run, const RunFolder& folder, const Arguments& arguments) {
  // The model comes first, as what is hardest to replace, and the metrics last, as the sign of a complete folder.
  save(run.result.model, folder / RunFolder::kModel);
  const report::Page page = page_of(run, arguments);
  for (const report::Drawing& drawing : page.drawings) replace_file(folder / drawing.file_name, drawing.bytes);
  replace_file(folder / RunFolder::kReport, report::to_html(page));

  const std::optional<Sweep>& sweep = run.result.sweep;
  Metrics shown = run.result.metrics;
  shown.push_back({"data", run.data.name});
  shown.push_back({"out", folder.path().string()});
  Metrics recorded = shown;
  if (sweep) add_sweep_metrics(recorded, *sweep);
  replace_file(folder / RunFolder::kMetrics, to_json(recorded));

  for (const std::string& note : recipe_notes(run)) print_note(note, arguments);
  shown.push_back({"report", (folder / RunFolder::kReport).string()});
  print_metrics(arguments.has("json") ? recorded : shown, sweep ? sweep_lines(*sweep) : "", arguments);
}

}  // namespace plait::cli
