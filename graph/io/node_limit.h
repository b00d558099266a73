#pragma once

#include <string_view>

namespace plait {

/// Throws if a serialized protobuf message under 2 GiB holds more nodes than a graph may, where the nodes are the field
/// `nodes_field` of its field `graph_field`. It allocates nothing, while parsing takes some 100 bytes for each node.
void check_node_count(std::string_view message, int graph_field, int nodes_field);

}  // namespace plait
