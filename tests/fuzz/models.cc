// Model files: binary, text and ONNX. A model that loads must also draw and run.

#include "harness.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  using namespace plait;
  fuzz::Input input(bytes, size);
  const char* extensions[] = {".plait", ".txtpb", ".onnx"};
  const std::string file = input.save(extensions[input.choose(3)]);
  fuzz::allowing_refusal([&] {
    const Execution one_thread{.threads = 1};
    const Model model = file.ends_with(".onnx") ? import_onnx(file, {.execution = one_thread}) : load(file, one_thread);
    to_dot(model.graph());
    schema_of(model);
    std::vector<Value> outputs;
    for (const auto& [name, value] : model.graph().outputs()) outputs.push_back(value);
    fuzz::run_if_small(model, outputs);
  });
  return 0;
}
