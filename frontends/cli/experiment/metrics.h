#pragma once

#include <string>
#include <vector>

#include "plait/frontends/cli/arguments/arguments.h"
#include "plait/frontends/cli/terminal/console.h"
#include "plait/models/experiment/recipe.h"

namespace plait::cli {

using Metrics = std::vector<Metric>;

/// A metric's name as people read it, such as "test accuracy".
std::string title_of(const Metric& metric);

/// A metric's value as people read it, such as "98.29%".
std::string reading_of(const Metric& metric);

/// The metric of this name, or null.
const Metric* find_metric(const Metrics& metrics, std::string_view name);

/// A row for each metric: its title, its reading, and its baseline if it has one. A baseline has no row of its own.
Rows rows_of(const Metrics& metrics);

/// A sentence that says that the model does not beat its baseline, or empty text if the metrics do not say so.
std::string verdict_of(const Metrics& metrics);

/// Formats each of those rows as a line.
std::string to_lines(const Metrics& metrics);

/// Formats the metrics as one flat JSON object. A number that is not finite becomes null.
std::string to_json(const Metrics& metrics);

/// Prints `to_json` under --json, and else `to_lines` after the `details`, which are for people only. The
/// verdict follows, on standard error under --json.
void print_metrics(const Metrics& metrics, const std::string& details, const Arguments& arguments);

}  // namespace plait::cli
