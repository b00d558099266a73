#include "plait/graph/graph.h"

#include <algorithm>

#include "plait/graph/builtins/builtins.h"
#include "plait/graph/ir/graph_data.h"

namespace plait {
namespace {

void check_member(const Graph& graph, const Value& value) {
  if (!value) fail("an argument is an empty Value");
  if (value.graph() != graph) fail(value, " belongs to another graph");
}

void check_shape(const Shape& shape) {
  if (shape.rank() > kMaxAxes) fail("a value may have ", kMaxAxes, " axes, not ", shape.rank());
  if (std::ranges::any_of(shape, [](Dim dim) { return dim.factor < 1; })) {
    fail("each size in ", shape, " must be at least 1");
  }
  shape.count();
}

void check_name_is_free(const GraphData& graph, const std::string& name) {
  if (name.empty()) fail("a name cannot be empty");
  if (graph.names.contains(name)) fail("the name '", name, "' is taken");
}

/// Runs `step`, adding the caller's line and the function's name to any error.
template <class Step>
auto attributed(const GraphData& graph, std::string_view function, Site site, const Step& step) {
  try {
    return step();
  } catch (const Error& error) {
    if (graph.composite_name.empty()) fail(message_prefix(site), function, ": ", error.what());
    fail(message_prefix(graph.composite_site), graph.composite_name, ": ", error.what());
  }
}

std::vector<Value> nodes_of(const Graph& graph, const Op& op) {
  std::vector<Value> found;
  for (int id = 0; id < graph.size(); ++id) {
    if (Value value = graph.at(id); value.is(op)) found.push_back(std::move(value));
  }
  return found;
}

Graph graph_of(const Value& value, std::string_view function, Site site) {
  if (!value) fail(message_prefix(site), function, ": an argument is an empty Value");
  return value.graph();
}

}  // namespace

Graph::Graph() : data_(std::make_shared<GraphData>()) {}

Value Graph::apply(const Op& op, const std::vector<Value>& inputs, Attributes attributes, Site site) {
  Type type = attributed(*data_, op.name(), site, [&] {
    if (size() >= kMaxNodes) fail("a graph may have at most ", kMaxNodes, " nodes");
    for (const Value& input : inputs) check_member(*this, input);
    Type inferred = op.infer({inputs, attributes});
    check_shape(inferred.shape);
    return inferred;
  });
  Node& node = data_->nodes.emplace_back();
  node.op = &op;
  node.inputs.reserve(inputs.size());
  for (const Value& input : inputs) node.inputs.push_back(input.id());
  node.attributes = std::move(attributes);
  node.type = std::move(type);
  node.site = data_->composite_name.empty() ? site : data_->composite_site;
  return {data_, size() - 1};
}

Value Graph::input(const std::string& name, Shape shape, Kind kind, Site site) {
  attributed(*data_, "input", site, [&] { check_name_is_free(*data_, name); });
  Attributes attributes{{"shape", std::move(shape)}};
  if (kind == Kind::integer) attributes["integer"] = int64_t{1};
  return this->name(name, apply(input_op(), {}, std::move(attributes), site));
}

Value Graph::labels(const std::string& name, Site site) { return input(name, {batch}, Kind::integer, site); }

Value Graph::parameter(const std::string& name, Shape shape, Initializer initializer, Site site) {
  return parameter(name, std::move(shape), std::move(initializer), Decay::by_rank, site);
}

Value Graph::parameter(const std::string& name, Shape shape, Initializer initializer, Decay decay, Site site) {
  attributed(*data_, "parameter", site, [&] { check_name_is_free(*data_, name); });
  Attributes attributes{{"shape", std::move(shape)}};
  if (decay != Decay::by_rank) attributes["decayed"] = int64_t{decay == Decay::yes};
  const Value value = apply(parameter_op(), {}, std::move(attributes), site);
  data_->nodes.back().initializer = std::move(initializer);
  return this->name(name, value);
}

Value Graph::constant(const Tensor& values, Site site) {
  return apply(constant_op(), {}, {{"values", values.to(values.dtype()).clone()}}, site);
}

Value Graph::constant(double number, Site site) {
  return apply(constant_op(), {}, {{"values", Tensor::scalar(number)}}, site);
}

Value Graph::batch_size(Site site) { return apply(batch_size_op(), {}, {}, site); }

void Graph::loss(const Arg& value) {
  attributed(*data_, "loss", value.site, [&] {
    check_member(*this, value);
    if (value.type() != Type{}) fail(value, " is not a real scalar; reduce it with sum or mean");
  });
  data_->loss = value.id();
}

Value Graph::loss() const { return data_->loss < 0 ? Value() : at(data_->loss); }

void Graph::output(const std::string& name, const Arg& value) {
  attributed(*data_, "output", value.site, [&] {
    check_member(*this, value);
    if (find(name) != value) check_name_is_free(*data_, name);
  });
  if (!data_->output_names.insert(name).second) return;
  data_->names[name] = value.id();
  data_->outputs.emplace_back(name, value.id());
  if (value.name().empty()) data_->nodes[value.id()].name = name;
}

std::vector<std::pair<std::string, Value>> Graph::outputs() const {
  std::vector<std::pair<std::string, Value>> named;
  named.reserve(data_->outputs.size());
  for (const auto& [name, id] : data_->outputs) named.emplace_back(name, at(id));
  return named;
}

Value Graph::name(const std::string& name, const Arg& value) {
  attributed(*data_, "name", value.site, [&] {
    check_member(*this, value);
    if (value.name() == name && !name.empty()) return;
    if (!value.name().empty()) fail(value, " already has a name");
    check_name_is_free(*data_, name);
  });
  data_->names[name] = value.id();
  data_->nodes[value.id()].name = name;
  return value;
}

Value Graph::find(std::string_view name) const {
  const auto found = data_->names.find(name);
  return found == data_->names.end() ? Value() : at(found->second);
}

Value Graph::operator[](std::string_view name) const {
  if (Value found = find(name)) return found;
  constexpr size_t kLongestList = 200;
  std::string list;
  for (const auto& [known, id] : data_->names) {
    list += (list.empty() ? "" : ", ") + (list.size() < kLongestList ? known : "...");
    if (list.ends_with("...")) break;
  }
  fail("the graph has no value named '", name, "'; it has ", list.empty() ? "no names" : list);
}

int Graph::size() const { return static_cast<int>(data_->nodes.size()); }

Value Graph::at(int id) const {
  if (id < 0 || id >= size()) fail("a graph of ", size(), " nodes has no node ", id);
  return {data_, id};
}

std::vector<Value> Graph::inputs() const { return nodes_of(*this, input_op()); }

std::vector<Value> Graph::parameters() const { return nodes_of(*this, parameter_op()); }

Graph Graph::clone() const { return Graph(std::make_shared<GraphData>(*data_)); }

Decay decay_of(const Value& parameter) {
  if (!parameter.attributes().contains("decayed")) return Decay::by_rank;
  return parameter.attributes().flag("decayed") ? Decay::yes : Decay::no;
}

bool is_decayed(const Value& parameter) {
  const Decay decay = decay_of(parameter);
  return decay == Decay::by_rank ? parameter.rank() >= 2 : decay == Decay::yes;
}

Value apply(const Op& op, const Arg& first, std::vector<Value> others, Attributes attributes) {
  others.insert(others.begin(), first);
  return graph_of(first, op.name(), first.site).apply(op, others, std::move(attributes), first.site);
}

Value apply_mixed(const Op& op, std::initializer_list<Operand> operands) {
  const Site site = operands.begin()->site;
  const auto* first_value = std::ranges::find(operands, false, &Operand::is_number);
  if (first_value == operands.end()) fail(message_prefix(site), op.name(), ": at least one argument must be a Value");
  Graph graph = graph_of(first_value->value, op.name(), site);
  std::vector<Value> inputs;
  for (const Operand& operand : operands) {
    inputs.push_back(operand.is_number ? graph.constant(operand.number, site) : operand.value);
  }
  return graph.apply(op, inputs, {}, site);
}

Composite::Composite(std::string_view name, const Arg& argument)
    : Composite(name, graph_of(argument, name, argument.site), argument.site) {}

Composite::Composite(std::string_view name, const Graph& graph, Site site)
    : graph_(graph.data_), outermost_(graph_->composite_name.empty()) {
  if (!outermost_) return;
  graph_->composite_name = name;
  graph_->composite_site = site;
}

Composite::~Composite() {
  if (outermost_) graph_->composite_name.clear();
}

int Composite::axis(const Value& value, int64_t axis) const {
  if (axis < -value.rank() || axis >= value.rank()) fail(value, " has no axis ", axis);
  return value.shape().axis(axis);
}

std::string Composite::prefix() const { return message_prefix(graph_->composite_site) + graph_->composite_name + ": "; }

}  // namespace plait
