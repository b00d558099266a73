#include "plait/frontends/cli/arguments/model_files.h"

#include "plait/frontends/cli/terminal/words.h"
#include "plait/frontends/onnx/onnx.h"
#include "plait/graph/io/model_file.h"

namespace plait::cli {
namespace {

bool holds_model(const std::filesystem::path& folder) {
  std::error_code ignored;
  return std::filesystem::exists(folder / kModelFile, ignored);
}

}  // namespace

bool names_model(const std::string& path) {
  const std::string extension = extension_of(path);
  return extension == ".plait" || extension == ".txtpb" || extension == ".onnx" || holds_model(path);
}

Model open_model(const std::string& path, const ModelOptions& options) {
  if (!names_model(path)) refuse_as_model(path);
  if (holds_model(path)) return load(std::filesystem::path(path) / kModelFile, options.execution);
  return extension_of(path) == ".onnx" ? import_onnx(path, options) : load(path, options.execution);
}

void refuse_as_model(const std::string& path) {
  if (!std::filesystem::exists(path)) fail(path, ": there is no such file or folder");
  fail(path, " is not a model: that is a .plait, .txtpb or .onnx file, or a folder with a ", kModelFile);
}

}  // namespace plait::cli
