#pragma once

#include <filesystem>
#include <mutex>
#include <string>
#include <vector>

#include "plait/frontends/data/arrays/stored_array.h"

namespace plait::reading {

/// The numeric arrays and the lists of words in a MATLAB file of any version. A struct's fields are "name.field".
std::vector<StoredArray> list_mat(const std::filesystem::path& file);

/// The same for version 7.3.
std::vector<StoredArray> list_mat_hdf5(const std::filesystem::path& file);

bool is_mat_hdf5(const std::filesystem::path& file);

/// Refuses a file of version 4 to 7 whose sizes or checksums do not agree with its contents.
void check_mat_structure(const std::filesystem::path& file);

void check_mat_nesting(int depth);

/// The rows of a column-major matrix of characters, without the blanks that pad them. There is at least one.
std::vector<std::string> character_rows(const std::string& characters, int64_t row_count);

/// Held while matio or HDF5 is in use, since both have global state.
std::mutex& mat_library_mutex();

}  // namespace plait::reading
