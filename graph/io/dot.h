#pragma once

#include <string>

#include "plait/graph/graph.h"

namespace plait {

/// A drawing of the graph in Graphviz's language: each node with its name, op, attributes and shape.
std::string to_dot(const Graph& graph);

}  // namespace plait
