#pragma once

#include <map>
#include <string>
#include <vector>

#include "plait/graph/rewrite.h"

namespace plait {

// Each pass builds its outputs again in a new graph, and returns their new versions. The old graph is only read.

/// Keeps only what the outputs are computed from.
std::vector<Value> remove_dead_code(const std::vector<Value>& outputs);

/// Makes one node of those that have the same op, inputs and attributes.
std::vector<Value> merge_common_subexpressions(const std::vector<Value>& outputs);

/// Computes the nodes that read only constants, unless that would make a constant larger.
std::vector<Value> fold_constants(const std::vector<Value>& outputs, const Target& target);

/// How often each rewrite rule has been applied, by name.
using RuleCounts = std::map<std::string, int>;

/// Folds constants, merges common subexpressions and applies the rules of `Pass::simplify`, until no rule applies.
std::vector<Value> simplify(const std::vector<Value>& outputs, const Target& target, RuleCounts& counts);

/// Offers each node once to the rules of `Pass::lower`, and simplifies what they have built.
std::vector<Value> lower(const std::vector<Value>& outputs, const Target& target, RuleCounts& counts);

}  // namespace plait
