#include "plait/frontends/onnx/import/source.h"

#include <google/protobuf/arena.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>
#include <limits>
#include <ranges>
#include <set>

#include "plait/frontends/onnx/common/messages.h"
#include "plait/graph/base/machine.h"
#include "plait/graph/io/input_file.h"

namespace plait::onnx_files {
namespace {

namespace protobuf = google::protobuf;

bool is_onnx_domain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

/// Feeds a file to the parser, and stops when the parsed messages take far more memory than those of a real model.
/// An empty message is two bytes in a file and hundreds in memory.
class MeteredInput : public protobuf::io::CopyingInputStream {
 public:
  MeteredInput(std::string_view bytes, const protobuf::Arena& arena) : bytes_(bytes), arena_(arena) {}

  int Read(void* buffer, int size) override {
    constexpr int64_t kFreeBytes = 64 << 20;
    constexpr int64_t kMaxGrowth = 40;
    stopped_ = static_cast<int64_t>(arena_.SpaceAllocated()) > std::min(kFreeBytes + kMaxGrowth * read_, max_bytes_);
    if (stopped_) return -1;
    const auto count = static_cast<int>(bytes_.copy(static_cast<char*>(buffer), size, read_));
    read_ += count;
    return count;
  }

  bool stopped() const { return stopped_; }

 private:
  std::string_view bytes_;
  const protobuf::Arena& arena_;
  int64_t max_bytes_ = available_memory() / 4;
  int64_t read_ = 0;
  bool stopped_ = false;
};

[[noreturn]] void refuse_unparsed(std::string_view bytes) {
  if (bytes.starts_with("version https://git-lfs"))
    fail("this is only a Git LFS pointer; fetch the model with git lfs pull");
  if (bytes.starts_with("PK\3\4") || bytes.starts_with("\x89HDF")) {
    fail(
        "this is a ZIP or HDF5 file, as PyTorch and Keras save them, and not an ONNX model; "
        "write one with torch.onnx.export or Keras's model.export");
  }
  if (bytes.find("ORTM") == 4) fail("this is ONNX Runtime's own .ort format; use the .onnx file that it was made from");
  fail("cut off, or not an ONNX model");
}

const ::onnx::ModelProto& parse_model(const std::filesystem::path& path, protobuf::Arena& arena) {
  InputFile file(path);
  if (file.size() > std::numeric_limits<int>::max()) fail("not an ONNX model, which has 2 GiB at the most");
  const std::string bytes = file.read(0, file.size());
  MeteredInput input(bytes, arena);
  protobuf::io::CopyingInputStreamAdaptor stream(&input);
  auto& model = *protobuf::Arena::CreateMessage<::onnx::ModelProto>(&arena);
  const bool parsed = model.ParseFromZeroCopyStream(&stream);
  if (input.stopped()) fail("damaged: it holds so many tiny parts that they would exhaust the memory");
  if (!parsed || !model.has_graph()) refuse_unparsed(bytes);
  return model;
}

int64_t opset_of(const ::onnx::ModelProto& model) {
  for (const auto& opset : model.opset_import()) {
    if (is_onnx_domain(opset.domain())) return opset.version();
  }
  fail("cut off, or not an ONNX model: it names no opset");
}

Source::Input read_input(const ::onnx::ValueInfoProto& message) {
  const auto& tensor = message.type().tensor_type();
  const std::optional<ElementType> type = find_element_type(tensor.elem_type());
  Source::Input input{.name = message.name(), .type = type.value_or(ElementType::float32)};
  for (const auto& dim : tensor.shape().dim()) {
    // Some exporters write -1 for a size that is not fixed.
    const bool fixed = dim.has_dim_value() && dim.dim_value() >= 0;
    input.shape.push_back(fixed ? Dim(dim.dim_value()) : batch);
  }
  if (!tensor.has_shape()) input.problem = text("it has no shape", kFixSizes);
  if (!type) input.problem = "it has the type " + onnx_type_name(tensor.elem_type());
  if (!message.type().has_tensor_type()) input.problem = "it is not a tensor";
  return input;
}

/// The node must have a named output, as each needed one has.
Source::Node read_node(const ::onnx::NodeProto& message, TensorReader& reader) {
  const auto is_left_out = [](const std::string& name) { return name.empty(); };
  Source::Node node{
      .op = is_onnx_domain(message.domain()) ? message.op_type() : message.domain() + "." + message.op_type(),
      .name = message.name().empty() ? *std::ranges::find_if_not(message.output(), is_left_out) : message.name(),
      .inputs = {message.input().begin(), message.input().end()},
      .outputs = {message.output().begin(), message.output().end()},
      .attributes = reader.read_attributes(message)};
  for (const auto& attribute : message.attribute()) {
    if (attribute.type() == ::onnx::AttributeProto::TENSOR) node.value_type = readable_type(attribute.t().data_type());
  }
  return node;
}

/// Whether a tensor holds the infinities or the huge numbers with which a mask hides scores.
bool is_mask(const Tensor& values) {
  constexpr double kHiding = -1e30;
  const auto hides = [](double number) { return number < kHiding; };
  return values.dtype() == DType::float32 ? std::ranges::any_of(values.span<float>(), hides)
                                          : std::ranges::any_of(values.span<double>(), hides);
}

Source::Initializer read_initializer(const ::onnx::TensorProto& message, TensorReader& reader) {
  const Tensor values = reader.read(message);
  const ElementType type = readable_type(message.data_type());
  // PyTorch gives a factor such as that of attention one axis, and a name that no parameter has.
  const bool is_number = values.rank() == 0 || (values.size() == 1 && message.name().starts_with("val_"));
  return {values, type, is_real(values.dtype()) && type != ElementType::boolean && !is_number && !is_mask(values)};
}

/// Adds the names that a node reads, with all those that its subgraphs read.
void add_read_names(const ::onnx::NodeProto& node, std::set<std::string>& names) {
  names.insert(node.input().begin(), node.input().end());
  for (const auto& attribute : node.attribute()) {
    for (const auto& inner : attribute.g().node()) add_read_names(inner, names);
    for (const auto& output : attribute.g().output()) names.insert(output.name());
  }
}

/// Lists the nodes that the values in `names` need, and adds all that those read to `names`.
std::vector<const ::onnx::NodeProto*> needed_nodes(const ::onnx::GraphProto& graph, std::set<std::string>& names) {
  std::vector<const ::onnx::NodeProto*> nodes;
  const auto is_needed = [&](const std::string& name) { return !name.empty() && names.contains(name); };
  for (int i = graph.node_size() - 1; i >= 0; --i) {
    if (!std::ranges::any_of(graph.node(i).output(), is_needed)) continue;
    nodes.push_back(&graph.node(i));
    add_read_names(graph.node(i), names);
  }
  std::ranges::reverse(nodes);
  return nodes;
}

std::set<std::string> defined_names(const ::onnx::GraphProto& graph) {
  std::set<std::string> names;
  for (const auto& input : graph.input()) names.insert(input.name());
  for (const auto& initializer : graph.initializer()) names.insert(initializer.name());
  for (const auto& node : graph.node()) names.insert(node.output().begin(), node.output().end());
  names.erase("");
  return names;
}

/// Reads nodes with their bodies, and adds the initializers of each graph to a source.
class GraphReader {
 public:
  GraphReader(const std::filesystem::path& path, Source& source) : tensors_(path), source_(source) {}

  void read_initializers(const ::onnx::GraphProto& graph, const std::set<std::string>& needed) {
    if (graph.sparse_initializer_size() > 0) fail("sparse initializers are not supported");
    for (const auto& message : graph.initializer()) {
      if (!needed.contains(message.name())) continue;
      if (!source_.initializers.emplace(unique(message.name()), read_initializer(message, tensors_)).second) {
        fail("two initializers have the name '", message.name(), "'");
      }
    }
  }

  Source::Node read(const ::onnx::NodeProto& message) {
    Source::Node node = read_node(message, tensors_);
    for (std::string& name : node.inputs) name = unique(name);
    for (std::string& name : node.outputs) name = unique(name);
    for (const auto& attribute : message.attribute()) {
      if (attribute.name() == "body") node.body = std::make_shared<Source::Subgraph>(read_body(attribute.g()));
    }
    return node;
  }

 private:
  struct Scope {
    std::set<std::string> names;
    int64_t number;
  };

  std::string unique(const std::string& name) const {
    for (const Scope& scope : std::views::reverse(scopes_)) {
      if (scope.names.contains(name)) return text(name, '@', scope.number);
    }
    return name;
  }

  Source::Subgraph read_body(const ::onnx::GraphProto& graph) {
    if (scopes_.size() == Body::kMaxDepth)
      fail("loops may lie inside one another ", Body::kMaxDepth, " deep at the most");
    scopes_.push_back({defined_names(graph), ++bodies_});
    Source::Subgraph body;
    std::set<std::string> needed;
    for (const auto& input : graph.input()) body.inputs.push_back(unique(input.name()));
    for (const auto& output : graph.output()) {
      body.outputs.push_back(unique(output.name()));
      needed.insert(output.name());
    }
    for (const auto* message : needed_nodes(graph, needed)) body.nodes.push_back(read(*message));
    read_initializers(graph, needed);
    scopes_.pop_back();
    return body;
  }

  TensorReader tensors_;
  Source& source_;
  std::vector<Scope> scopes_;
  int64_t bodies_ = 0;
};

std::vector<std::string> chosen_outputs(const ::onnx::GraphProto& graph, const std::vector<std::string>& asked) {
  std::vector<std::string> own;
  for (const auto& output : graph.output()) own.push_back(output.name());
  if (own.empty()) fail("it has no outputs");
  if (asked.empty()) return own;
  const std::set<std::string> known = defined_names(graph);
  for (const std::string& name : asked) {
    if (!known.contains(name)) fail("it has no value '", name, "'; its first output is '", own[0], "'");
  }
  return asked;
}

/// The value that all elements have, if they have the same.
std::optional<double> common_value(const Tensor& values) {
  if (values.size() == 0) return std::nullopt;
  for (int64_t i = 1; i < values.size(); ++i) {
    if (values.at(i) != values.at(0)) return std::nullopt;
  }
  return values.at(0);
}

/// ONNX's normalizations require a scale and a bias, so PyTorch supplies ones and zeros where a layer has none. They
/// are initializers like the weights, but must not be trained. Two signs give them away: a GroupNorm becomes an
/// InstanceNormalization between two Reshapes, and what is no parameter of the module has a name such as "val_7".
void freeze_placeholder_weights(Source& source) {
  std::set<std::string> from_reshape;
  std::set<std::string> into_reshape;
  for (const Source::Node& node : source.nodes) {
    if (node.op != "Reshape" || node.inputs.empty()) continue;
    from_reshape.insert(node.outputs[0]);
    into_reshape.insert(node.inputs[0]);
  }
  // Each initializer is scanned only once, however many nodes share it.
  std::map<std::string, std::optional<double>> fills;
  for (Source::Node& node : source.nodes) {
    if (!node.op.ends_with("Normalization") || node.inputs.empty()) continue;
    const bool is_group_norm = node.op == "InstanceNormalization" && from_reshape.contains(node.inputs[0]) &&
                               into_reshape.contains(node.outputs[0]);
    for (size_t index = 1; index < std::min<size_t>(node.inputs.size(), 3); ++index) {
      std::string& name = node.inputs[index];
      const auto found = source.initializers.find(name);
      if (found == source.initializers.end() || !(is_group_norm || name.starts_with("val_"))) continue;
      if (!fills.contains(name)) fills[name] = common_value(found->second.values);
      if (fills[name] != (index == 1 ? 1.0 : 0.0)) continue;
      // The frozen one is a copy, because an exporter may share the initializer with real weights that are equal to it.
      // Its name holds a zero byte, which keeps it apart from the names in the file.
      name += '\0';
      source.initializers.insert({name, {found->second.values, found->second.type, false}});
    }
  }
}

}  // namespace

void for_each_node(const std::vector<Source::Node>& nodes, const std::function<void(const Source::Node&)>& visit) {
  for (const Source::Node& node : nodes) {
    visit(node);
    if (node.body) for_each_node(node.body->nodes, visit);
  }
}

Source read_source(const std::filesystem::path& path, const std::vector<std::string>& outputs) {
  protobuf::Arena arena;
  const ::onnx::ModelProto& model = parse_model(path, arena);
  const ::onnx::GraphProto& graph = model.graph();
  Source source{.opset = opset_of(model), .outputs = chosen_outputs(graph, outputs), .metadata = read_metadata(model)};
  std::set<std::string> needed(source.outputs.begin(), source.outputs.end());
  const std::vector<const ::onnx::NodeProto*> nodes = needed_nodes(graph, needed);

  GraphReader reader(path, source);
  reader.read_initializers(graph, needed);
  // Older files list their initializers among the inputs.
  std::set<std::string> stored;
  for (const auto& message : graph.initializer()) stored.insert(message.name());
  for (const auto& message : graph.input()) {
    if (stored.contains(message.name())) continue;
    Source::Input input = read_input(message);
    const bool is_plain = input.problem.empty() && (input.shape.has_rows() || !input.shape.batched());
    if (is_plain || needed.contains(input.name)) source.inputs.push_back(std::move(input));
  }
  for (const auto* message : nodes) {
    Source::Node node = reader.read(*message);
    // PyTorch stores weights that happen to be equal only once, and copies them with Identity nodes. Each copy becomes
    // an initializer, so that they are trained apart.
    if (node.op == "Identity" && node.inputs.size() == 1 && source.initializers.contains(node.inputs[0])) {
      source.initializers.emplace(node.outputs[0], source.initializers.at(node.inputs[0]));
    } else {
      source.nodes.push_back(std::move(node));
    }
  }
  freeze_placeholder_weights(source);
  return source;
}

}  // namespace plait::onnx_files
