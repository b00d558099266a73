#include "plait/graph/value.h"

#include "plait/graph/ir/graph_data.h"
#include "plait/graph/op.h"

namespace plait {

const Node& Value::node() const {
  if (!graph_) fail("this Value is empty: no graph has made it");
  return graph_->nodes[id_];
}

Graph Value::graph() const {
  node();
  return Graph(graph_);
}

std::vector<Value> Value::inputs() const {
  std::vector<Value> values;
  values.reserve(input_count());
  for (const int id : node().inputs) values.emplace_back(graph_, id);
  return values;
}

std::ostream& operator<<(std::ostream& out, const Value& value) {
  if (!value) return out << "an empty Value";
  return out << (value.name().empty() ? value.op().name() : value.name()) << ' ' << value.shape();
}

std::string message_prefix(Site site) {
  if (site.line() == 0) return "";
  const std::string_view path = site.file_name();
  return text(path.substr(path.rfind('/') + 1), ':', site.line(), ": ");
}

}  // namespace plait
