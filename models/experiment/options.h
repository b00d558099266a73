#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plait/models/support/words.h"

namespace plait {

/// One setting of a recipe, which is `--name` on the command line. Its values are text, as a user types them.
struct Option {
  enum class Type {
    integer,
    real,
    text,
    flag,  ///< "true" or "false".
    file,  ///< A path, whose contents the caller puts in `Session::files`.
  };

  std::string name;
  Type type = Type::text;
  std::string preset;  ///< The default. Where it is empty, the option may be left without a value.
  std::string help;
  std::vector<std::string> choices;  ///< If not empty, the only values.
  /// Throws an Error that says what is wrong with a value.
  std::function<void(const std::string& value)> check;
  std::string alias;  ///< Another name for it on the command line, if not empty.
};

using Options = std::vector<Option>;

Options operator+(Options first, const Options& second);

inline constexpr int64_t kLargestCount = 1'000'000'000;

/// A whole number from `least` to kLargestCount.
Option count_option(std::string name, std::optional<int64_t> preset, std::string help, int64_t least = 1);
Option real_option(std::string name, double preset, std::string help, const Range& range = kNotNegative);
Option flag_option(std::string name, std::string help);
Option choice_option(std::string name, std::string preset, std::string help, std::vector<std::string> choices);
Option text_option(std::string name, std::string preset, std::string help,
                   std::function<void(const std::string&)> check);

/// The value in a standard spelling, so that 1e-3 equals 0.001. Throws for a wrong one.
std::string checked_value(const Option& option, const std::string& value);

/// Values for some options, by name. Several values for one option ask for a sweep.
using Settings = std::map<std::string, std::vector<std::string>>;

/// One value for each option. It notes which have been read, since a stage can depend only on those.
class Choices {
 public:
  using Values = std::map<std::string, std::string>;

  /// `given` are checked values, which take the place of the presets.
  Choices(const Options& options, Values given);

  /// These throw if the option has no value.
  const std::string& word(const std::string& name);
  int64_t integer(const std::string& name);
  double real(const std::string& name);
  bool flag(const std::string& name) { return word(name) == "true"; }
  /// Nothing if the option has no value.
  std::optional<int64_t> optional_integer(const std::string& name);

  bool given(const std::string& name) const { return given_.contains(name); }
  /// Changes a default, to suit the data or another option. A given value stays.
  void prefer(const std::string& name, const std::string& value);
  void prefer(const std::string& name, int64_t value) { prefer(name, std::to_string(value)); }
  /// Refuses a number that the data is too small for. It does not count as reading, so it can be done up front.
  void limit(const std::string& name, int64_t most, std::string_view reason) const;

  /// "`stage`-`name`" if there is such an option, else `name`.
  std::string scoped(const std::string& stage, const std::string& name) const;
  /// A stage's own number if that is given, else --iterations if that is given, else the stage's default.
  int64_t iterations(const std::string& stage);

  const Values& values() const { return values_; }
  /// The options that have been read, and what they were.
  const Values& read() const { return read_; }

 private:
  Values values_;  ///< Empty text for an option without a value.
  Values given_;
  Values read_;
};

}  // namespace plait
