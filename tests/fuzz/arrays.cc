// IDX, NORB, .npy, .npz and MAT files, and pictures.

#include "harness.h"
#include "plait/frontends/data/arrays/formats.h"
#include "plait/frontends/data/arrays/matlab/readers.h"
#include "plait/frontends/data/pictures/picture.h"
#include "plait/graph/io/input_file.h"

namespace {

using namespace plait;

/// The library reads MAT files in a child process, where the fuzzer would see neither coverage nor faults. So this
/// calls the child's code itself. It leaves out version 7.3, on which HDF5 is known to crash: that is what the child is
/// for.
void read_mat_in_this_process(const std::string& file) {
  if (reading::is_mat_hdf5(file)) fail("version 7.3");
  reading::check_mat_structure(file);
  for (const reading::StoredArray& array : reading::list_with_matio(file)) {
    if (array.words) array.words();
    if (array.numbers) array.read();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  fuzz::Input input(bytes, size);
  // All formats but version 4 of MAT are known by their first bytes, whatever the file's name.
  const std::string file = input.save(".mat");
  const DataOptions options[] = {
      {}, {.labels = file}, {.examples_in = ExamplesIn::columns}, {.image_height = 3, .image_width = 2}};
  fuzz::allowing_refusal([&] {
    const reading::Format format = reading::format_of(file);
    // A few bytes can describe a sound picture that takes seconds under the sanitizers.
    if (format == reading::Format::picture && element_count(reading::picture_info(file).size.dims()) > 1 << 16) return;
    if (format == reading::Format::mat) {
      naming_file(file, [&] { read_mat_in_this_process(file); });
      return;
    }
    fuzz::allowing_refusal([&] { read_arrays(file); });
    fuzz::read_and_check(file, options[input.choose(std::size(options))]);
  });
  return 0;
}
