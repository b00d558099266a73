#pragma once

#include <onnx/defs/parser.h>

#include <map>
#include <string>

#include "plait/plait.h"
#include "tests/checks.h"
#include "tests/temporary_folder.h"

namespace plait {

/// A model from ONNX's own notation for a graph, with random initializers of the given sizes.
inline onnx::ModelProto onnx_model(const std::string& graph, const std::map<std::string, Dims>& weights = {},
                                   int opset = 17) {
  onnx::ModelProto model;
  const std::string notation = text("<ir_version: 8, opset_import: [\"\" : ", opset, "]> g ", graph);
  const auto status = onnx::OnnxParser::Parse(model, notation.c_str());
  if (!status.IsOK()) throw std::invalid_argument(status.ErrorMessage());
  for (const auto& [name, dims] : weights) {
    const Tensor values = uniform_tensor(dims, Random(1).fork(name), 0.1, 0.5).to(DType::float32);
    onnx::TensorProto& initializer = *model.mutable_graph()->add_initializer();
    initializer.set_name(name);
    initializer.set_data_type(onnx::TensorProto::FLOAT);
    initializer.mutable_dims()->Add(dims.begin(), dims.end());
    initializer.set_raw_data(values.bytes(), values.byte_size());
  }
  return model;
}

inline Model imported(const onnx::ModelProto& model, const OnnxOptions& options = {}) {
  const TemporaryFolder folder;
  return import_onnx(folder.write("m.onnx", model.SerializeAsString()), {.execution = {.threads = 1}}, options);
}

/// The number of nodes of that op.
inline int count_of(const Model& model, std::string_view op) {
  int count = 0;
  for (int id = 0; id < model.graph().size(); ++id) count += model.graph().at(id).op().name() == op ? 1 : 0;
  return count;
}

inline std::vector<Tensor> outputs_of(const Model& model, const Feeds& feeds) {
  std::vector<Value> outputs;
  for (const auto& [name, value] : model.graph().outputs()) outputs.push_back(value);
  return model.eval(outputs, feeds);
}

}  // namespace plait
