#include "plait/frontends/cli/arguments/shared_options.h"

#include "plait/frontends/cli/terminal/console.h"
#include "plait/frontends/cli/terminal/words.h"
#include "plait/graph/runtime/profile.h"

namespace plait::cli {

OptionSpec json_option() { return {"json", "", "Print the results as one flat JSON object"}; }

OptionSpec profile_option() { return {"profile", "", "Print the time, GFLOP/s and memory of each stage and kernel"}; }

OptionGroup general_options(std::vector<OptionSpec> own) {
  own.push_back({"seed", "N", "Decides all random numbers (default: 1)"});
  own.push_back({"threads", "N", "How many threads to use (default: one for each logical processor)"});
  own.push_back({"quiet", "", "Print no progress and no notes"});
  own.push_back({"help", "", "Print this help"});
  return {"Options", std::move(own)};
}

ModelOptions model_options_of(const Arguments& arguments) {
  ModelOptions options;
  options.seed = arguments.integer("seed", 0).value_or(options.seed);
  options.execution.threads = static_cast<int>(arguments.integer("threads", 1, Team::kMaxThreads).value_or(0));
  if (arguments.has("profile")) options.execution.profile = std::make_shared<Profile>();
  return options;
}

void print_note(const std::string& line, const Arguments& arguments) {
  if (!arguments.has("quiet")) print_to_stderr(printable(line) + "\n");
}

void print_profile(const Execution& execution) {
  if (execution.profile) print_to_stderr(text(*execution.profile));
}

}  // namespace plait::cli
