#include "plait/frontends/onnx/import/source.h"

#include <limits>

#include "plait/frontends/onnx/common/messages.h"
#include "plait/graph/io/input_file.h"
#include "plait/graph/io/node_limit.h"

namespace plait::onnx_files {
namespace {

bool is_onnx_domain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

::onnx::ModelProto parse_model(const std::filesystem::path& path) {
  InputFile file(path);
  if (file.size() > std::numeric_limits<int>::max()) fail("not an ONNX model, which has 2 GiB at the most");
  const std::string bytes = file.read(0, file.size());
  check_node_count(bytes, ::onnx::ModelProto::kGraphFieldNumber, ::onnx::GraphProto::kNodeFieldNumber);
  ::onnx::ModelProto model;
  if (!model.ParseFromString(bytes) || !model.has_graph()) fail("cut off, or not an ONNX model");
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
  Source::Input input{.name = message.name(), .type = {.kind = kind_of(tensor.elem_type()).value_or(Kind::real)}};
  for (const auto& dim : tensor.shape().dim()) {
    // Some exporters write -1 for a size that is not fixed.
    const bool fixed = dim.has_dim_value() && dim.dim_value() >= 0;
    if (!fixed && input.type.shape.rank() > 0) input.problem = "only its first axis may have a dynamic size";
    input.type.shape.push_back(fixed ? Dim(dim.dim_value()) : batch);
  }
  if (!tensor.has_shape()) input.problem = "it has no shape";
  if (!kind_of(tensor.elem_type())) input.problem = "it has the type " + element_type_name(tensor.elem_type());
  if (!message.type().has_tensor_type()) input.problem = "it is not a tensor";
  return input;
}

Source::Node read_node(const ::onnx::NodeProto& message, TensorReader& reader) {
  if (message.output().empty()) fail("a ", message.op_type(), " node has no output");
  return {.op = is_onnx_domain(message.domain()) ? message.op_type() : message.domain() + "." + message.op_type(),
          .name = message.name().empty() ? message.output(0) : message.name(),
          .inputs = {message.input().begin(), message.input().end()},
          .outputs = {message.output().begin(), message.output().end()},
          .attributes = reader.read_attributes(message)};
}

}  // namespace

Source read_source(const std::filesystem::path& path) {
  const ::onnx::ModelProto model = parse_model(path);
  const ::onnx::GraphProto& graph = model.graph();
  if (graph.sparse_initializer_size() > 0) fail("sparse initializers are not supported");
  if (graph.output().empty()) fail("it has no outputs");

  Source source{.opset = opset_of(model), .metadata = read_metadata(model)};
  TensorReader reader(path);
  for (const auto& message : graph.initializer()) {
    const Tensor values = reader.read(message);
    const bool floats = is_real(values.dtype()) && message.data_type() != ::onnx::TensorProto::BOOL;
    if (!source.initializers.insert({message.name(), {values, floats && values.rank() > 0}}).second) {
      fail("two initializers have the name '", message.name(), "'");
    }
  }
  for (const auto& message : graph.input()) {
    // Older files list their initializers among the inputs.
    if (!source.initializers.contains(message.name())) source.inputs.push_back(read_input(message));
  }
  for (const auto& message : graph.node()) {
    Source::Node node = read_node(message, reader);
    // PyTorch writes weights that happen to be equal just once, and copies them so. They must be trained apart.
    if (node.op == "Identity" && node.inputs.size() == 1 && source.initializers.contains(node.inputs[0])) {
      source.initializers.emplace(node.outputs[0], source.initializers.at(node.inputs[0]));
    } else {
      source.nodes.push_back(std::move(node));
    }
  }
  for (const auto& message : graph.output()) source.outputs.push_back(message.name());
  return source;
}

}  // namespace plait::onnx_files
