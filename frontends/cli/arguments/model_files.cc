#include "plait/frontends/cli/arguments/model_files.h"

#include <algorithm>

#include "plait/frontends/cli/terminal/console.h"
#include "plait/frontends/cli/terminal/words.h"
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

std::filesystem::path model_file(const std::filesystem::path& path) {
  return holds_model(path) ? path / kModelFile : path;
}

std::string progress_of(const Model& model) {
  return model.metadata().contains("unfinished") ? schema_of(model).unfinished : "";
}

Model open_model(const std::string& path, const ModelOptions& options, const OnnxOptions& onnx) {
  if (!names_model(path)) refuse_as_model(path);
  const bool is_onnx = !holds_model(path) && extension_of(path) == ".onnx";
  const Model model = is_onnx ? import_onnx(path, options, onnx) : load(model_file(path), options.execution);
  if (const std::string progress = progress_of(model); !progress.empty()) {
    print_to_stderr(printable(text(path, " is from an unfinished run: it was saved at ", progress, ".")) + "\n");
  }
  return model;
}

Dims sizes_from_data(DataSource source, const Dims& declared) {
  source.options.parts = Parts::scored;
  source.options.label_use = LabelUse::ignored;
  const Dataset data = source.read();
  const Tensor& x = data.scored().x;
  Dims sizes = x.dims();
  sizes[0] = -1;
  // Without a model, the reader gives images a last axis of channels, and may take a flat example for an image.
  const auto is_colours = [](int64_t size) { return size == 1 || size == 3; };
  if (sizes.size() == 4 && declared.size() == 4) {
    const bool wants_channels_first =
        is_colours(declared[1]) ? !is_colours(declared[3]) : declared[1] < 0 && declared[3] < 0;
    if (wants_channels_first && is_colours(sizes[3])) return {-1, sizes[3], sizes[1], sizes[2]};
  }
  if (sizes.size() == 4 && declared.size() == 3 && sizes[3] == 1) sizes.pop_back();
  if (sizes.size() == declared.size() || std::count(declared.begin() + 1, declared.end(), -1) != 1) return sizes;
  int64_t open_size = x.row_size();
  for (size_t axis = 1; axis < declared.size(); ++axis) open_size /= std::max<int64_t>(declared[axis], 1);
  sizes.assign(declared.size(), std::max<int64_t>(open_size, 1));
  sizes[0] = -1;
  return sizes;
}

void refuse_as_model(const std::string& path) {
  if (!std::filesystem::exists(path)) fail(path, ": there is no such file or folder");
  fail(path, " is not a model: that is a .plait, .txtpb or .onnx file, or a folder with a ", kModelFile);
}

}  // namespace plait::cli
