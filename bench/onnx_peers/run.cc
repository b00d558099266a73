// Runs many ONNX models in one process, for operators.py.
//
// The first line of output lists the operators that plait imports. Then each line of standard input names a folder with
// model.onnx and inputs.npz. The program writes outputs.npz and exported.onnx there, and answers with a line: "ok", or
// "refused" and the error.

#include <iostream>

#include "plait/frontends/data/arrays.h"
#include "plait/plait.h"

namespace plait {
namespace {

void run_case(const std::filesystem::path& folder) {
  const Model model = import_onnx(folder / "model.onnx", {.execution = {.threads = 1}});
  Feeds feeds;
  if (!model.graph().inputs().empty()) {
    for (const NamedArray& array : read_arrays(folder / "inputs.npz")) feeds.emplace_back(array.name, array.tensor);
  }
  std::vector<NamedArray> outputs;
  for (const auto& [name, value] : model.graph().outputs()) outputs.push_back({name, model.eval(value, feeds)});
  write_npz(folder / "outputs.npz", outputs);
  export_onnx(model, folder / "exported.onnx");
}

}  // namespace
}  // namespace plait

int main() {
  for (const std::string& op : plait::importable_onnx_ops()) std::cout << op << ' ';
  std::cout << '\n' << std::flush;
  for (std::string folder; std::getline(std::cin, folder);) {
    try {
      plait::run_case(folder);
      std::cout << "ok\n";
    } catch (const plait::Error& error) {
      std::cout << "refused " << error.what() << '\n';
    }
    std::cout.flush();
  }
}
