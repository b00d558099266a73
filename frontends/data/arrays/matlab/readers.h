#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "plait/frontends/data/arrays/mat.h"

namespace plait::reading {

/// The arrays of a MAT file of version 4 to 7.
std::vector<StoredArray> list_with_matio(const std::filesystem::path& file);

/// The arrays of a MAT file of version 7.3, or with another convention, of a plain HDF5 file.
std::vector<StoredArray> list_with_hdf5(const std::filesystem::path& file, Convention convention);

/// The rows of a column-major matrix of characters, without the blanks that pad them. There is at least one.
std::vector<std::string> character_rows(const std::string& characters, int64_t row_count);

}  // namespace plait::reading
