// IDX, NORB, .npy, .npz, MAT, PNG and JPEG files.

#include "harness.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  using namespace plait;
  fuzz::Input input(bytes, size);
  // HDF5 itself crashes on some damaged files of version 7.3, which docs/data.md warns of.
  const std::string_view version = input.contents.size() >= 128 ? input.contents.substr(124, 4) : "";
  if (version == std::string_view("\0\2IM", 4) || version == std::string_view("\2\0MI", 4)) return -1;

  // The other formats are known by their first bytes, whatever their name.
  const std::string file = input.save(".mat");
  const DataOptions options[] = {
      {}, {.labels = file}, {.examples_in = ExamplesIn::columns}, {.image_height = 3, .image_width = 2}};
  fuzz::allowing_refusal([&] { read_arrays(file); });
  fuzz::allowing_refusal([&] { fuzz::read_and_check(file, options[input.choose(std::size(options))]); });
  return 0;
}
