#include <algorithm>
#include <filesystem>

#include "plait/frontends/cli/arguments/data_source.h"
#include "plait/frontends/cli/arguments/model_files.h"
#include "plait/frontends/cli/arguments/read_files.h"
#include "plait/frontends/cli/arguments/shared_options.h"
#include "plait/frontends/cli/commands/commands.h"
#include "plait/frontends/cli/terminal/words.h"
#include "plait/frontends/data/arrays.h"
#include "plait/frontends/onnx/onnx.h"
#include "plait/graph/io/atomic_file.h"
#include "plait/graph/io/dot.h"
#include "plait/graph/io/model_file.h"

namespace plait::cli {
namespace {

constexpr const char* kConvertDetails = R"(The extensions decide:
  a .plait, .txtpb or .onnx model  to any of those, or to .dot, a drawing for Graphviz
  an array, FILE or FILE:VARIABLE  to .npy, unscaled and with the dimensions that its file states
A model keeps what --classes, --pixel-range and --pixel-max state.)";

bool states_meaning(const Arguments& arguments) {
  return std::ranges::any_of(meaning_options(), [&](const OptionSpec& option) { return arguments.has(option.name); });
}

Model model_to_convert(const std::string& path, const Arguments& arguments) {
  const DataOptions stated = stated_meaning(arguments);
  const Model model = open_model(path, model_options_of(arguments));
  if (states_meaning(arguments)) set_schema(model, with_options(schema_of(model), stated));
  return model;
}

void convert_file(const Arguments& arguments) {
  const std::string in = arguments.operand(0);
  const std::string out = arguments.operand(1);
  const std::string format = extension_of(out);
  const auto model = [&] { return model_to_convert(in, arguments); };
  check_not_read(out, paths_read(arguments, {in}, ""), "name");
  if (!arguments.has("overwrite") && std::filesystem::exists(out)) fail(out, " exists; --overwrite replaces it");
  if (format == ".plait" || format == ".txtpb") {
    save(model(), out);
  } else if (format == ".onnx") {
    export_onnx(model(), out);
  } else if (format == ".dot") {
    replace_file(out, to_dot(model().graph()));
  } else if (format == ".npy" && !names_model(in)) {
    if (states_meaning(arguments)) fail_usage("an array is copied as it is; classes and pixel scales are for a model");
    write_npy(out, read_array(in));
  } else {
    fail_usage("cannot convert ", in, " to ", out,
               ": a model becomes .plait, .txtpb, .onnx or .dot, and an array .npy");
  }
}

}  // namespace

Command convert_command() {
  std::vector<OptionSpec> options = meaning_options();
  options.push_back({"overwrite", "", "Replace OUT if it exists"});
  return {.syntax = {"convert", {"IN", "OUT"}, {general_options(options)}},
          .summary = "Write a model or an array in another format",
          .details = kConvertDetails,
          .action = convert_file};
}

}  // namespace plait::cli
