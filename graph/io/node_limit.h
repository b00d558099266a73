#pragma once

// Parsing takes over 100 bytes of memory for each nested protobuf message, however short it is. These checks scan a
// serialized message of under 2 GiB first, without allocating.

#include <string_view>

namespace google::protobuf {
class Descriptor;
}

namespace plait {

/// Throws if the message holds more nodes than a graph may. The nodes are the field `nodes_field` of its `graph_field`.
void check_node_count(std::string_view message, int graph_field, int nodes_field);

/// Throws if the message holds more nested messages than a meaningful file of its size can.
void check_message_density(std::string_view message, const google::protobuf::Descriptor& type);

}  // namespace plait
