// Layer signatures, and the graphs that they build on images and on tables.

#include "harness.h"
#include "plait/models/signature.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  using namespace plait;
  fuzz::Input input(bytes, size);
  const Shape shapes[] = {{batch, 12, 12, 1}, {batch, 7, 9, 3}, {batch, 5}};
  fuzz::allowing_refusal([&] {
    const Signature signature(input.contents);
    Graph graph;
    signature.apply(graph.input("x", shapes[input.choose(std::size(shapes))]), 3);
  });
  return 0;
}
