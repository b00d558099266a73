#pragma once

#include <string>
#include <vector>

#include "plait/graph/base/function_ref.h"
#include "plait/graph/rewrite.h"

namespace plait {

/// A formula that users and exporters write with several ops, and that one op computes faster.
///
/// An idiom is a rewrite rule that autodiff knows too. A gradient is taken before its graph is simplified, and would
/// otherwise keep reading the values inside the formula. Making one registers it, so define each as a global constant:
/// `const Idiom kName = Idiom::of<recognize>("name");`
class Idiom {
 public:
  /// Gives the value to build on in place of one that the formula reads.
  using Operands = FunctionRef<Value(const Value&)>;
  /// If the formula ends at `node`, this builds an equal value from `operand(...)` of what the formula reads. Otherwise
  /// it returns an empty Value.
  using Function = Value (*)(const Value& node, Operands operand);

  template <Function Recognize>
  static Idiom of(std::string name) {
    return {std::move(name), Recognize, [](const Value& node, Rewriter& rewriter) {
              return Recognize(node, [&](const Value& old) { return rewriter[old]; });
            }};
  }

  Idiom(const Idiom&) = delete;
  Idiom& operator=(const Idiom&) = delete;
  ~Idiom();

  /// If an idiom ends at `node`, this appends the faster form to the node's graph, and returns its nodes in topological
  /// order. It returns none if a value inside the formula `is_source`, because the faster form would pass that value
  /// by.
  static std::vector<Value> stand_in_for(const Value& node, FunctionRef<bool(const Value&)> is_source);

 private:
  Idiom(std::string name, Function recognize, RewriteRule::Function rewrite);

  Function recognize_;
  RewriteRule rule_;
};

}  // namespace plait
