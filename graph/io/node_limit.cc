#include "plait/graph/io/node_limit.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/coded_stream.h>

#include "plait/graph/base/function_ref.h"
#include "plait/graph/graph.h"

namespace plait {
namespace {

/// Calls `visit(number, bytes)` for each length-delimited field. It stops at any damage, which the parser will report.
void for_each_delimited(std::string_view message, FunctionRef<void(int, std::string_view)> visit) {
  enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(message.data()),
                                                static_cast<int>(message.size()));
  while (const uint32_t tag = stream.ReadTag()) {
    const uint32_t type = tag & 7;
    int size = type == kFixed64 ? 8 : type == kFixed32 ? 4 : 0;
    if (uint64_t ignored = 0; type == kVarint && !stream.ReadVarint64(&ignored)) return;
    if (type == kDelimited) {
      if (!stream.ReadVarintSizeAsInt(&size)) return;
      visit(static_cast<int>(tag >> 3), message.substr(stream.CurrentPosition(), size));
    }
    if (!stream.Skip(size)) return;
  }
}

/// No type in graph.proto contains itself, so the recursion is shallow.
int64_t count_nested_messages(std::string_view message, const google::protobuf::Descriptor& type) {
  int64_t count = 0;
  for_each_delimited(message, [&](int number, std::string_view bytes) {
    const google::protobuf::FieldDescriptor* field = type.FindFieldByNumber(number);
    if (field == nullptr) ++count;  // The parser keeps an unknown field as a string of its own.
    if (field != nullptr && field->message_type() != nullptr) {
      count += 1 + count_nested_messages(bytes, *field->message_type());
    }
  });
  return count;
}

}  // namespace

void check_node_count(std::string_view message, int graph_field, int nodes_field) {
  int64_t count = 0;
  for_each_delimited(message, [&](int outer, std::string_view graph) {
    if (outer != graph_field) return;
    for_each_delimited(graph, [&](int inner, std::string_view) { count += inner == nodes_field ? 1 : 0; });
  });
  if (count > kMaxNodes) fail("it has ", count, " nodes; the limit is ", kMaxNodes);
}

void check_message_density(std::string_view message, const google::protobuf::Descriptor& type) {
  // Nodes, attributes and archive entries all have names, so they average more than this.
  constexpr int64_t kMinBytesPerMessage = 5;
  constexpr int64_t kHarmlessMessages = 4096;
  const int64_t count = count_nested_messages(message, type);
  if (count > kHarmlessMessages + std::ssize(message) / kMinBytesPerMessage) {
    fail("altered: its ", message.size(), " bytes hold ", count, " entries, so most of those are empty");
  }
}

}  // namespace plait
