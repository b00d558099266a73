#pragma once

#include "plait/frontends/cli/arguments/arguments.h"
#include "plait/graph/model.h"

namespace plait::cli {

OptionSpec json_option();
OptionSpec profile_option();

/// Lists a command's `own` options, and then those that every command takes.
OptionGroup general_options(std::vector<OptionSpec> own);

/// The model options that --seed, --threads and --profile ask for.
ModelOptions model_options_of(const Arguments& arguments);

/// Prints a line to standard error, unless --quiet is given.
void print_note(const std::string& line, const Arguments& arguments);

/// Prints the table that --profile asks for, if it does, to standard error.
void print_profile(const Execution& execution);

}  // namespace plait::cli
