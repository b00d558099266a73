#include "specification.h"

#include <algorithm>
#include <sstream>

namespace plait::bench {

Specification::Specification(std::istream& pairs, const Examples& all_digits, const Execution& how)
    : digits(all_digits), execution(how) {
  for (std::string pair; pairs >> pair;) {
    const size_t equals = pair.find('=');
    if (equals == std::string::npos) fail("'", pair, "' is not of the form name=value");
    values_[pair.substr(0, equals)] = pair.substr(equals + 1);
  }
}

int64_t Specification::operator[](const std::string& name) const {
  const std::vector<int64_t> numbers = counts(name);
  if (numbers.size() != 1) fail(name, "=", word(name), " is not one count");
  return numbers[0];
}

std::vector<int64_t> Specification::counts(const std::string& name) const {
  std::vector<int64_t> numbers;
  std::istringstream parts(word(name));
  for (std::string part; std::getline(parts, part, '/');) {
    int64_t& number = numbers.emplace_back();
    if (!(std::istringstream(part) >> number) || number < 0) fail(name, "=", word(name), " is not a count");
  }
  return numbers;
}

const std::string& Specification::word(const std::string& name) const {
  if (!values_.contains(name)) fail("the specification lacks ", name, "=");
  return values_.at(name);
}

Signature Specification::signature() const {
  std::string layers = word("model");
  std::ranges::replace(layers, '/', ' ');
  return Signature(layers);
}

}  // namespace plait::bench
