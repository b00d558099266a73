#include "samples.h"

#include <zip.h>
#include <zlib.h>

#include <algorithm>
#include <bit>
#include <fstream>
#include <map>
#include <sstream>

namespace samples {
namespace {

Numbers as_numbers(const Dims& dims) { return {dims.begin(), dims.end()}; }

std::string mat5_element(int type, std::string body, char byte_order) {
  const std::string tag =
      elements({static_cast<double>(type), static_cast<double>(body.size())}, {byte_order, 'i', '4'});
  body.resize((body.size() + 7) / 8 * 8);
  return tag + body;
}

}  // namespace

Numbers counting(int64_t count, int64_t modulus) {
  Numbers numbers(count);
  for (int64_t i = 0; i < count; ++i) numbers[i] = static_cast<double>(i % modulus);
  return numbers;
}

std::string elements(const Numbers& numbers, const std::string& type) {
  const int size = type[2] - '0';
  std::string bytes;
  for (const double number : numbers) {
    uint64_t bits = std::bit_cast<uint64_t>(number);
    if (type[1] != 'f') bits = static_cast<int64_t>(number);
    if (type[1] == 'f' && size == 4) bits = std::bit_cast<uint32_t>(static_cast<float>(number));
    for (int i = 0; i < size; ++i) bytes += static_cast<char>(bits >> 8 * (type[0] == '>' ? size - 1 - i : i));
  }
  return bytes;
}

std::string gzipped(const std::string& contents) {
  constexpr int kGzipWindow = 31;
  z_stream stream{};
  deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindow, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, contents.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(contents.data()));
  stream.avail_in = contents.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

std::string idx(const Dims& dims, const Numbers& numbers, const std::string& type) {
  const std::map<std::string, char> codes{{">u1", 8}, {">i1", 9}, {">i2", 11}, {">i4", 12}, {">f4", 13}, {">f8", 14}};
  const std::string magic{0, 0, codes.at(type), static_cast<char>(dims.size())};
  return magic + elements(as_numbers(dims), ">u4") + elements(numbers, type);
}

std::string norb(const Dims& dims, const Numbers& numbers, const std::string& type) {
  Numbers sizes = as_numbers(dims);
  sizes.resize(std::max<size_t>(dims.size(), 3), 1);
  const double magic = type == "<u1" ? 0x1e3d4c55 : 0x1e3d4c54;
  return elements({magic, static_cast<double>(dims.size())}, "<i4") + elements(sizes, "<i4") + elements(numbers, type);
}

std::string raw_npy(const std::string& type, const Dims& dims, const std::string& data, bool fortran_order) {
  std::string header =
      "{'descr': '" + type + "', 'fortran_order': " + (fortran_order ? "True" : "False") + ", 'shape': (";
  for (const int64_t size : dims) header += std::to_string(size) + ",";
  header += "), }\n";
  return std::string("\x93NUMPY\1\0", 8) + elements({static_cast<double>(header.size())}, "<u2") + header + data;
}

std::string npy(const std::string& type, const Dims& dims, const Numbers& numbers, bool fortran_order) {
  return raw_npy(type, dims, elements(numbers, type), fortran_order);
}

std::string mat4(const std::string& name, const Dims& dims, const Numbers& numbers, char byte_order) {
  const Numbers sizes = as_numbers(dims);
  const Numbers header{byte_order == '>' ? 1000.0 : 0.0, sizes[0], sizes[1], 0, static_cast<double>(name.size() + 1)};
  return elements(header, {byte_order, 'i', '4'}) + name + '\0' + elements(numbers, {byte_order, 'f', '8'});
}

std::string mat5(const std::string& name, const Dims& dims, const Numbers& numbers, char byte_order) {
  std::string header = "MATLAB 5.0 MAT-file";
  header.resize(124, ' ');
  header += elements({0x100, 'M' << 8 | 'I'}, {byte_order, 'u', '2'});
  const std::string integer{byte_order, 'i', '4'};
  const std::string matrix = mat5_element(MAT_T_UINT32, elements({MAT_C_DOUBLE, 0}, integer), byte_order) +
                             mat5_element(MAT_T_INT32, elements(as_numbers(dims), integer), byte_order) +
                             mat5_element(MAT_T_INT8, name, byte_order) +
                             mat5_element(MAT_T_DOUBLE, elements(numbers, {byte_order, 'f', '8'}), byte_order);
  return header + mat5_element(MAT_T_MATRIX, matrix, byte_order);
}

void write(const std::filesystem::path& file, const std::string& contents) {
  create_directories(file.parent_path());
  remove(file);  // Overwriting would make ext4 wait for the disk.
  std::ofstream(file, std::ios::binary) << contents;
}

std::string read(const std::filesystem::path& file) {
  std::ostringstream contents;
  contents << std::ifstream(file, std::ios::binary).rdbuf();
  return contents.str();
}

void write_npz(const std::filesystem::path& file, const std::vector<std::pair<std::string, std::string>>& members) {
  zip_t* zip = zip_open(file.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
  for (const auto& [name, contents] : members) {
    zip_file_add(zip, (name + ".npy").c_str(), zip_source_buffer(zip, contents.data(), contents.size(), 0), 0);
  }
  zip_close(zip);
}

matvar_t* mat_array(const char* name, const Dims& dims, const Numbers& numbers, const std::string& type) {
  const std::map<std::string, std::pair<matio_classes, matio_types>> kinds{
      {"<f8", {MAT_C_DOUBLE, MAT_T_DOUBLE}}, {"<f4", {MAT_C_SINGLE, MAT_T_SINGLE}},
      {"<i1", {MAT_C_INT8, MAT_T_INT8}},     {"<u1", {MAT_C_UINT8, MAT_T_UINT8}},
      {"<i2", {MAT_C_INT16, MAT_T_INT16}},   {"<u2", {MAT_C_UINT16, MAT_T_UINT16}},
      {"<i4", {MAT_C_INT32, MAT_T_INT32}},   {"<u4", {MAT_C_UINT32, MAT_T_UINT32}},
      {"<i8", {MAT_C_INT64, MAT_T_INT64}},   {"<u8", {MAT_C_UINT64, MAT_T_UINT64}}};
  std::vector<size_t> sizes(dims.begin(), dims.end());
  const auto [matlab_class, stored_type] = kinds.at(type);
  return Mat_VarCreate(name, matlab_class, stored_type, static_cast<int>(sizes.size()), sizes.data(),
                       elements(numbers, type).data(), 0);
}

matvar_t* mat_cells(const char* name, const std::vector<std::string>& words) {
  std::vector<matvar_t*> cells;
  for (std::string word : words) {
    size_t sizes[] = {1, word.size()};
    cells.push_back(Mat_VarCreate(nullptr, MAT_C_CHAR, MAT_T_UINT8, 2, sizes, word.data(), 0));
  }
  size_t sizes[] = {cells.size(), 1};
  return Mat_VarCreate(name, MAT_C_CELL, MAT_T_CELL, 2, sizes, cells.data(), 0);
}

matvar_t* mat_struct(const char* name, std::vector<matvar_t*> fields) {
  size_t sizes[] = {1, 1};
  fields.push_back(nullptr);
  return Mat_VarCreate(name, MAT_C_STRUCT, MAT_T_STRUCT, 2, sizes, fields.data(), 0);
}

void write_mat(const std::filesystem::path& file, const std::vector<matvar_t*>& variables, mat_ft version,
               matio_compression compression) {
  mat_t* mat = Mat_CreateVer(file.c_str(), nullptr, version);
  for (matvar_t* variable : variables) {
    Mat_VarWrite(mat, variable, compression);
    Mat_VarFree(variable);
  }
  Mat_Close(mat);
}

}  // namespace samples
