#pragma once

#include <matio.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "plait/graph/tensor.h"

/// The contents of small files in each format, written without the code under test. The fuzzers' seeds use them too.
namespace samples {

using plait::Dims;
using Numbers = std::vector<double>;

/// 0, 1, 2, ... below `modulus`, over and over.
Numbers counting(int64_t count, int64_t modulus = 256);

/// The numbers as elements of a NumPy type such as "<f4".
std::string elements(const Numbers& numbers, const std::string& type);

std::string gzipped(const std::string& contents);
std::string idx(const Dims& dims, const Numbers& numbers, const std::string& type = ">u1");
std::string norb(const Dims& dims, const Numbers& numbers, const std::string& type);
std::string raw_npy(const std::string& type, const Dims& dims, const std::string& data, bool fortran_order = false);
std::string npy(const std::string& type, const Dims& dims, const Numbers& numbers, bool fortran_order = false);

/// Version 4 and uncompressed version 5 MAT files with one matrix of doubles, in either byte order.
std::string mat4(const std::string& name, const Dims& dims, const Numbers& numbers, char byte_order);
std::string mat5(const std::string& name, const Dims& dims, const Numbers& numbers, char byte_order);

/// `pixels` has 1 to 4 channels: grey or RGB, and perhaps alpha.
std::string png(int height, int width, const Numbers& pixels);
std::string jpeg(int height, int width, const Numbers& pixels);

void write(const std::filesystem::path& file, const std::string& contents);
std::string read(const std::filesystem::path& file);

/// Pairs of a variable's name and a .npy file.
void write_npz(const std::filesystem::path& file, const std::vector<std::pair<std::string, std::string>>& members);

/// MATLAB variables for `write_mat`, which frees them. The numbers are in column-major order.
matvar_t* mat_array(const char* name, const Dims& dims, const Numbers& numbers, const std::string& type = "<f8");
matvar_t* mat_cells(const char* name, const std::vector<std::string>& words);
matvar_t* mat_struct(const char* name, std::vector<matvar_t*> fields);
void write_mat(const std::filesystem::path& file, const std::vector<matvar_t*>& variables, mat_ft version = MAT_FT_MAT5,
               matio_compression compression = MAT_COMPRESSION_ZLIB);

}  // namespace samples
