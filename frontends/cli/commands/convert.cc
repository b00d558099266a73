#include "plait/frontends/cli/arguments/model_files.h"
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
  an array, FILE or FILE:VARIABLE  to .npy, unscaled and with the dimensions that its file states)";

void convert_file(const Arguments& arguments) {
  const std::string in = arguments.operand(0);
  const std::string out = arguments.operand(1);
  const std::string format = extension_of(out);
  const auto model = [&] { return open_model(in, model_options_of(arguments)); };
  if (format == ".plait" || format == ".txtpb") {
    save(model(), out);
  } else if (format == ".onnx") {
    export_onnx(model(), out);
  } else if (format == ".dot") {
    replace_file(out, to_dot(model().graph()));
  } else if (format == ".npy" && !names_model(in)) {
    write_npy(out, read_array(in));
  } else {
    fail_usage("cannot convert ", in, " to ", out,
               ": a model becomes .plait, .txtpb, .onnx or .dot, and an array .npy");
  }
}

}  // namespace

Command convert_command() {
  return {.syntax = {"convert", {"IN", "OUT"}, {general_options({})}},
          .summary = "Write a model or an array in another format",
          .details = kConvertDetails,
          .action = convert_file};
}

}  // namespace plait::cli
