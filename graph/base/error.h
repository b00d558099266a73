#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

namespace plait {

/// What plait throws for a user's mistake or a bad file. The message is one line that names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A setting that a message tells the user about, with a value to give it or none: `Setting{"task", "regression"}`.
/// The name is that of the option's field in C++.
struct Setting {
  /// How a front end writes a setting for its users.
  using Spelling = std::string (*)(const Setting& setting);

  /// Makes all later messages use this spelling. It is for a program's `main`: the command line spells settings as
  /// flags.
  static void spell_with(Spelling spelling);

  std::string name;
  std::string value = {};
};

/// Prints "`task`" or "`task = regression`", unless the program has chosen another spelling.
std::ostream& operator<<(std::ostream& out, const Setting& setting);

/// The parts as a stream would print them, joined.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  ((out << parts), ...);
  return out.str();
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  throw Error(text(parts...));
}

}  // namespace plait
