#include "plait/frontends/cli/model_files.h"

#include "plait/frontends/cli/arguments.h"
#include "plait/frontends/cli/run_folder.h"
#include "plait/frontends/cli/words.h"
#include "plait/frontends/onnx/onnx.h"
#include "plait/graph/model_file.h"
#include "plait/models/signature.h"

namespace plait::cli {
namespace {

bool holds_model(const std::filesystem::path& folder) {
  std::error_code ignored;
  return std::filesystem::exists(folder / RunFolder::kModel, ignored);
}

[[noreturn]] void refuse_model_name(const std::string& path) {
  fail_usage(path, " is not a model: that is a .plait, .txtpb or .onnx file, or a folder with a ", RunFolder::kModel);
}

}  // namespace

bool names_model(const std::string& path) {
  const std::string extension = extension_of(path);
  return extension == ".plait" || extension == ".txtpb" || extension == ".onnx" || holds_model(path);
}

Model open_model(const std::string& path, const ModelOptions& options) {
  if (!names_model(path)) refuse_model_name(path);
  if (holds_model(path)) return load(std::filesystem::path(path) / RunFolder::kModel, options.execution);
  return extension_of(path) == ".onnx" ? import_onnx(path, options) : load(path, options.execution);
}

bool needs_labels(const Model& model) { return model.graph().inputs().size() > 1 || !model.graph().loss(); }

bool classifies(const Model& model) {
  const Graph graph = model.graph();
  const std::vector<Value> inputs = graph.inputs();
  if (graph.find("probabilities")) return true;
  if (graph.find("prediction") || graph.find("codes") || graph.outputs().empty() || inputs.empty()) return false;
  if (graph.loss()) return inputs.size() == 2 && inputs[1].type().kind == Kind::integer;
  const Shape& output = graph.outputs()[0].second.shape();
  return output.rank() == 2 && output.count() > 1 && output.count() != inputs[0].shape().count();
}

void check_signature(const std::string& word) {
  try {
    const Signature signature(word);
  } catch (const Error& error) {
    std::error_code ignored;
    if (word.find('/') != std::string::npos || std::filesystem::exists(word, ignored)) refuse_model_name(word);
    fail_usage(error.what());
  }
}

}  // namespace plait::cli
