#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "plait/frontends/data/arrays/stored_array.h"

namespace plait::reading {

enum class Format { idx, norb, npy, npz, mat, hdf5, picture, table };

/// Tells a file's format by its first bytes, or else by its name. An unknown file counts as a table. Throws for a
/// well-known format that plait does not read.
Format format_of(const std::filesystem::path& file);

/// What the name alone suggests, for choosing among the files of a folder.
Format format_named(const std::filesystem::path& file);

constexpr bool holds_arrays(Format format) { return format != Format::picture && format != Format::table; }

/// The arrays of a file whose format `holds_arrays`.
std::vector<StoredArray> list_arrays(const std::filesystem::path& file);

/// A path of the form FILE or FILE:VARIABLE, taken apart.
struct Address {
  explicit Address(const std::string& path);

  std::filesystem::path file;
  std::string variable;
};

/// The array of that name, or the only one if the name is empty.
const StoredArray& find_array(const std::vector<StoredArray>& arrays, const Address& address);

/// Lists arrays for a message: "'x' [100, 4], 'y' [100]".
std::string listed(const std::vector<StoredArray>& arrays);

/// The limit on the header of an IDX, NORB or .npy file.
inline constexpr size_t kMaxHeaderSize = 1 << 14;

bool starts_like_idx(std::string_view head);
bool starts_like_norb(std::string_view head);
inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

ArrayHeader parse_idx_header(std::string_view head);
ArrayHeader parse_norb_header(std::string_view head);
ArrayHeader parse_npy_header(std::string_view head);

/// What precedes a tensor's bytes in a .npy file.
std::string npy_header_for(const Tensor& array);

std::vector<StoredArray> list_npz(const std::filesystem::path& file);

}  // namespace plait::reading
