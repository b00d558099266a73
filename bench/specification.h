#pragma once

#include <plait/plait.h>

#include <istream>
#include <map>
#include <string>
#include <vector>

namespace plait::bench {

inline constexpr int64_t kClasses = 10;

/// A workload's settings, written as name=value, and what every kind of workload is built with.
class Specification {
 public:
  Specification(std::istream& pairs, const Examples& all_digits, const Execution& how);

  /// A count.
  int64_t operator[](const std::string& name) const;
  /// Counts with slashes between them.
  std::vector<int64_t> counts(const std::string& name) const;
  /// Whether the name is given, and is not 0.
  bool flag(const std::string& name) const { return values_.contains(name) && (*this)[name] != 0; }
  const std::string& word(const std::string& name) const;
  Signature signature() const;

  const Examples& digits;
  const Execution& execution;

 private:
  std::map<std::string, std::string> values_;
};

}  // namespace plait::bench
