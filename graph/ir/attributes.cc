#include "plait/graph/ir/attributes.h"

#include "plait/graph/base/error.h"

namespace plait {

void Attributes::refuse(std::string_view name) { fail("the attribute '", name, "' is missing or has the wrong type"); }

std::string to_string(const Attribute& attribute) {
  return std::visit(
      []<class T>(const T& value) {
        if constexpr (std::is_same_v<T, Dims>) {
          return to_string(value);
        } else {
          return text(value);
        }
      },
      attribute);
}

}  // namespace plait
