#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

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
};

/// Values for some options, by name. Several values for one option ask for a sweep.
using Settings = std::map<std::string, std::vector<std::string>>;

}  // namespace plait
