// NumPy's .npz format: a zip archive of .npy files.

#include <zip.h>

#include <algorithm>

#include "plait/frontends/data/arrays.h"
#include "plait/frontends/data/arrays/formats.h"
#include "plait/frontends/data/io/file_type.h"
#include "plait/frontends/data/io/text.h"
#include "plait/graph/base/machine.h"
#include "plait/graph/io/atomic_file.h"

namespace plait {
namespace reading {
namespace {

using Zip = std::shared_ptr<zip_t>;

constexpr std::string_view kNpySuffix = ".npy";

Zip open_zip(const std::filesystem::path& file) {
  int error = 0;
  zip_t* zip = zip_open(file.c_str(), ZIP_RDONLY, &error);
  if (zip == nullptr) fail("this is not a whole .npz file: it is cut off, damaged or not a zip archive");
  return {zip, zip_discard};
}

/// Reads one member of an archive from its start.
class ZipMember {
 public:
  ZipMember(const Zip& zip, uint64_t index) : file_(zip_fopen_index(zip.get(), index, 0), zip_fclose) {
    if (!file_) fail(zip_strerror(zip.get()));
  }

  /// Returns how many bytes there were.
  int64_t read(void* bytes, int64_t count) {
    const int64_t read = zip_fread(file_.get(), bytes, count);
    if (read < 0) fail("the archive is damaged: ", zip_file_strerror(file_.get()));
    return read;
  }

  std::string read(int64_t count) {
    std::string bytes(count, '\0');
    bytes.resize(read(bytes.data(), count));
    return bytes;
  }

 private:
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file_;
};

Bytes read_member_data(const Zip& zip, const zip_stat_t& entry, const ArrayHeader& header, int64_t file_size) {
  constexpr uint64_t kBeyondAnyArray = uint64_t{1} << 60;
  const int64_t size = header.data_size();
  check_promised_size(size, static_cast<int64_t>(std::min(entry.size, kBeyondAnyArray)) - header.size);
  check_expansion(size, static_cast<int64_t>(std::min<uint64_t>(entry.comp_size, file_size)));
  ZipMember member(zip, entry.index);
  member.read(header.size);
  Bytes data{allocate(size), size};
  const int64_t held = member.read(data.memory.get(), size);
  // Only reading past the end makes libzip compare the checksum.
  check_promised_size(size, held + std::ssize(member.read(1)));
  return data;
}

using ZipSource = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;

void require_zip(bool succeeded) {
  if (!succeeded) fail("libzip could not make the archive");
}

void add_npy_member(zip_t* zip, const std::string& name, const std::string& header, const Tensor& array) {
  constexpr time_t kFixedTime = 946684800;  // A fixed time makes equal arrays give equal files.
  const zip_buffer_fragment_t pieces[] = {
      {reinterpret_cast<uint8_t*>(const_cast<char*>(header.data())), header.size()},
      {reinterpret_cast<uint8_t*>(array.bytes()), static_cast<uint64_t>(array.byte_size())}};
  zip_source_t* source = zip_source_buffer_fragment(zip, pieces, 2, 0);
  require_zip(source != nullptr);
  const int64_t index = zip_file_add(zip, text(name, kNpySuffix).c_str(), source, ZIP_FL_ENC_UTF_8);
  if (index < 0) {
    zip_source_free(source);
    fail("cannot store the array ", in_quotes(name), ": ", zip_strerror(zip));
  }
  require_zip(zip_set_file_compression(zip, index, ZIP_CM_STORE, 0) == 0 &&
              zip_file_set_mtime(zip, index, kFixedTime, 0) == 0);
}

std::string npz_bytes(const std::vector<NamedArray>& arrays) {
  if (arrays.empty()) fail("there are no arrays to write");
  std::vector<std::string> headers(arrays.size());
  const ZipSource buffer(zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  std::unique_ptr<zip_t, decltype(&zip_discard)> zip(zip_open_from_source(buffer.get(), ZIP_TRUNCATE, nullptr),
                                                     zip_discard);
  require_zip(zip != nullptr);
  zip_source_keep(buffer.get());
  for (size_t i = 0; i < arrays.size(); ++i) {
    headers[i] = npy_header_for(arrays[i].tensor);
    add_npy_member(zip.get(), arrays[i].name, headers[i], arrays[i].tensor);
  }
  require_zip(zip_close(zip.get()) == 0);
  std::ignore = zip.release();

  zip_stat_t archive;
  require_zip(zip_source_stat(buffer.get(), &archive) == 0 && zip_source_open(buffer.get()) == 0);
  std::string bytes(archive.size, '\0');
  require_zip(zip_source_read(buffer.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
  return bytes;
}

}  // namespace

std::vector<StoredArray> list_npz(const std::filesystem::path& file) {
  const Zip zip = open_zip(file);
  const int64_t file_size = size_of_file(file);
  std::vector<StoredArray> arrays;
  std::vector<std::string> members;
  for (int64_t index = 0; index < zip_get_num_entries(zip.get(), 0); ++index) {
    zip_stat_t entry;
    if (zip_stat_index(zip.get(), index, 0, &entry) != 0) fail(zip_strerror(zip.get()));
    std::string name = members.emplace_back(entry.name);
    if (!name.ends_with(kNpySuffix)) continue;
    name.resize(name.size() - kNpySuffix.size());
    arrays.push_back(naming_file(in_quotes(name), [&] {
      const ArrayHeader header = parse_npy_header(ZipMember(zip, index).read(kMaxHeaderSize));
      return array_with_header(header, [=] { return read_member_data(zip, entry, header, file_size); });
    }));
    arrays.back().variable = name;
  }
  if (arrays.empty()) refuse_foreign_archive(members);
  return arrays;
}

}  // namespace reading

void write_npz(const std::filesystem::path& file, const std::vector<NamedArray>& arrays) {
  replace_file(file, naming_file(file, [&] { return reading::npz_bytes(arrays); }));
}

}  // namespace plait
