#include "plait/frontends/cli/arguments/arguments.h"

#include <algorithm>
#include <boost/program_options.hpp>

#include "plait/frontends/cli/terminal/words.h"

namespace plait::cli {
namespace {

namespace po = boost::program_options;

std::vector<po::option> split_into_options(const Syntax& syntax, std::span<const std::string> words) {
  po::options_description description;
  for (const std::string& name : syntax.option_names()) {
    const OptionSpec& spec = *syntax.find(name.substr(2));
    // Boost is told that every value is optional, because it would otherwise take the next option for a missing value.
    auto* semantic = po::value<Words>()->implicit_value({}, "");
    if (spec.many) {
      semantic->multitoken();
    } else if (spec.value.empty()) {
      semantic->zero_tokens();
    }
    description.add_options()(name.substr(2).c_str(), semantic);
  }
  // Without short options, -1 is a value. Without guessing, a new option cannot change what an old call means.
  constexpr int kStyle = po::command_line_style::allow_long | po::command_line_style::long_allow_adjacent |
                         po::command_line_style::long_allow_next;
  try {
    po::command_line_parser parser(Words(words.begin(), words.end()));
    return parser.options(description).style(kStyle).allow_unregistered().run().options;
  } catch (const po::error& error) {
    fail_usage(error.what());
  }
}

[[noreturn]] void refuse_option(const Syntax& syntax, const std::string& word) {
  if (word == "--model" && std::ranges::count(syntax.operands, "MODEL") > 0) {
    fail_usage("the model goes without --model: plait ", syntax.name, " ", join(syntax.operands, " "));
  }
  fail_usage(syntax.name, " has no option ", word, "; ",
             suggestion(word, syntax.option_names()).value_or("see 'plait " + syntax.name + " --help'"));
}

}  // namespace

const OptionSpec* Syntax::find(const std::string& option) const {
  for (const OptionGroup& group : groups) {
    for (const OptionSpec& spec : group.options) {
      if (!option.empty() && (option == spec.name || option == spec.alias)) return &spec;
    }
  }
  return nullptr;
}

Words Syntax::option_names() const {
  Words names;
  for (const OptionGroup& group : groups) {
    for (const OptionSpec& spec : group.options) {
      names.push_back("--" + spec.name);
      if (!spec.alias.empty()) names.push_back("--" + spec.alias);
    }
  }
  return names;
}

Arguments::Arguments(const Syntax& syntax, std::span<const std::string> words) : command_line_("plait " + syntax.name) {
  for (const std::string& word : words) command_line_ += " " + shell_quoted(word);
  for (const po::option& option : split_into_options(syntax, words)) {
    const std::string& word = option.original_tokens.at(0);
    if (option.position_key < 0) {
      const OptionSpec* spec = syntax.find(option.string_key);
      if (spec == nullptr) refuse_option(syntax, "--" + option.string_key);
      add_option(*spec, option.value);
    } else if (word.starts_with('-')) {
      refuse_option(syntax, word);
    } else if (word.empty() || operands_.size() == syntax.operands.size()) {
      fail_usage("unexpected argument '", word, "'; see 'plait ", syntax.name, " --help'");
    } else {
      operands_.push_back(word);
    }
  }
  if (operands_.size() < syntax.operands.size() && !syntax.operands[operands_.size()].starts_with('[')) {
    fail_usage(syntax.operands[operands_.size()], " is missing: plait ", syntax.name, " ", join(syntax.operands, " "));
  }
}

void Arguments::add_option(const OptionSpec& spec, const Words& values) {
  const bool is_switch = spec.value.empty();
  if (!is_switch && !spec.many && has(spec.name)) fail_usage("--", spec.name, " is given twice");
  if ((!is_switch && values.empty()) || std::ranges::count(values, "") > 0) {
    fail_usage("--", spec.name, " needs a value");
  }
  Words& kept = values_[spec.name];
  for (const std::string& value : values) {
    if (!spec.choices.empty() && std::ranges::count(spec.choices, value) == 0) {
      fail_usage("--", spec.name, " must be one of ", join(spec.choices, ", "), ", not '", value, "'");
    }
    kept.push_back(value);
  }
}

Words Arguments::values(const std::string& option) const { return has(option) ? values_.at(option) : Words(); }

std::string Arguments::value(const std::string& option) const { return has(option) ? values_.at(option).at(0) : ""; }

std::optional<int64_t> Arguments::integer(const std::string& option, int64_t min, int64_t max) const {
  if (!has(option)) return std::nullopt;
  return as_usage("--" + option, [&] { return parse_integer(value(option), min, max); });
}

std::optional<double> Arguments::amount(const std::string& option) const {
  if (!has(option)) return std::nullopt;
  return as_usage("--" + option, [&] { return parse_real(value(option), kNotNegative); });
}

std::string describe_options(const Syntax& syntax) {
  constexpr unsigned kLineLength = 100;
  constexpr unsigned kMinHelpLength = 62;
  po::options_description all(kLineLength, kMinHelpLength);
  for (const OptionGroup& group : syntax.groups) {
    if (group.options.empty()) continue;
    po::options_description description(group.title, kLineLength, kMinHelpLength);
    for (const OptionSpec& spec : group.options) {
      const std::string value = spec.choices.empty() || spec.value.empty() ? spec.value : join(spec.choices, "|");
      const std::string help = spec.alias.empty() ? spec.help : spec.help + ". Also --" + spec.alias;
      auto* semantic = po::value<Words>()->value_name(value);
      description.add_options()(spec.name.c_str(), value.empty() ? semantic->zero_tokens() : semantic, help.c_str());
    }
    all.add(description);
  }
  return text(all);
}

}  // namespace plait::cli
