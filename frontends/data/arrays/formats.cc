#include "plait/frontends/data/arrays/formats.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "plait/frontends/data/arrays/mat.h"
#include "plait/frontends/data/io/file_type.h"
#include "plait/frontends/data/io/text.h"

namespace plait::reading {
namespace {

bool starts_like_mat(std::string_view head) {
  return head.starts_with("MATLAB") && head.size() >= 128 &&
         (head.substr(126, 2) == "IM" || head.substr(126, 2) == "MI");
}

/// Copies rows of `file` over others in `view`, which is a private map of the same bytes. Only the pages that are
/// written take memory. A window at a time is made writable, since a limit on a process's data counts all that it may
/// write.
void move_mapped_rows(const Bytes& view, const Bytes& file, int64_t row_bytes, std::span<const RowMove> moves) {
  constexpr int64_t kWindowBytes = 16 << 20;
  std::map<int64_t, int64_t> sources;
  for (const RowMove& move : moves) {
    const auto moved_before = sources.find(move.from);
    sources[move.to] = moved_before == sources.end() ? move.from : moved_before->second;
  }
  const auto protect = [&](int64_t begin, int64_t end, int access) {
    const uintptr_t before = reinterpret_cast<uintptr_t>(view.memory.get() + begin) % getpagesize();
    if (mprotect(view.memory.get() + begin - before, end - begin + before, access) != 0) throw std::bad_alloc();
  };
  for (auto next = sources.begin(); next != sources.end();) {
    const int64_t begin = next->first * row_bytes;
    const int64_t end = std::min(begin + std::max(kWindowBytes, row_bytes), view.size);
    protect(begin, end, PROT_READ | PROT_WRITE);
    for (; next != sources.end() && (next->first + 1) * row_bytes <= end; ++next) {
      std::copy_n(file.memory.get() + next->second * row_bytes, row_bytes, view.memory.get() + next->first * row_bytes);
    }
    protect(begin, end, PROT_READ);
  }
}

StoredArray single_array(const std::filesystem::path& file, ArrayHeader (*parse_header)(std::string_view)) {
  const ArrayHeader header = parse_header(UnpackedFile(file).read(kMaxHeaderSize));
  const int64_t size = header.data_size();
  StoredArray array = array_with_header(header, [=] { return read_after_header(file, header.size, size); });
  const ElementType& type = header.type;
  const bool in_native_order = type.size == 1 || type.big_endian == kBigEndianHost;
  if (array.numbers && header.refusal.empty() && in_native_order && header.size % type.size == 0 &&
      !UnpackedFile(file).gzipped()) {
    array.mapped = array_with_header(header, [=] { return map_after_header(file, header.size, size); }).numbers;
    const bool needs_no_widening = type.kind == 'u' ? type.size == 1 : type.kind != 'b' && type.size >= 4;
    if (needs_no_widening && !header.column_major && size > 0 && !header.dims.empty()) {
      array.mapped_with_moves = [=](std::span<const RowMove> moves) {
        const Bytes bytes = map_after_header(file, header.size, size);
        move_mapped_rows(bytes, map_after_header(file, header.size, size), size / header.dims[0], moves);
        return decode_numbers(bytes, header.type, header.dims);
      };
    }
  }
  return array;
}

std::vector<StoredArray> arrays_in_format(const std::filesystem::path& file, Format format) {
  switch (format) {
    case Format::idx:
      return {single_array(file, parse_idx_header)};
    case Format::norb:
      return {single_array(file, parse_norb_header)};
    case Format::npy:
      return {single_array(file, parse_npy_header)};
    case Format::npz:
    case Format::mat:
    case Format::hdf5:
      if (UnpackedFile(file).gzipped()) fail("a file of this kind cannot be read while it is gzipped; unpack it first");
      return format == Format::npz ? list_npz(file) : format == Format::mat ? list_mat(file) : list_hdf5(file);
    default:
      fail("this is not a MAT, HDF5, NumPy, IDX or NORB file");
  }
}

}  // namespace

Format format_of(const std::filesystem::path& file) {
  const std::string head = naming_file(file, [&] { return UnpackedFile(file).read(kMaxHeaderSize); });
  if (starts_like_idx(head)) return Format::idx;
  if (starts_like_norb(head)) return Format::norb;
  if (starts_like_mat(head)) return Format::mat;
  if (head.starts_with(kHdf5Magic)) return Format::hdf5;
  if (head.starts_with(kNpyMagic)) return Format::npy;
  if (head.starts_with("PK\3\4")) return Format::npz;
  if (!picture_format(head).empty()) return Format::picture;
  naming_file(file, [&] { refuse_foreign_format(head); });
  return format_named(file);
}

Format format_named(const std::filesystem::path& file) {
  const std::string name = plain_name(file);
  if (name.ends_with(".mat")) return Format::mat;
  if (name.ends_with(".h5") || name.ends_with(".hdf5")) return Format::hdf5;
  if (name.ends_with(".npy")) return Format::npy;
  if (name.ends_with(".npz")) return Format::npz;
  if (named_as_picture(file)) return Format::picture;
  // As in train-images-idx3-ubyte, train-images.idx3-ubyte and images.idx.
  const size_t idx = name.rfind("idx");
  const bool named_idx = idx != std::string::npos && idx > 0 && (name[idx - 1] == '-' || name[idx - 1] == '.');
  return named_idx && name.find('.', idx) == std::string::npos ? Format::idx : Format::table;
}

std::vector<StoredArray> list_arrays(const std::filesystem::path& file) {
  const Format format = format_of(file);
  std::vector<StoredArray> arrays = naming_file(file, [&] { return arrays_in_format(file, format); });
  if (arrays.empty()) fail(file.string(), ": the file holds no arrays");
  for (StoredArray& array : arrays) array.file = file;
  return arrays;
}

Address::Address(const std::string& path) : file(path) {
  const size_t colon = path.rfind(':');
  std::error_code unreadable;
  if (colon == std::string::npos || exists(file, unreadable)) return;
  if (!std::filesystem::is_regular_file(path.substr(0, colon), unreadable)) return;
  file = path.substr(0, colon);
  variable = path.substr(colon + 1);
  // HDF5's groups are listed as MATLAB's structs are.
  if (format_of(file) != Format::hdf5) return;
  if (variable.starts_with('/')) variable.erase(0, 1);
  std::ranges::replace(variable, '/', '.');
}

const StoredArray& find_array(const std::vector<StoredArray>& arrays, const Address& address) {
  if (address.variable.empty()) {
    if (arrays.size() == 1) return arrays.front();
    fail(address.file.string(), " holds ", listed(arrays), "; name one as FILE:VARIABLE");
  }
  const auto found = std::ranges::find(arrays, address.variable, &StoredArray::variable);
  if (found != arrays.end()) return *found;
  fail(address.file.string(), " has no variable ", in_quotes(address.variable), "; it holds ", listed(arrays));
}

std::string listed(const std::vector<StoredArray>& arrays) {
  constexpr size_t kMaxListed = 12;
  std::string list;
  for (size_t i = 0; i < std::min(arrays.size(), kMaxListed); ++i) {
    list += text(i > 0 ? ", " : "", in_quotes(arrays[i].short_name()), ' ', to_string(arrays[i].dims));
  }
  return arrays.size() > kMaxListed ? list + ", ..." : list;
}

}  // namespace plait::reading
