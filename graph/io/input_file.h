#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "plait/graph/base/error.h"

namespace plait {

/// A regular file that is open for reading. Its errors do not name the file: `naming_file` adds the name.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  int64_t size() const { return size_; }

  /// Reads `count` bytes. Throws, before allocating, if the file or the machine's memory does not hold that many.
  std::string read(int64_t offset, int64_t count) const;
  /// Like `read`, but into memory that starts on a cache line, which a tensor can view.
  std::shared_ptr<std::byte> read_aligned(int64_t offset, int64_t count) const;
  /// Maps the whole file, which must not be empty, read-only. The mapping may outlive this object.
  std::shared_ptr<std::byte> map() const;

 private:
  void check_range(int64_t offset, int64_t count) const;
  void read_into(void* to, int64_t offset, int64_t count) const;

  int descriptor_ = -1;
  int64_t size_ = 0;
};

/// Throws `error` again as one printable line that starts with the file's name.
[[noreturn]] void fail_in_file(const std::filesystem::path& path, const Error& error);

/// Returns `work()`, and adds the file's name to any Error that it throws.
template <class Work>
auto naming_file(const std::filesystem::path& path, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail_in_file(path, error);
  }
}

}  // namespace plait
