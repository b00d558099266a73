#include <algorithm>

#include "plait/frontends/cli/commands/commands.h"

namespace plait::cli {
namespace {

/// Lists every word that may follow the words `before`.
Words candidates_after(std::span<const std::string> before, bool is_option) {
  if (before.empty()) return is_option ? Words{"--help", "--version"} : command_names();
  if (before.size() == 1 && before[0] == "run") return is_option ? Words{"--help"} : recipe_names();
  const Syntax syntax = take_command(before).syntax;
  if (is_option) return syntax.option_names();
  if (before.empty() || !before.back().starts_with("--")) return {};
  if (syntax.name == "gradcheck" && before.back() == "--model") return recipe_names();
  const OptionSpec* option = syntax.find(before.back().substr(2));
  return option == nullptr ? Words() : option->choices;
}

}  // namespace

Words completions(std::span<const std::string> words) {
  if (words.empty()) return {};
  Words candidates = candidates_after(words.first(words.size() - 1), words.back().starts_with('-'));
  std::erase_if(candidates, [&](const std::string& candidate) { return !candidate.starts_with(words.back()); });
  return candidates;
}

}  // namespace plait::cli
