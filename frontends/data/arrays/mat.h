#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "plait/frontends/data/arrays/stored_array.h"

namespace plait::reading {

/// The numeric arrays and the lists of words in a MATLAB file of any version. A struct's fields are "name.field".
std::vector<StoredArray> list_mat(const std::filesystem::path& file);

inline constexpr std::string_view kHdf5Magic = "\x89HDF\r\n";

/// The arrays of numbers or strings in an HDF5 file. Those in a group are "group.name".
std::vector<StoredArray> list_hdf5(const std::filesystem::path& file);

/// Whether the file has version 7.3, which is HDF5 behind a MAT header.
bool is_mat_hdf5(const std::filesystem::path& file);

/// Refuses a file of version 4 to 7 whose sizes or checksums do not agree with its contents.
void check_mat_structure(const std::filesystem::path& file);

void check_mat_nesting(int depth);

/// How the library talks to the program in matlab/. A number is an int64_t, and a text or a list follows its length.
/// The program first sends `kReady`. Each request is `kList` or the position of an array, and each reply starts with
/// `kSuccess`, or is `kFailure` and a message.
///   The list:  for each array, its name, its sizes and whether it holds words.
///   An array:  its list of words; or its DType, its sizes and its bytes.
namespace mat_protocol {

inline constexpr int64_t kList = -1;
inline constexpr int64_t kFailure = 0;
inline constexpr int64_t kSuccess = 1;
inline constexpr int64_t kReady = 2;

}  // namespace mat_protocol
}  // namespace plait::reading
