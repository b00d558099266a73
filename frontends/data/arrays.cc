#include "plait/frontends/data/arrays.h"

#include <array>

#include "plait/frontends/data/arrays/formats.h"
#include "plait/frontends/data/io/text.h"
#include "plait/frontends/data/pictures/picture.h"
#include "plait/frontends/data/tables/row_reader.h"
#include "plait/graph/io/atomic_file.h"

namespace plait {
namespace reading {
namespace {

Tensor read_table_as_array(const std::filesystem::path& file) {
  return naming_file(file, [&] {
    Table table = survey_table(file, {});
    return read_numbers(table, table.used_columns());
  });
}

/// A grey picture has no axis of channels, as in NumPy.
Tensor read_picture_as_array(const std::filesystem::path& file) {
  const Tensor pixels = read_picture(file);
  return pixels.dim(2) == 1 ? pixels.reshaped({pixels.dim(0), pixels.dim(1)}) : pixels;
}

}  // namespace
}  // namespace reading

Tensor read_array(const std::string& path) {
  using namespace reading;
  const Address address(path);
  if (address.variable.empty() && !holds_arrays(format_of(address.file))) return read_arrays(address.file)[0].tensor;
  return find_array(list_arrays(address.file), address).read();
}

std::vector<NamedArray> read_arrays(const std::filesystem::path& file) {
  using namespace reading;
  const Format format = format_of(file);
  if (format == Format::table) return {{"", read_table_as_array(file)}};
  if (format == Format::picture) return {{"", read_picture_as_array(file)}};
  std::vector<NamedArray> arrays;
  for (const StoredArray& array : list_arrays(file)) {
    if (array.numbers) arrays.push_back({array.variable, array.read()});
  }
  return arrays;
}

void write_npy(const std::filesystem::path& file, const Tensor& array) {
  const std::string header = reading::npy_header_for(array);
  const std::string_view elements(reinterpret_cast<const char*>(array.bytes()), array.byte_size());
  replace_file(file, std::array<std::string_view, 2>{header, elements});
}

}  // namespace plait
