#include "plait/graph/graph.h"

#include <algorithm>
#include <functional>

#include "plait/graph/builtins/builtins.h"
#include "plait/graph/ir/graph_data.h"
#include "plait/graph/shared_layer.h"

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

/// Runs `check`, and adds the caller's line and the function's name to any error. A Composite takes the blame instead.
template <class Check>
auto attributed(const Composite* composite, std::string_view function, Site site, const Check& check) {
  try {
    return check();
  } catch (const Error& error) {
    if (composite != nullptr) composite->fail(error.what());
    fail(message_prefix(site), function, ": ", error.what());
  }
}

/// Returns the parameter or state of this name that a shared layer declared before. If there is none, the name must be
/// free.
Value shared_or_free(const Composite& composite, const Graph& graph, const std::string& name, const Shape& shape) {
  return attributed(&composite, "", {}, [&] {
    if (Value earlier = graph.find(name); SharedCall::reuses(earlier, shape)) return earlier;
    check_name_is_free(GraphData::of(graph), name);
    return Value();
  });
}

/// This thread's living Composites, the outermost first.
thread_local std::vector<const Composite*> open_composites;

Graph graph_of(const Value& value, std::string_view function, Site site) {
  if (!value) fail(message_prefix(site), function, ": an argument is an empty Value");
  return value.graph();
}

}  // namespace

Graph::Graph() : data_(std::make_shared<GraphData>(constant_op())) {}

Value Graph::apply(const Op& op, const std::vector<Value>& inputs, Attributes attributes, Site site) {
  const Composite* composite = Composite::outermost(*this);
  Type type = attributed(composite, op.name(), site, [&] {
    if (size() >= kMaxNodes) fail("a graph may have at most ", kMaxNodes, " nodes");
    for (const Value& input : inputs) {
      check_member(*this, input);
      if (!input.type().results.empty() && &op != &result_op())
        fail(input, " has several results; take one with result_of");
    }
    Type inferred = op.infer({inputs, attributes});
    check_shape(inferred.shape);
    return inferred;
  });
  if (composite != nullptr) site = composite->site_;
  // An input or a parameter goes to the end, because their order is the order in which they were declared.
  const bool goes_last = &op == &input_op() || &op == &parameter_op();
  return data_->add({.op = &op, .attributes = std::move(attributes), .type = std::move(type), .site = site}, inputs,
                    goes_last);
}

Value Graph::input(const std::string& name, Shape shape, Kind kind, Site site) {
  attributed(Composite::outermost(*this), "input", site, [&] { check_name_is_free(*data_, name); });
  Attributes attributes{{"shape", std::move(shape)}};
  if (kind == Kind::integer) attributes["integer"] = int64_t{1};
  return this->name(name, apply(input_op(), {}, std::move(attributes), site));
}

Value Graph::labels(const std::string& name, Site site) { return input(name, {batch}, Kind::integer, site); }

Value Graph::parameter(const std::string& name, Shape shape, Initializer initializer, Site site) {
  return parameter(name, std::move(shape), std::move(initializer), Decay::by_rank, site);
}

Value Graph::parameter(const std::string& name, Shape shape, Initializer initializer, Decay decay, Site site) {
  const Composite composite("parameter", *this, site);
  if (Value earlier = shared_or_free(composite, *this, name, shape)) return earlier;
  Attributes attributes{{"shape", std::move(shape)}};
  if (decay != Decay::by_rank) attributes["decayed"] = int64_t{decay == Decay::yes};
  const Value value = apply(parameter_op(), {}, std::move(attributes), site);
  GraphData::entry_of(value).node.initializer = std::move(initializer);
  return SharedCall::record(this->name(name, value));
}

Value Graph::state(const std::string& name, Shape shape, Initializer initializer, Site site) {
  const Composite composite("state", *this, site);
  if (Value earlier = shared_or_free(composite, *this, name, shape)) return earlier;
  const Value value =
      apply(parameter_op(), {}, {{"shape", std::move(shape)}, {"decayed", int64_t{0}}, {"state", int64_t{1}}});
  GraphData::entry_of(value).node.initializer = std::move(initializer);
  return SharedCall::record(this->name(name, value));
}

void Graph::update(const Arg& state, const Value& value, const UpdateOptions& options) {
  const Value with = options.with ? options.with : Value(state);
  GraphData::entry_of(apply(update_op(), {value, state, with}, {{"rate", options.rate}}, state.site)).make_permanent();
}

Value Graph::constant(const Tensor& values, Site site) {
  return apply(constant_op(), {}, {{"values", values.to(values.dtype()).clone()}}, site);
}

Value Graph::constant(double number, Site site) {
  return apply(constant_op(), {}, {{"values", Tensor::scalar(number)}}, site);
}

Value Graph::batch_size(Site site) { return apply(batch_size_op(), {}, {}, site); }

void Graph::loss(const Arg& value) {
  attributed(Composite::outermost(*this), "loss", value.site, [&] {
    check_member(*this, value);
    if (value.type() != Type{}) fail(value, " is not a real scalar; reduce it with sum or mean");
  });
  data_->loss = value.id();
}

Value Graph::loss() const { return data_->loss < 0 ? Value() : at(data_->loss); }

void Graph::output(const std::string& name, const Arg& value) {
  attributed(Composite::outermost(*this), "output", value.site, [&] {
    check_member(*this, value);
    if (find(name) != value) check_name_is_free(*data_, name);
  });
  if (!data_->output_names.insert(name).second) return;
  data_->names[name] = value.id();
  data_->outputs.emplace_back(name, value.id());
  if (value.name().empty()) GraphData::entry_of(value).node.name = name;
}

std::vector<std::pair<std::string, Value>> Graph::outputs() const {
  std::vector<std::pair<std::string, Value>> named;
  named.reserve(data_->outputs.size());
  for (const auto& [name, id] : data_->outputs) named.emplace_back(name, at(id));
  return named;
}

Value Graph::name(const std::string& name, const Arg& value) {
  attributed(Composite::outermost(*this), "name", value.site, [&] {
    check_member(*this, value);
    if (value.name() == name && !name.empty()) return;
    if (!value.name().empty()) fail(value, " already has a name");
    check_name_is_free(*data_, name);
  });
  data_->names[name] = value.id();
  GraphData::entry_of(value).node.name = name;
  return value;
}

Value Graph::find(std::string_view name) const {
  const auto found = data_->names.find(name);
  return found == data_->names.end() ? Value() : at(found->second);
}

Value Graph::operator[](std::string_view name) const {
  if (Value found = find(name)) return found;
  constexpr size_t kMaxListBytes = 200;
  std::string list;
  for (const auto& [known, id] : data_->names) {
    list += (list.empty() ? "" : ", ") + (list.size() < kMaxListBytes ? known : "...");
    if (list.ends_with("...")) break;
  }
  fail("the graph has no value named '", name, "'; it has ", list.empty() ? "no names" : list);
}

int Graph::size() const { return data_->size(); }

Value Graph::at(int id) const { return data_->at(id); }

std::vector<Value> Graph::inputs() const { return data_->nodes(&input_op()); }

std::vector<Value> Graph::parameters() const {
  std::vector<Value> stored = data_->nodes(&parameter_op());
  std::erase_if(stored, is_state);
  return stored;
}

std::vector<Value> Graph::states() const {
  std::vector<Value> stored = data_->nodes(&parameter_op());
  std::erase_if(stored, std::not_fn(is_state));
  return stored;
}

std::vector<Value> Graph::updates() const { return data_->nodes(&update_op()); }

int64_t Graph::unused_stream() const { return data_->unused_stream(); }

Graph Graph::clone() const { return Graph(data_->clone()); }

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

Composite::Composite(std::string_view name, const Graph& graph, Site site) : graph_(graph), name_(name), site_(site) {
  open_composites.push_back(this);
}

Composite::~Composite() { std::erase(open_composites, this); }

const Composite* Composite::outermost(const Graph& graph) {
  const auto found = std::ranges::find(open_composites, graph, &Composite::graph_);
  return found == open_composites.end() ? nullptr : *found;
}

int Composite::axis(const Value& value, int64_t axis) const {
  if (axis < -value.rank() || axis >= value.rank()) fail(value, " has no axis ", axis);
  return value.shape().axis(axis);
}

std::string Composite::prefix() const {
  const Composite& blamed = *outermost(graph_);
  return message_prefix(blamed.site_) + blamed.name_ + ": ";
}

}  // namespace plait
