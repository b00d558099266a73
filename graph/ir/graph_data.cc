#include "plait/graph/ir/graph_data.h"

#include <algorithm>

#include "plait/graph/base/fork_safe_mutex.h"
#include "plait/graph/op.h"

namespace plait {

Value GraphData::add(Node node, const std::vector<Value>& inputs, bool goes_last) {
  int last_input = -1;
  node.inputs.clear();
  for (const Value& input : inputs) last_input = std::max(last_input, node.inputs.emplace_back(input.node().id));

  const std::lock_guard lock(fork_safe_mutex(this));
  const auto vacant = goes_last ? vacant_ids_.end() : vacant_ids_.upper_bound(last_input);
  NodeEntry& entry = place(std::move(node), vacant == vacant_ids_.end() ? static_cast<int>(entries_.size()) : *vacant);
  fresh_.push_back(&entry);
  return {shared_from_this(), &entry};
}

NodeEntry& GraphData::place(Node node, int id) {
  static std::atomic<uint64_t> next_serial = 1;
  if (id == std::ssize(entries_)) entries_.emplace_back();
  vacant_ids_.erase(id);
  NodeEntry& entry = *(entries_[id] = std::make_unique<NodeEntry>());
  entry.node = std::move(node);
  entry.node.id = id;
  entry.serial = entry.origin = next_serial++;
  for (const int input : entry.node.inputs) entry.inputs.emplace_back(entries_[input].get())->add_reference();
  if (const std::optional<int64_t> stream = stream_of(entry.node)) streams_.insert(*stream);
  return entry;
}

void GraphData::drop_reference(NodeEntry& entry) {
  if (entry.is(NodeLifetime::permanent)) return;
  for (int count = entry.references; count > 1;) {
    if (entry.references.compare_exchange_weak(count, count - 1)) return;
  }
  // The last reference goes under the lock, since another thread may be making a new handle from the node's id.
  const std::lock_guard lock(fork_safe_mutex(this));
  --entry.references;
  remove_if_unused(entry);
}

void GraphData::remove_if_unused(NodeEntry& entry) {
  const auto is_unused = [](const NodeEntry& other) {
    return other.references == 0 && other.is(NodeLifetime::temporary);
  };
  if (!is_unused(entry)) return;
  for (std::vector<NodeEntry*> unused{&entry}; !unused.empty();) {
    const std::unique_ptr<NodeEntry> removed = std::move(entries_[unused.back()->node.id]);
    unused.pop_back();
    vacant_ids_.insert(removed->node.id);
    if (const std::optional<int64_t> stream = stream_of(removed->node)) streams_.erase(streams_.find(*stream));
    for (NodeEntry* input : removed->inputs) {
      if (!input->is(NodeLifetime::permanent) && --input->references == 0 && is_unused(*input)) unused.push_back(input);
    }
  }
  while (!entries_.empty() && !entries_.back()) {
    entries_.pop_back();
    vacant_ids_.erase(static_cast<int>(entries_.size()));
  }
}

void GraphData::make_fresh_nodes(NodeLifetime lifetime) {
  const std::lock_guard lock(fork_safe_mutex(this));
  // The newest come first, so that removing a node never removes one that is still on the list.
  for (; !fresh_.empty(); fresh_.pop_back()) {
    NodeLifetime expected = NodeLifetime::fresh;
    if (fresh_.back()->lifetime.compare_exchange_strong(expected, lifetime)) remove_if_unused(*fresh_.back());
  }
}

int GraphData::size() const {
  const std::lock_guard lock(fork_safe_mutex(this));
  return static_cast<int>(entries_.size());
}

Value GraphData::value_at(int id) {
  if (!entries_[id]) {
    place({.op = constant_op_, .attributes = {{"values", Tensor::scalar(0)}}}, id).lifetime = NodeLifetime::temporary;
  }
  return {shared_from_this(), entries_[id].get()};
}

Value GraphData::at(int id) {
  const std::lock_guard lock(fork_safe_mutex(this));
  if (id < 0 || id >= std::ssize(entries_)) fail("a graph of ", entries_.size(), " nodes has no node ", id);
  Value value = value_at(id);
  value.entry_->make_permanent();
  return value;
}

std::vector<Value> GraphData::nodes(const Op* op) {
  std::vector<Value> found;
  const std::lock_guard lock(fork_safe_mutex(this));
  for (int id = 0; id < std::ssize(entries_); ++id) {
    if (op == nullptr || (entries_[id] && entries_[id]->node.op == op)) found.push_back(value_at(id));
  }
  return found;
}

std::optional<int64_t> GraphData::stream_of(const Node& node) {
  const auto found = node.attributes.find("stream");
  const auto* stream = found == node.attributes.end() ? nullptr : std::get_if<int64_t>(&found->second);
  return stream != nullptr && node.op->is_random() ? std::optional(*stream) : std::nullopt;
}

bool GraphData::uses_stream(int64_t stream) const {
  const std::lock_guard lock(fork_safe_mutex(this));
  return streams_.contains(stream);
}

int64_t GraphData::unused_stream() const {
  int64_t stream = size();
  while (uses_stream(stream)) ++stream;
  return stream;
}

void GraphData::rename(const Value& value, const std::string& name) {
  const std::string old = std::exchange(value.entry_->node.name, name);
  names.erase(old);
  names[name] = value.id();
  if (output_names.erase(old) == 0) return;
  output_names.insert(name);
  std::ranges::replace(outputs, std::pair(old, value.id()), std::pair(name, value.id()));
}

std::shared_ptr<GraphData> GraphData::clone() {
  // No other thread can see the copy yet, so it needs no lock.
  auto copy = std::make_shared<GraphData>(*constant_op_);
  for (const Value& value : nodes()) {
    NodeEntry& entry = copy->place(value.node(), value.node().id);
    entry.origin = value.entry_->origin;
    entry.make_permanent();
  }
  copy->names = names;
  copy->outputs = outputs;
  copy->output_names = output_names;
  copy->loss = loss;
  return copy;
}

}  // namespace plait
