#pragma once

#include <filesystem>
#include <fstream>
#include <string>

#include "plait/graph/base/error.h"

namespace plait {

/// A regular file, open for reading. Its errors leave the file's name to `naming_file`.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);

  int64_t size() const { return size_; }

  /// Throws, before allocating, if the file or the machine's memory does not hold that many bytes.
  std::string read(int64_t offset, int64_t count);

 private:
  std::ifstream stream_;
  int64_t size_ = 0;
};

/// Throws `error` again as one line that starts with the file's name, whatever names it quotes from the file.
[[noreturn]] void fail_in_file(const std::filesystem::path& path, const Error& error);

/// The result of `work`, whose errors get the file's name.
template <class Work>
auto naming_file(const std::filesystem::path& path, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail_in_file(path, error);
  }
}

}  // namespace plait
