#pragma once

#include <string>
#include <vector>

#include "plait/frontends/cli/arguments/arguments.h"
#include "plait/models/experiment/recipe.h"

namespace plait::cli {

using Metrics = std::vector<Metric>;

/// The name for people: "test accuracy".
std::string title_of(const Metric& metric);

/// The value for people: "98.29%".
std::string reading_of(const Metric& metric);

/// A line for each.
std::string to_lines(const Metrics& metrics);

/// One flat object, in which a number that is not finite is null.
std::string to_json(const Metrics& metrics);

/// Prints `to_json` under --json, and else `to_lines` after the `details`, which are for people only.
void print_metrics(const Metrics& metrics, const std::string& details, const Arguments& arguments);

}  // namespace plait::cli
