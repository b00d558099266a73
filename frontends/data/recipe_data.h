#pragma once

#include <filesystem>
#include <string>

#include "plait/models/dataset.h"

namespace plait {

// These read the data of recipes that take no examples with labels. `DataKind` describes both results.

/// All the bytes of a file.
std::string read_bytes(const std::filesystem::path& file);

/// A text in any encoding. A folder gives its regular files, joined in the order of their names.
Dataset read_text(const std::filesystem::path& path);

/// A solution u(x, t) from a MAT or NumPy file with the vectors "x" and "t", and the matrix "usol" [x, t].
Dataset read_solution(const std::filesystem::path& file);

}  // namespace plait
