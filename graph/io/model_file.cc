#include "plait/graph/io/model_file.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "plait/graph/base/printable.h"
#include "plait/graph/builtins/builtins.h"
#include "plait/graph/io/container.h"
#include "plait/graph/io/input_file.h"
#include "plait/graph/ir/graph_data.h"
#include "plait/graph/ir/op_registry.h"

namespace plait {
namespace {

void encode_node(const Value& value, proto::Node& message, ContainerWriter& writer);

/// A visitor that writes an Attribute into its message.
struct AttributeEncoder {
  proto::Attribute& message;
  ContainerWriter& writer;

  void operator()(int64_t integer) const { message.set_integer(integer); }
  void operator()(double real) const {
    std::isnan(real) ? message.set_real_bits(std::bit_cast<uint64_t>(real)) : message.set_real(real);
  }
  void operator()(const std::string& words) const { message.set_text(words); }
  void operator()(const Dims& dims) const {
    message.mutable_integers()->mutable_values()->Add(dims.begin(), dims.end());
  }
  void operator()(const Tensor& tensor) const {
    if (!tensor.defined()) fail("cannot save the attribute '", message.name(), "', a tensor that is not defined");
    writer.encode(tensor, *message.mutable_tensor());
  }
  void operator()(const Body& body) const {
    proto::Body encoded;
    for (const Value& node : body.nodes()) encode_node(node, *encoded.add_nodes(), writer);
    for (const Value& result : body.results()) encoded.add_results(result.id());
    // The bodies inside this one have been added by now, so they come before it.
    proto::Model& model = *writer.file().mutable_model();
    message.set_body(model.bodies_size());
    *model.add_bodies() = std::move(encoded);
  }
  void operator()(const Shape& shape) const {
    proto::Shape& encoded = *message.mutable_shape();
    for (int axis = 0; axis < shape.rank(); ++axis) {
      encoded.add_sizes(shape[axis].factor);
      if (shape[axis].batched) encoded.add_batch_axes(axis);
    }
  }
};

void encode_node(const Value& value, proto::Node& message, ContainerWriter& writer) {
  message.set_id(value.node().id);
  if (!value.name().empty()) message.set_name(value.name());
  message.set_op(qualified_name(value.op()));
  message.mutable_inputs()->Add(value.node().inputs.begin(), value.node().inputs.end());
  for (const auto& [name, attribute] : value.attributes()) {
    proto::Attribute& encoded = *message.add_attributes();
    encoded.set_name(name);
    std::visit(AttributeEncoder{encoded, writer}, attribute);
  }
}

void encode_graph(const Model& model, proto::Model& message, ContainerWriter& writer) {
  const Graph graph = model.graph();
  for (const Value& value : GraphData::of(graph).nodes()) {
    proto::Node& node = *message.add_nodes();
    encode_node(value, node, writer);
    if (value.is(parameter_op())) writer.encode(model[value], *node.mutable_weights());
  }
  if (graph.loss()) message.set_loss(graph.loss().id());
  for (const auto& [name, value] : graph.outputs()) {
    auto& output = *message.add_outputs();
    output.set_name(name);
    output.set_node(value.id());
  }
}

void encode_model(const Model& model, ContainerWriter& writer) {
  proto::Model& message = *writer.file().mutable_model();
  message.set_seed(model.options().seed);
  message.set_precision(encode_dtype(model.precision()));
  if (model.options().rows != 0) message.set_rows(model.options().rows);
  for (const auto& [key, values] : model.metadata()) {
    auto& note = *message.add_metadata();
    note.set_key(key);
    for (const std::string& value : values) note.add_values(value);
  }
  encode_graph(model, message, writer);
}

Shape decode_shape(const proto::Shape& message) {
  if (message.sizes_size() > kMaxAxes) fail("a shape has ", message.sizes_size(), " axes; the limit is ", kMaxAxes);
  Shape shape(Dims(message.sizes().begin(), message.sizes().end()));
  for (const int axis : message.batch_axes()) shape[shape.axis(axis)].batched = true;
  return shape;
}

/// Files of version 1 do not mark a user's op. These were all the built-in ops then, so any other name is a user's.
constexpr std::string_view kVersion1Ops =
    " abs add argmax batch_size broadcast_to concat constant conv2d conv2d_filters conv2d_pool conv2d_transpose"
    " cyclic_sum divide dropout equal erf exp gather input label_surprise less less_equal log log_softmax matmul max"
    " max_pool max_pool_select max_unpool maximum mean_pool mean_unpool minimum multiply negate one_hot pad"
    " parameter pow random_shift relu relu_backward reshape scatter_add sigmoid sigmoid_backward sign slice softmax"
    " softplus sqrt square stop_gradient subtract sum_to tanh tanh_backward to_integer to_real transpose where ";

const Op& op_in_file(const std::string& name, uint32_t version) {
  const bool unmarked = version == 1 && kVersion1Ops.find(" " + name + " ") == std::string_view::npos;
  const std::string qualified = unmarked ? text(kCustomOpPrefix, name) : name;
  if (const Op* op = find_qualified_op(qualified)) return *op;
  fail("unknown op ", in_quotes(name),
       qualified.starts_with(kCustomOpPrefix) ? "; only a program that defines this op can load the model"
                                              : "; the file may need a later release of plait");
}

/// Builds a file's graph as a user would, so that every op's shape rule checks its node.
class GraphDecoder {
 public:
  /// A body leaves `bodies` when a node takes it. Sharing one would let a small file describe an enormous graph.
  GraphDecoder(ContainerReader& reader, const ModelOptions& options, std::map<int, Body>& bodies)
      : reader_(reader), options_(options), bodies_(bodies) {}

  Graph decode(const proto::Model& message) {
    for (int index = 0; index < message.bodies_size(); ++index) {
      bodies_.emplace(index, GraphDecoder(reader_, options_, bodies_).decode(message.bodies(index)));
    }
    decode_nodes(message.nodes());
    if (message.has_loss()) graph_.loss({marked(message.loss(), "the loss"), Site()});
    for (const auto& output : message.outputs()) {
      graph_.output(output.name(), {marked(output.node(), "the output " + in_quotes(output.name())), Site()});
    }
    return graph_;
  }

 private:
  Body decode(const proto::Body& message) {
    decode_nodes(message.nodes());
    std::vector<Value> results;
    for (const int id : message.results()) results.push_back(marked(id, "a result of a body"));
    return Body(std::move(results));
  }

  void decode_nodes(const google::protobuf::RepeatedPtrField<proto::Node>& nodes) {
    for (const proto::Node& node : nodes) {
      try {
        if (!values_.emplace(node.id(), decode_node(node)).second) fail("an earlier node has the same id");
      } catch (const Error& error) {
        fail("node ", node.id(), node.has_name() ? " " + in_quotes(node.name()) : "", ": ", error.what());
      }
    }
  }

  Value marked(int id, const std::string& role) const {
    if (!values_.contains(id)) fail(role, " is node ", id, ", which does not exist");
    return values_.at(id);
  }

  Attribute decode_attribute(const proto::Attribute& message) {
    if (message.has_integer()) return message.integer();
    if (message.has_real()) return message.real();
    if (message.has_real_bits()) return std::bit_cast<double>(message.real_bits());
    if (message.has_text()) return message.text();
    if (message.has_integers()) return Dims(message.integers().values().begin(), message.integers().values().end());
    if (message.has_shape()) return decode_shape(message.shape());
    if (message.has_tensor()) return reader_.decode(message.tensor());
    if (message.has_body() && bodies_.contains(message.body())) return bodies_.extract(message.body()).mapped();
    fail("the attribute ", in_quotes(message.name()), " has no value");
  }

  Attributes decode_attributes(const proto::Node& node) {
    Attributes attributes;
    for (const proto::Attribute& attribute : node.attributes()) {
      if (!attributes.emplace(attribute.name(), decode_attribute(attribute)).second) {
        fail("the attribute ", in_quotes(attribute.name()), " is given twice");
      }
    }
    return attributes;
  }

  std::vector<Value> decode_inputs(const proto::Node& node) const {
    std::vector<Value> inputs;
    for (const int id : node.inputs()) {
      const auto found = values_.find(id);
      if (found == values_.end()) fail("its input ", id, " is not an earlier node: a cycle, or a missing node");
      inputs.push_back(found->second);
    }
    return inputs;
  }

  Value decode_parameter(const proto::Node& node, const Shape& shape, const Attributes& attributes) {
    if (!node.has_weights()) fail("the parameter has no weights");
    const Tensor weights = reader_.decode(node.weights());
    // This also keeps the model from allocating more than the file holds.
    if (weights.dims() != shape.at(options_.rows)) {
      fail("the parameter has the shape ", shape, ", but its weights have ", to_string(weights.dims()));
    }
    if (!is_real(weights.dtype())) fail("its weights are ", weights.dtype());
    if (attributes.flag("state")) return graph_.state(node.name(), shape, init::from(weights), Site());
    const Decay decay = !attributes.contains("decayed") ? Decay::by_rank
                        : attributes.flag("decayed")    ? Decay::yes
                                                        : Decay::no;
    return graph_.parameter(node.name(), shape, init::from(weights), decay, Site());
  }

  Value decode_node(const proto::Node& node) {
    const Op* op = &op_in_file(node.op(), reader_.file().version());
    const std::vector<Value> inputs = decode_inputs(node);
    Attributes attributes = decode_attributes(node);
    if (op != &parameter_op() && node.has_weights()) fail("only a parameter has weights");
    if (op == &parameter_op() || op == &input_op()) {
      const Type type = op->infer({inputs, attributes});
      return op == &input_op() ? graph_.input(node.name(), type.shape, type.kind, Site())
                               : decode_parameter(node, type.shape, attributes);
    }
    const Value value = graph_.apply(*op, inputs, std::move(attributes), Site());
    return node.name().empty() ? value : graph_.name(node.name(), {value, Site()});
  }

  ContainerReader& reader_;
  const ModelOptions& options_;
  std::map<int, Body>& bodies_;
  Graph graph_;
  std::map<int, Value> values_;  // In a hash table, a file could choose ids that all collide.
};

template <class Source>
Model decode_model(const Source& source, const Execution& execution) {
  ModelOptions options{.execution = execution};
  Metadata metadata;
  // The reader frees the file's bytes before the model allocates its weights.
  const Graph graph = [&] {
    ContainerReader reader(source);
    if (!reader.file().has_model()) fail("it holds no model");
    const proto::Model& message = reader.file().model();
    options.seed = message.seed();
    options.precision = decode_dtype(message.precision());
    options.rows = message.rows();
    for (const auto& note : message.metadata()) metadata[note.key()] = {note.values().begin(), note.values().end()};
    std::map<int, Body> bodies;
    return GraphDecoder(reader, options, bodies).decode(message);
  }();
  Model model(graph, options);
  share_weights_with_graph(model);
  model.metadata() = std::move(metadata);
  return model;
}

}  // namespace

void save(const Model& model, const std::filesystem::path& path) {
  if (path.extension() != ".plait" && !names_text_file(path)) {
    fail("cannot write ", path.string(), ": a model's name must end in .plait or .txtpb");
  }
  ContainerWriter writer(path);
  encode_model(model, writer);
  writer.write();
}

std::string to_bytes(const Model& model) {
  ContainerWriter writer("the model in memory");
  encode_model(model, writer);
  return writer.to_bytes();
}

Model load(const std::filesystem::path& path, const Execution& execution) {
  return naming_file(path, [&] { return decode_model(path, execution); });
}

Model load(std::span<const std::byte> buffer, const Execution& execution) {
  return naming_file("the model in memory", [&] { return decode_model(buffer, execution); });
}

}  // namespace plait
