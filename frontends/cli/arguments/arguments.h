#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "plait/graph/base/error.h"

namespace plait::cli {

using Words = std::vector<std::string>;

/// The error for a wrong call, as opposed to a failed run or a bad file.
class UsageError : public Error {
 public:
  using Error::Error;
};

template <class... Parts>
[[noreturn]] void fail_usage(const Parts&... parts) {
  throw UsageError(text(parts...));
}

/// Calls `check`. An Error that it throws becomes a UsageError about the option.
template <class Check>
auto as_usage(const std::string& option, const Check& check) {
  try {
    return check();
  } catch (const Error& error) {
    fail_usage(option, ": ", error.what());
  }
}

/// What parsing, help and completion know of an option.
struct OptionSpec {
  std::string name;
  std::string value;  ///< How help shows the value, such as "PATH". It is empty for a switch.
  std::string help;
  Words choices;      ///< The allowed values. An empty list allows any.
  bool many = false;  ///< Whether it takes several values. A switch that does may also take none.
  std::string alias;  ///< An optional second name for the option.
};

struct OptionGroup {
  std::string title;
  std::vector<OptionSpec> options;
};

/// What a command may be given.
struct Syntax {
  std::string name;  ///< The command as it is typed, such as "eval" or "run softmax".
  Words operands;    ///< An operand that may be left out is in brackets: {"MODEL", "[DATA]"}.
  std::vector<OptionGroup> groups;

  /// Finds an option by its name or its alias. Returns null if there is none.
  const OptionSpec* find(const std::string& option) const;
  /// The names and the aliases, with their dashes.
  Words option_names() const;
};

/// The words that follow a command's name, checked against its syntax.
class Arguments {
 public:
  Arguments(const Syntax& syntax, std::span<const std::string> words);

  /// Returns empty text if the operand was left out.
  std::string operand(size_t index) const { return index < operands_.size() ? operands_[index] : ""; }
  bool has(const std::string& option) const { return values_.contains(option); }
  Words values(const std::string& option) const;
  /// Returns empty text if the option was not given.
  std::string value(const std::string& option) const;
  std::optional<int64_t> integer(const std::string& option, int64_t min, int64_t max = INT64_MAX) const;
  /// The option's value, which must be a finite number of 0 or more.
  std::optional<double> amount(const std::string& option) const;

  /// Gives an option these values, unchecked.
  void set(const std::string& option, Words values) { values_[option] = std::move(values); }

  /// The whole call, quoted so that a shell would repeat it.
  const std::string& command_line() const { return command_line_; }

 private:
  void add_option(const OptionSpec& spec, const Words& values);

  Words operands_;
  std::map<std::string, Words> values_;
  std::string command_line_;
};

/// The options with their help, group by group.
std::string describe_options(const Syntax& syntax);

}  // namespace plait::cli
