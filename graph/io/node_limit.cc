#include "plait/graph/io/node_limit.h"

#include <google/protobuf/wire_format_lite.h>

#include "plait/graph/base/function_ref.h"
#include "plait/graph/graph.h"

namespace plait {
namespace {

/// Calls `visit` with each nested message of that field number, up to any damage, which is left for the parser to find.
void for_each_nested(std::string_view message, int field, FunctionRef<void(std::string_view)> visit) {
  using Wire = google::protobuf::internal::WireFormatLite;
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(message.data()),
                                                static_cast<int>(message.size()));
  while (const uint32_t tag = stream.ReadTag()) {
    if (tag == Wire::MakeTag(field, Wire::WIRETYPE_LENGTH_DELIMITED)) {
      int size = 0;
      if (!stream.ReadVarintSizeAsInt(&size)) return;
      visit(message.substr(stream.CurrentPosition(), size));
      if (!stream.Skip(size)) return;
    } else if (!Wire::SkipField(&stream, tag)) {
      return;
    }
  }
}

}  // namespace

void check_node_count(std::string_view message, int graph_field, int nodes_field) {
  int64_t count = 0;
  for_each_nested(message, graph_field,
                  [&](std::string_view graph) { for_each_nested(graph, nodes_field, [&](auto) { ++count; }); });
  if (count > kMaxNodes) fail("it has ", count, " nodes; the limit is ", kMaxNodes);
}

}  // namespace plait
