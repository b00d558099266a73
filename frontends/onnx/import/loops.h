#pragma once

#include <map>

#include "plait/frontends/onnx/import/node.h"

namespace plait::onnx_files {

/// Works like `scan` in ONNX's layout: sequences and outputs have time first, and the batch may be any axis. `scan`
/// needs a batch axis, so the loop is unrolled unless all its states and sequences have one.
CellResult run_loop(const ImportNode& node, const Cell& cell, const Values& initial, const Values& sequences,
                    const ScanOptions& options);

/// The body of a Scan or a Loop. It is imported once, on inputs of the graph that stand for its arguments, and its
/// nodes are then copied for the real ones.
class TracedBody {
 public:
  /// New values for some of the body's, by id.
  using Replacements = std::map<int, Value>;

  /// The arguments are shaped like `examples`, whose types must be listed.
  TracedBody(const ImportNode& node, const Results& examples);

  /// Makes `value` replace an argument.
  void bind(size_t argument, const Value& value, Replacements& replacements) const;
  /// Lists the arguments and the noise that `wanted` need, and all between them and `wanted`, in topological order.
  /// A value that is replaced counts as an argument.
  Values varying(const Values& wanted, const Replacements& replacements = {}) const;
  /// Builds `wanted` again, from the replacements.
  Values copy(const Values& wanted, Replacements replacements) const;

  Values arguments;  ///< They have their batch axes first.
  Results results;   ///< There are none if the body has a problem, which has been reported.

 private:
  int first_id_;
};

}  // namespace plait::onnx_files
