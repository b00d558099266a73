#include "plait/frontends/cli/commands/commands.h"

#include <fmt/format.h>

#include "plait/frontends/cli/terminal/words.h"
#include "plait/models/experiment/recipe.h"

namespace plait::cli {
namespace {

std::vector<Command> all_commands() {
  return {list_command(),     run_command(),       train_command(), eval_command(),   predict_command(),
          generate_command(), gradcheck_command(), show_command(),  convert_command()};
}

std::string synopsis(const Syntax& syntax) {
  return syntax.operands.empty() ? syntax.name : syntax.name + " " + join(syntax.operands, " ");
}

Command command_named(const std::string& name) {
  for (Command& command : all_commands()) {
    if (command.syntax.name == name) return std::move(command);
  }
  if (find_recipe(name) != nullptr) fail_usage(name, " is a recipe: plait run ", name);
  if (const auto hint = suggestion(name, {"--version"})) fail_usage("there is no command '", name, "'; ", *hint);
  if (name.starts_with('-')) fail_usage("the command comes before ", name, "; see 'plait --help'");
  fail_usage("there is no command '", name, "'; ", suggestion(name, command_names()).value_or("see 'plait --help'"));
}

const Recipe& recipe_named(const std::string& name) {
  if (const Recipe* recipe = find_recipe(name)) return *recipe;
  if (name.starts_with('-')) fail_usage("a recipe must come before ", name, "; 'plait list' names them");
  fail_usage("there is no recipe '", name, "'; ", suggestion(name, recipe_names()).value_or("'plait list' names them"));
}

}  // namespace

Words command_names() {
  Words names;
  for (const Command& command : all_commands()) names.push_back(command.syntax.name);
  return names;
}

Words recipe_names() {
  Words names;
  for (const Recipe* recipe : recipes()) names.push_back(recipe->name);
  return names;
}

Command take_command(std::span<const std::string>& words) {
  const bool has_recipe = words[0] == "run" && words.size() > 1;
  Command command = has_recipe ? recipe_command(recipe_named(words[1])) : command_named(words[0]);
  words = words.subspan(has_recipe ? 2 : 1);
  return command;
}

std::string overview() {
  std::string commands;
  for (const Command& command : all_commands()) {
    commands += fmt::format("  {:<22}{}\n", synopsis(command.syntax), command.summary);
  }
  return fmt::format(R"(Usage: plait COMMAND [options]

Train neural networks on a CPU, and use them.

Commands:
{}
Examples:
  plait run softmax
  plait train --model 'C:12@9x9 P:2x2,max F' --epochs 3 --out runs/net
  plait predict runs/net/model.plait --data picture.png

'plait COMMAND --help' lists a command's options, and 'plait --version' prints the version.
)",
                     commands);
}

std::string help_for(const Command& command) {
  return fmt::format("Usage: plait {} [options]\n\n{}.\n{}{}", synopsis(command.syntax), command.summary,
                     command.details.empty() ? "" : "\n" + command.details + "\n", describe_options(command.syntax));
}

}  // namespace plait::cli
