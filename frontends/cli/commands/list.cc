#include "plait/frontends/cli/arguments/shared_options.h"
#include "plait/frontends/cli/commands/commands.h"
#include "plait/frontends/cli/experiment/metrics.h"
#include "plait/frontends/cli/terminal/console.h"

namespace plait::cli {
namespace {

void list_recipes(const Arguments& arguments) {
  Metrics summaries;
  Rows rows;
  for (const Recipe* recipe : recipes()) {
    summaries.push_back({recipe->name, recipe->summary});
    rows.push_back({recipe->name, recipe->summary});
  }
  print(arguments.has("json") ? to_json(summaries) : tabulate(rows));
}

}  // namespace

Command list_command() {
  return {.syntax = {"list", {}, {general_options({json_option()})}},
          .summary = "Name the recipes that 'plait run' knows",
          .action = list_recipes};
}

}  // namespace plait::cli
