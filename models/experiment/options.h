#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plait/models/support/words.h"

namespace plait {

/// One setting that a recipe offers. Its values are text, as a user types them.
struct Option {
  enum class Type {
    integer,
    real,
    text,
    flag,  ///< The value is "true" or "false".
    file,  ///< The value is a path, whose contents the caller puts in `Session::files`.
  };

  std::string name;
  Type type = Type::text;
  std::string default_value;  ///< If this is empty, the option may be left without a value.
  std::string help;
  std::vector<std::string> choices;  ///< The allowed values. An empty list allows any.
  /// Throws an Error that says what is wrong with a value.
  std::function<void(const std::string& value)> check;
  std::string alias;  ///< An optional second name for the option.
  /// The phases whose results do not depend on this option. A sweep over the option runs them only once.
  std::vector<std::string> unused_by;
};

using Options = std::vector<Option>;

Options operator+(Options first, const Options& second);

/// Declares that these phases do not depend on the options. The name "codes" also covers "codes-1", "codes-2", ...
Options unused_by(const std::vector<std::string>& phases, Options options);

inline constexpr int64_t kMaxCount = 1'000'000'000;

/// An option whose value is a whole number from `min` to kMaxCount.
Option count_option(std::string name, std::optional<int64_t> default_value, std::string help, int64_t min = 1);
Option real_option(std::string name, double default_value, std::string help, const Range& range = kNotNegative);
Option flag_option(std::string name, std::string help);
Option choice_option(std::string name, std::string default_value, std::string help, std::vector<std::string> choices);
Option text_option(std::string name, std::string default_value, std::string help,
                   std::function<void(const std::string&)> check);

/// Returns the value in a standard spelling, so that 1e-3 equals 0.001. Throws if the option does not allow it.
std::string checked_value(const Option& option, const std::string& value);

/// Values for some options, by name. Several values for one option ask for a sweep.
using Settings = std::map<std::string, std::vector<std::string>>;

/// One value for each option. It notes which options have been read, since only those took effect.
class Choices {
 public:
  using Values = std::map<std::string, std::string>;

  /// `given` are checked values, which take the place of the defaults.
  Choices(const Options& options, Values given);

  /// These throw if the option has no value.
  const std::string& word(const std::string& name);
  int64_t integer(const std::string& name);
  double real(const std::string& name);
  bool flag(const std::string& name) { return word(name) == "true"; }
  /// Returns nothing if the option has no value.
  std::optional<int64_t> optional_integer(const std::string& name);

  bool given(const std::string& name) const { return given_.contains(name); }
  /// Changes a default, to suit the data or another option. A given value stays.
  void prefer(const std::string& name, const std::string& value);
  void prefer(const std::string& name, int64_t value) { prefer(name, std::to_string(value)); }
  /// Throws if the option's value is above `max`. This does not count as reading it, so a recipe can check early.
  void limit(const std::string& name, int64_t max, std::string_view reason) const;

  /// Returns "PHASE-NAME" if there is such an option, and otherwise `name`.
  std::string scoped(const std::string& phase, const std::string& name) const;
  /// Returns "PHASE-iterations" if it is given, else "iterations" if that is given, else the phase's default.
  int64_t iterations(const std::string& phase);

  const Values& values() const { return values_; }
  /// The options that have been read, and what they were.
  const Values& read() const { return read_; }

 private:
  Values values_;  ///< An option without a value has empty text.
  Values given_;
  Values read_;
};

}  // namespace plait
