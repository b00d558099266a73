#include "plait/graph/io/input_file.h"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "plait/graph/base/machine.h"

namespace plait {

InputFile::InputFile(const std::filesystem::path& path) {
  std::error_code error;
  const bool regular = is_regular_file(path, error);
  if (error) fail(error.message());
  if (!regular) fail("not a regular file");
  stream_.open(path, std::ios::binary | std::ios::ate);
  if (!stream_) fail(std::generic_category().message(errno));
  size_ = stream_.tellg();
}

std::string InputFile::read(int64_t offset, int64_t count) {
  if (offset < 0 || count < 0 || count > size_ - offset) {
    fail("cut off: it has ", size_, " bytes, which do not include ", count, " from byte ", offset);
  }
  if (count > available_memory()) fail(count >> 20, " MiB do not fit into this machine's memory");
  std::string bytes(count, '\0');
  if (!stream_.seekg(offset).read(bytes.data(), count)) fail("reading it failed");
  return bytes;
}

void fail_in_file(const std::filesystem::path& path, const Error& error) {
  std::string message = text(path.string(), ": ", error.what());
  std::ranges::replace_if(
      message, [](unsigned char letter) { return letter < ' '; }, '?');
  throw Error(message);
}

}  // namespace plait
