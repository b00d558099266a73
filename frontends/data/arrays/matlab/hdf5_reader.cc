// HDF5 files, which MAT files of version 7.3 are too. Those are read with HDF5 itself, because matio finds no arrays in
// those that Python writes, and follows links to other files.

#include <hdf5.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "plait/frontends/data/arrays/matlab/readers.h"
#include "plait/frontends/data/io/text.h"
#include "plait/graph/base/machine.h"

namespace plait::reading {
namespace {

/// HDF5 reports a failure as a negative result.
template <class Result>
Result checked_hdf5(Result result) {
  if (result < 0) fail("the HDF5 or MAT 7.3 file is cut off or damaged");
  return result;
}

/// Any object of HDF5's, closed at the end of its scope.
class Handle {
 public:
  explicit Handle(hid_t id) : id_(checked_hdf5(id)) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { H5Idec_ref(id_); }

  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

/// Calls `use` with the open file.
template <class F>
auto with_hdf5(const std::filesystem::path& file, const F& use) {
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);  // HDF5 prints its errors unless told not to.
  return use(Handle(H5Fopen(file.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT)));
}

std::string matlab_class(hid_t object) {
  if (H5Aexists(object, "MATLAB_class") <= 0) return "";
  const Handle attribute(H5Aopen(object, "MATLAB_class", H5P_DEFAULT));
  const Handle type(H5Aget_type(attribute));
  std::array<char, 32> name{};
  const bool short_text = H5Tget_class(type) == H5T_STRING && H5Tis_variable_str(type) == 0 &&
                          H5Tget_size(type) < name.size() &&
                          H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute))) == 1;
  if (short_text) checked_hdf5(H5Aread(attribute, type, name.data()));
  return name.data();
}

Dims hdf5_sizes(hid_t dataset) {
  std::array<hsize_t, H5S_MAX_RANK> sizes{};
  const int rank = checked_hdf5(H5Sget_simple_extent_dims(Handle(H5Dget_space(dataset)), sizes.data(), nullptr));
  check_rank(rank);
  return Dims(sizes.begin(), sizes.begin() + rank);
}

/// MATLAB's sizes, which are HDF5's in reverse.
Dims matlab_sizes(hid_t dataset) {
  if (H5Aexists(dataset, "MATLAB_empty") > 0) return {0, 0};
  Dims dims = hdf5_sizes(dataset);
  std::ranges::reverse(dims);
  dims.resize(std::max<size_t>(dims.size(), 2), 1);
  return dims;
}

Bytes read_hdf5_elements(hid_t dataset, hid_t memory_type, int64_t file_size) {
  const Handle storage(H5Dget_create_plist(dataset));
  if (H5Pget_external_count(storage) != 0 || H5Pget_layout(storage) == H5D_VIRTUAL)
    fail("its data lies in another file");
  const int64_t size =
      element_count({element_count(matlab_sizes(dataset)), static_cast<int64_t>(H5Tget_size(memory_type))});
  const auto stored_size = static_cast<int64_t>(std::min<hsize_t>(H5Dget_storage_size(dataset), file_size));
  check_expansion(size, stored_size);
  if (size > 0 && stored_size == 0) check_promised_size(size, 0);
  Bytes bytes{allocate(size), size};
  if (size > 0) checked_hdf5(H5Dread(dataset, memory_type, H5S_ALL, H5S_ALL, H5P_DEFAULT, bytes.memory.get()));
  return bytes;
}

Tensor hdf5_numbers(hid_t dataset, int64_t file_size) {
  const Handle stored(H5Dget_type(dataset));
  // h5py stores truth values as an enumeration of integers.
  const H5T_class_t kind = H5Tget_class(stored) == H5T_ENUM ? H5T_INTEGER : H5Tget_class(stored);
  if (kind != H5T_INTEGER && kind != H5T_FLOAT) fail("the array does not hold real numbers");
  const Handle native(H5Tget_native_type(stored, H5T_DIR_ASCEND));
  ElementType type{'f', static_cast<int>(H5Tget_size(native)), H5Tget_order(native) == H5T_ORDER_BE};
  if (kind == H5T_INTEGER) type.kind = H5Tget_sign(native) == H5T_SGN_NONE ? 'u' : 'i';
  if (matlab_class(dataset) == "logical") type.kind = 'b';
  return decode_numbers(read_hdf5_elements(dataset, native, file_size), type, matlab_sizes(dataset));
}

std::vector<std::string> hdf5_strings(hid_t dataset, int64_t file_size) {
  const Handle type(H5Dget_type(dataset));
  const bool variable = H5Tis_variable_str(type) > 0;
  const Bytes bytes = read_hdf5_elements(dataset, type, file_size);
  const size_t size = H5Tget_size(type);
  std::vector<std::string> words;
  for (std::string_view rest = bytes.view(); !rest.empty(); rest.remove_prefix(size)) {
    std::string_view word = rest.substr(0, size);
    if (variable) {
      const char* start = nullptr;
      std::memcpy(static_cast<void*>(&start), word.data(), sizeof(start));
      word = start == nullptr ? "" : start;
    }
    words.push_back(to_utf8(word.substr(0, word.find('\0')), "UTF-8"));
  }
  return words;
}

std::vector<std::string> hdf5_character_rows(hid_t dataset, int64_t file_size) {
  const Bytes units = read_hdf5_elements(dataset, H5T_STD_U16LE, file_size);
  const std::string_view bytes(reinterpret_cast<const char*>(units.memory.get()), units.size);
  return character_rows(to_utf8(bytes, "UTF-16LE"), matlab_sizes(dataset)[0]);
}

/// A cell array holds references to its cells.
std::vector<std::string> hdf5_cell_words(hid_t dataset, int64_t file_size) {
  const Bytes references = read_hdf5_elements(dataset, H5T_STD_REF_OBJ, file_size);
  std::vector<std::string> words;
  int64_t total_size = 0;
  for (int64_t at = 0; at < references.size; at += sizeof(hobj_ref_t)) {
    const Handle cell(H5Rdereference2(dataset, H5P_DEFAULT, H5R_OBJECT, references.memory.get() + at));
    if (matlab_class(cell) != "char") fail("cell ", words.size() + 1, " does not hold a word");
    words.push_back(hdf5_character_rows(cell, file_size).front());
    check_expansion(total_size += std::ssize(words.back()), file_size);
  }
  return words;
}

/// The names in a group, without links to elsewhere and MATLAB's own "#refs#".
std::vector<std::string> member_names(hid_t group) {
  std::vector<std::string> names;
  const auto add = [](hid_t, const char* name, const H5L_info_t* link, void* list) -> herr_t {
    if (link->type == H5L_TYPE_HARD && name[0] != '#') static_cast<std::vector<std::string>*>(list)->emplace_back(name);
    return 0;
  };
  checked_hdf5(H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, nullptr, add, &names));
  return names;
}

class Hdf5Lister {
 public:
  Hdf5Lister(std::filesystem::path file, Convention convention)
      : file_(std::move(file)), file_size_(size_of_file(file_)), convention_(convention) {}

  std::vector<StoredArray> list() {
    with_hdf5(file_, [&](hid_t root) { list_group(root, "", 0); });
    return std::move(arrays_);
  }

 private:
  void list_group(hid_t group, const std::string& prefix, int depth) {
    constexpr int kMaxObjects = 10'000;
    check_mat_nesting(depth);
    for (const std::string& name : member_names(group)) {
      if (++objects_ > kMaxObjects) fail("the file has more than ", kMaxObjects, " variables and fields");
      if (name.find('/') != std::string::npos) checked_hdf5(-1);
      const Handle object(H5Oopen(group, name.c_str(), H5P_DEFAULT));
      const std::string path = prefix + to_utf8(name, "UTF-8");
      if (H5Iget_type(object) == H5I_DATASET) list_dataset(object, path);
      if (H5Iget_type(object) == H5I_GROUP && H5Aexists(object, "MATLAB_sparse") <= 0)
        list_group(object, path + "/", depth + 1);
    }
  }

  void list_dataset(hid_t dataset, const std::string& path) {
    StoredArray array{
        .variable = path, .dims = matlab_sizes(dataset), .column_major = true, .convention = Convention::matlab};
    std::ranges::replace(array.variable, '/', '.');
    const auto later = [&](auto read) {
      return [read, path, file = file_, file_size = file_size_] {
        return with_hdf5(
            file, [&](hid_t root) { return read(Handle(H5Dopen2(root, path.c_str(), H5P_DEFAULT)), file_size); });
      };
    };
    const std::string kind = matlab_class(dataset);
    if (convention_ != Convention::matlab) {
      array = {.variable = array.variable, .dims = hdf5_sizes(dataset)};
      if (H5Tget_class(Handle(H5Dget_type(dataset))) == H5T_STRING) {
        array.words = later(hdf5_strings);
      } else {
        array.numbers = later(hdf5_numbers);
      }
    } else if (kind == "char") {
      array.dims.resize(1);
      array.words = later(hdf5_character_rows);
    } else if (kind == "cell") {
      array.words = later(hdf5_cell_words);
    } else if (H5Aexists(dataset, "MATLAB_object_decode") > 0) {
      return;
    } else {
      array.numbers = later(hdf5_numbers);
    }
    arrays_.push_back(std::move(array));
  }

  std::filesystem::path file_;
  int64_t file_size_;
  Convention convention_;
  std::vector<StoredArray> arrays_;
  int objects_ = 0;
};

}  // namespace

std::vector<StoredArray> list_with_hdf5(const std::filesystem::path& file, Convention convention) {
  return Hdf5Lister(file, convention).list();
}

}  // namespace plait::reading
