// Tables, plain and gzipped, as examples and as a file of labels.

#include "harness.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  using namespace plait;
  fuzz::Input input(bytes, size);
  const std::string file = input.save(".csv");
  const std::optional<bool> settings[] = {std::nullopt, true, false};
  const DataOptions options[] = {{},
                                 {.label_use = LabelUse::required},
                                 {.label = "2", .task = LearningTask::classification},
                                 {.label = "1,2", .ignore = {"last"}},
                                 {.labels = file},
                                 {.examples_in = ExamplesIn::columns},
                                 {.encoding = "UTF-16"}};
  DataOptions chosen = options[input.choose(std::size(options))];
  chosen.header = settings[input.choose(3)];
  chosen.decimal_comma = settings[input.choose(3)];
  fuzz::allowing_refusal([&] { fuzz::read_and_check(file, chosen); });
  return 0;
}
