#include "plait/graph/base/dtype.h"

#include <ostream>

namespace plait {

std::ostream& operator<<(std::ostream& out, DType dtype) {
  return visit(dtype, [&]<class T>(T) -> std::ostream& {
    return out << (std::is_floating_point_v<T> ? "float" : std::is_signed_v<T> ? "int" : "uint") << 8 * sizeof(T);
  });
}

}  // namespace plait
