#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "plait/graph/tensor.h"

namespace plait {

struct NamedArray {
  std::string name;
  Tensor tensor;
};

/// One array of a MAT, NumPy, IDX or NORB file, a picture or a table of numbers: FILE, or FILE:VARIABLE if it holds
/// several. The numbers are unscaled and the sizes are those that the file states, so element (i, j) of a MATLAB matrix
/// is element [i, j]. A type that tensors lack is widened: int16 to int32, say.
Tensor read_array(const std::string& path);

/// Every numeric array of such a file, in the file's order. The name is empty in a format that has no names.
std::vector<NamedArray> read_arrays(const std::filesystem::path& file);

/// Writes NumPy's formats, replacing the file atomically.
void write_npy(const std::filesystem::path& file, const Tensor& array);
void write_npz(const std::filesystem::path& file, const std::vector<NamedArray>& arrays);

}  // namespace plait
