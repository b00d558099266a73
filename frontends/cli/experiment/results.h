#pragma once

#include <chrono>

#include "plait/frontends/cli/arguments/arguments.h"
#include "plait/frontends/cli/experiment/run_folder.h"
#include "plait/models/experiment/recipe.h"

namespace plait::cli {

struct RunResults {
  const Recipe& recipe;
  const Dataset& data;
  const Result& result;
  std::chrono::steady_clock::time_point start;
  Words cautions;  ///< Why the test figures may mislead, a sentence each.
};

/// Writes the report, the pictures and the metrics into the folder, and prints the figures.
void write_results(const RunResults& run, const RunFolder& folder, const Arguments& arguments);

/// The report of a snapshot, as HTML.
std::string unfinished_report(const RunResults& run, const Arguments& arguments);

}  // namespace plait::cli
