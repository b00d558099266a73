#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "plait/graph/value.h"

namespace plait {

/// One call of a `shared_layer`. While it lives, declaring again what an earlier call declared gives the same value.
class SharedCall {
 public:
  /// `declared` has the parameters and states of the earlier calls, and gains those of this one.
  explicit SharedCall(std::vector<Value>& declared);
  SharedCall(const SharedCall&) = delete;
  SharedCall& operator=(const SharedCall&) = delete;
  ~SharedCall();

  /// Whether one of this thread's calls may have `value` again. If so, the value must have this shape.
  static bool reuses(const Value& value, const Shape& shape);
  /// Adds a new parameter or state to all of this thread's calls, and returns it.
  static Value record(const Value& value);

 private:
  std::vector<Value>& declared_;
  size_t earlier_;
};

/// Wraps a function that declares parameters or states, so that all its calls in one graph use those of the first:
/// `auto encode = shared_layer([](const Value& x) { return relu(dense(x, "encoder", 64)); });`
template <class Function>
auto shared_layer(Function function) {
  return [function = std::move(function), declared = std::make_shared<std::vector<Value>>()](auto&&... arguments) {
    const SharedCall call(*declared);
    return function(std::forward<decltype(arguments)>(arguments)...);
  };
}

}  // namespace plait
