#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plait/graph/op.h"

namespace plait {

/// What a rewrite rule sees of the pass that calls it. The pass builds a new graph from an old one, node by node.
class Rewriter {
 public:
  /// `nodes` are the ancestors of `outputs`. They and the target must outlive the rewriter.
  Rewriter(const Target& target, const std::vector<Value>& nodes, const std::vector<Value>& outputs);

  const Target& target() const { return target_; }
  Graph& graph() { return graph_; }

  /// The new graph's version of an old node that the pass has already been through.
  Value operator[](const Value& old) const { return copies_[old.id()]; }
  /// The new versions of an old node's inputs.
  std::vector<Value> inputs(const Value& old) const;
  /// Whether an old node has just one reader, so that absorbing it into that reader repeats no work.
  bool used_once(const Value& old) const { return uses_[old.id()] == 1; }
  /// The old nodes that read an old node, once for each use. An empty Value stands for its use as an output.
  const std::vector<Value>& readers(const Value& old) const;

  /// The candidate that an old node would probably get if it were left as it is, if its op offers any.
  std::optional<KernelCandidate> likely_kernel(const Value& old) const;

  /// The old node's op and attributes, applied to the new versions of its inputs.
  Value copy(const Value& old);
  void record(const Value& old, Value replacement) { copies_[old.id()] = std::move(replacement); }

 private:
  const Target& target_;
  Graph graph_;
  std::vector<Value> copies_;
  std::vector<int> uses_;
  const std::vector<Value>& nodes_;
  mutable std::optional<int64_t> activations_;       // Few passes need this count.
  mutable std::vector<std::vector<Value>> readers_;  // Few need these either.
};

/// A cheaper way to compute some nodes. Constructing a rule registers it, so define each as a global constant.
/// The rules of a pass are tried on each node in the order of their names, and the first that applies wins.
class RewriteRule {
 public:
  /// Looks at an old node, and returns a new one of the same type and values, or a null Value to leave it.
  using Function = Value (*)(const Value& node, Rewriter& rewriter);

  enum class Pass : uint8_t {
    simplify,  ///< The rule is algebra that pays on every machine and at every batch size. It is applied repeatedly.
    lower,     ///< The rule depends on the target. It is applied once, to the simplified graph.
  };

  RewriteRule(std::string name, Function rewrite) : RewriteRule(std::move(name), Pass::simplify, rewrite) {}
  RewriteRule(std::string name, Pass pass, Function rewrite);
  RewriteRule(const RewriteRule&) = delete;
  RewriteRule& operator=(const RewriteRule&) = delete;
  ~RewriteRule();

  const std::string& name() const { return name_; }
  Value operator()(const Value& node, Rewriter& rewriter) const { return rewrite_(node, rewriter); }

  /// The rules of one pass, in the order in which they are tried.
  static std::vector<const RewriteRule*> of(Pass pass);

 private:
  std::string name_;
  Pass pass_;
  Function rewrite_;
};

}  // namespace plait
