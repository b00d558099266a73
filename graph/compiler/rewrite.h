#pragma once

#include <optional>
#include <vector>

#include "plait/graph/op.h"

namespace plait {

/// What a program is being compiled for.
struct Target {
  DType precision = DType::float32;
  int64_t batch = 0;
  bool training = false;
  int threads = 1;

  /// For rows that are spread among workers. `batch` is then only about what each has, and is the same for all of them,
  /// so that they make the same choices.
  struct Spread {
    int64_t whole_batch = 0;
    int64_t most_rows = 0;  ///< That this worker will have.

    bool operator==(const Spread& other) const = default;
  };
  std::optional<Spread> spread;

  int64_t whole_batch() const { return spread ? spread->whole_batch : batch; }
  int64_t most_rows() const { return spread ? spread->most_rows : batch; }

  bool operator==(const Target& other) const = default;
};

/// What a rewrite rule sees of the pass that calls it. The pass builds a new graph from an old one, node by node.
class Rewriter {
 public:
  /// `nodes` are the ancestors of `outputs`.
  Rewriter(const Target& target, const std::vector<Value>& nodes, const std::vector<Value>& outputs);

  const Target& target() const { return target_; }
  Graph& graph() { return graph_; }

  /// The new graph's version of an old node that the pass has already been through.
  Value operator[](const Value& old) const { return copies_[old.id()]; }
  /// The new versions of an old node's inputs.
  std::vector<Value> inputs(const Value& old) const;
  /// Whether an old node has just one reader, so that absorbing it into that reader repeats no work.
  bool used_once(const Value& old) const { return uses_[old.id()] == 1; }

  /// The elements of all old nodes that follow the batch, but for inputs and views.
  int64_t computed_for_batch() const { return computed_for_batch_; }

  /// The old node's op and attributes, applied to the new versions of its inputs.
  Value copy(const Value& old);
  void record(const Value& old, Value replacement) { copies_[old.id()] = std::move(replacement); }

 private:
  Target target_;
  Graph graph_;
  std::vector<Value> copies_;
  std::vector<int> uses_;
  int64_t computed_for_batch_ = 0;
};

/// A cheaper way to compute some nodes, which an op brings with it. Constructing one registers it.
class RewriteRule {
 public:
  /// Looks at an old node, and returns a new one of the same type and values, or a null Value to leave it.
  using Function = Value (*)(const Value& node, Rewriter& rewriter);

  enum class When : uint8_t {
    first,
    last,  ///< When the first rules find nothing more: for a rule whose result would hide their patterns.
  };

  explicit RewriteRule(Function function, When when = When::first);

  static const std::vector<Function>& all(When when);
};

}  // namespace plait
