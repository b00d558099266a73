#pragma once

#include <string>
#include <vector>

#include "plait/frontends/cli/arguments/arguments.h"
#include "plait/models/experiment/recipe.h"

namespace plait::cli {

using Metrics = std::vector<Metric>;

/// A metric's name as people read it, such as "test accuracy".
std::string title_of(const Metric& metric);

/// A metric's value as people read it, such as "98.29%".
std::string reading_of(const Metric& metric);

/// Formats each metric as a line.
std::string to_lines(const Metrics& metrics);

/// Formats the metrics as one flat JSON object. A number that is not finite becomes null.
std::string to_json(const Metrics& metrics);

/// Prints `to_json` under --json, and else `to_lines` after the `details`, which are for people only.
void print_metrics(const Metrics& metrics, const std::string& details, const Arguments& arguments);

}  // namespace plait::cli
