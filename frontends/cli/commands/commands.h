#pragma once

#include <functional>

#include "plait/frontends/cli/arguments/arguments.h"

namespace plait {
struct Recipe;
}

namespace plait::cli {

struct Command {
  Syntax syntax;
  std::string summary;  ///< One line that says what the command does.
  std::string details;  ///< Paragraphs for its help, broken into lines.
  std::function<void(const Arguments&)> action;
};

Command list_command();
/// The command `plait run`, before a recipe is named.
Command run_command();
Command recipe_command(const Recipe& recipe);
Command train_command();
Command eval_command();
Command predict_command();
Command generate_command();
Command gradcheck_command();
Command show_command();
Command convert_command();

Words command_names();
Words recipe_names();

/// The command that `words` start with, whose name is then dropped from them.
Command take_command(std::span<const std::string>& words);

/// What `plait --help` prints.
std::string overview();
/// What `plait COMMAND --help` prints.
std::string help_for(const Command& command);

/// The completions of the last of the words after `plait`. There are none for a path or a number.
Words completions(std::span<const std::string> words);

}  // namespace plait::cli
