#include "plait/graph/value.h"

#include "plait/graph/ir/graph_data.h"
#include "plait/graph/op.h"

namespace plait {

Value::Value(std::shared_ptr<GraphData> graph, NodeEntry* entry) : graph_(std::move(graph)), entry_(entry) {
  if (entry_ != nullptr) entry_->add_reference();
}

Value& Value::operator=(Value other) noexcept {
  graph_.swap(other.graph_);
  std::swap(entry_, other.entry_);
  return *this;
}

Value::~Value() {
  if (entry_ != nullptr) graph_->drop_reference(*entry_);
}

const Node& Value::node() const {
  if (entry_ == nullptr) fail("this Value is empty: no graph has made it");
  return entry_->node;
}

int Value::id() const {
  if (entry_ == nullptr) return -1;
  entry_->make_permanent();
  return entry_->node.id;
}

Value Value::input(size_t index) const {
  if (index >= input_count()) fail(*this, " has no input ", index);
  return {graph_, entry_->inputs[index]};
}

Graph Value::graph() const {
  node();
  return Graph(graph_);
}

std::vector<Value> Value::inputs() const {
  std::vector<Value> values;
  values.reserve(input_count());
  for (size_t index = 0; index < input_count(); ++index) values.push_back(input(index));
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
