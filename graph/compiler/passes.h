#pragma once

#include <vector>

#include "plait/graph/compiler/rewrite.h"

namespace plait {

// Each pass builds its outputs again in a new graph, and returns their new versions. The old graph is only read.

/// Keeps only what the outputs are computed from.
std::vector<Value> remove_dead_code(const std::vector<Value>& outputs);

/// Makes one node of those that have the same op, inputs and attributes.
std::vector<Value> merge_common_subexpressions(const std::vector<Value>& outputs);

/// Computes the nodes that read only constants, unless that would make a constant larger.
std::vector<Value> fold_constants(const std::vector<Value>& outputs, const Target& target);

/// Offers each node once to the registered rewrite rules. Sets `changed` if one applied.
std::vector<Value> apply_rewrite_rules(const std::vector<Value>& outputs, const Target& target, bool& changed,
                                       RewriteRule::When when = RewriteRule::When::first);

/// All of the above, until the rules find nothing more.
std::vector<Value> simplify(const std::vector<Value>& outputs, const Target& target);

}  // namespace plait
