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
