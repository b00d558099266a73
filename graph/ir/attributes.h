#pragma once

#include <map>
#include <string>
#include <string_view>
#include <variant>

#include "plait/graph/ir/body.h"
#include "plait/graph/ir/shape.h"

namespace plait {

using Attribute = std::variant<int64_t, double, std::string, Dims, Shape, Tensor, Body>;

/// A node's settings by name, such as a convolution's stride. They are saved, drawn and compared without the op's help.
class Attributes : public std::map<std::string, Attribute, std::less<>> {
 public:
  using map::map;

  /// Throws if the attribute is absent or of another type.
  template <class T>
  const T& get(std::string_view name) const {
    const auto found = find(name);
    const T* value = found == end() ? nullptr : std::get_if<T>(&found->second);
    if (value == nullptr) refuse(name);
    return *value;
  }

  /// Whether an integer attribute is present and not zero.
  bool flag(std::string_view name) const { return contains(name) && get<int64_t>(name) != 0; }

 private:
  [[noreturn]] static void refuse(std::string_view name);
};

std::string to_string(const Attribute& attribute);

}  // namespace plait
