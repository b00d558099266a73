#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "plait/frontends/data/io/byte_order.h"

struct gzFile_s;

namespace plait::reading {

/// The size to which compressed data may grow: 32 MiB plus 256 times its stored size.
int64_t max_expansion(int64_t stored_bytes);

/// Refuses compressed data that grows beyond `max_expansion`.
void check_expansion(int64_t expanded_bytes, int64_t stored_bytes);

/// Throws unless the path is a regular file.
int64_t size_of_file(const std::filesystem::path& file);

/// A file's contents from start to end, unpacked on the way if it is gzipped.
class UnpackedFile {
 public:
  explicit UnpackedFile(const std::filesystem::path& file);

  bool gzipped() const;
  /// The next `count` bytes, or as many as are left.
  std::string read(size_t count);

 private:
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  int64_t bytes_read_ = 0;
};

struct Bytes {
  std::shared_ptr<std::byte> memory;
  int64_t size = 0;

  std::string_view view() const { return {reinterpret_cast<const char*>(memory.get()), static_cast<size_t>(size)}; }
};

/// Reads part of a file without unpacking it, into memory that starts on a cache line.
Bytes read_stored(const std::filesystem::path& file, int64_t offset, int64_t size);

/// Reads all that follows a header, into memory that starts on a cache line. A plain or gzipped file that holds more or
/// less than `size` bytes there is refused before they are allocated.
Bytes read_after_header(const std::filesystem::path& file, int64_t header_size, int64_t size);

/// Like `read_after_header`, but gives a read-only view of the file, which must not be gzipped.
Bytes map_after_header(const std::filesystem::path& file, int64_t header_size, int64_t size);

/// Throws unless a file or an archive's member holds as much data as its header promises.
void check_promised_size(int64_t promised, int64_t held);

/// Unpacks a zlib stream that must give exactly `size` bytes.
Bytes inflate_exactly(const Bytes& stream, int64_t size);

}  // namespace plait::reading
