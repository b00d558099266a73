#include "plait/graph/io/input_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "plait/graph/base/machine.h"
#include "plait/graph/base/printable.h"

namespace plait {
namespace {

[[noreturn]] void fail_with_errno() { fail(std::generic_category().message(errno)); }

}  // namespace

InputFile::InputFile(const std::filesystem::path& path) {
  // The check comes first because opening a pipe would wait for a writer.
  std::error_code error;
  const bool regular = is_regular_file(path, error);
  if (error) fail(error.message());
  if (!regular) fail("not a regular file");
  descriptor_ = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor_ < 0) fail_with_errno();
  size_ = lseek(descriptor_, 0, SEEK_END);
}

InputFile::~InputFile() { close(descriptor_); }

std::string InputFile::read(int64_t offset, int64_t count) const {
  check_range(offset, count);
  std::string bytes(count, '\0');
  read_into(bytes.data(), offset, count);
  return bytes;
}

std::shared_ptr<std::byte> InputFile::read_aligned(int64_t offset, int64_t count) const {
  check_range(offset, count);
  std::shared_ptr<std::byte> bytes = allocate(count);
  read_into(bytes.get(), offset, count);
  return bytes;
}

std::shared_ptr<std::byte> InputFile::map() const {
  void* start = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, descriptor_, 0);
  if (start == MAP_FAILED) fail_with_errno();
  return {static_cast<std::byte*>(start), [size = size_](std::byte* mapped) { munmap(mapped, size); }};
}

void InputFile::check_range(int64_t offset, int64_t count) const {
  if (offset < 0 || count < 0 || count > size_ - offset) {
    fail("cut off: it has ", size_, " bytes, which do not include ", count, " from byte ", offset);
  }
  if (count > available_memory()) fail(count >> 20, " MiB do not fit into this machine's memory");
}

void InputFile::read_into(void* to, int64_t offset, int64_t count) const {
  for (int64_t done = 0; done < count;) {
    const ssize_t got = pread(descriptor_, static_cast<char*>(to) + done, count - done, offset + done);
    if (got == 0) fail("cut off while it was being read");
    if (got < 0 && errno != EINTR) fail_with_errno();
    if (got > 0) done += got;
  }
}

void fail_in_file(const std::filesystem::path& path, const Error& error) {
  fail(printable(text(path.string(), ": ", error.what())));
}

}  // namespace plait
