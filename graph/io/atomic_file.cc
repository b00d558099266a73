#include "plait/graph/io/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <random>
#include <system_error>

#include "plait/graph/base/error.h"

namespace plait {
namespace {

constexpr std::string_view kTemporaryPrefix = ".plait-";

/// Removes the temporary files that killed processes left. A writer that is alive would have touched its file lately.
void remove_abandoned_files(const std::filesystem::path& folder) {
  const auto abandoned_before = std::filesystem::file_time_type::clock::now() - std::chrono::hours(1);
  std::error_code error;
  for (std::filesystem::directory_iterator file(folder, error), end; file != end; file.increment(error)) {
    if (!file->path().filename().string().starts_with(kTemporaryPrefix) || file->path().extension() != ".tmp") continue;
    if (file->last_write_time(error) < abandoned_before && !error) unlink(file->path().c_str());
  }
}

/// A new file in the folder of the one that it is to replace. It is removed unless it is committed. Where the file
/// system allows, it has no name while it is written, so that it disappears even if the process is killed.
class PendingFile {
 public:
  explicit PendingFile(const std::filesystem::path& path) : path_(path) {
    std::error_code error;
    target_ = std::filesystem::weakly_canonical(std::filesystem::current_path() / path, error);
    if (error) refuse(error.message());
    const auto old = std::filesystem::status(target_, error);
    // Renaming would replace a device such as /dev/null, instead of writing to it.
    if (exists(old) && !is_regular_file(old)) refuse("it exists and is not a regular file");
    // An unnamed file can be given its name only through /proc.
    if (access("/proc/self/fd", X_OK) == 0) {
      descriptor_ = open(target_.parent_path().c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
    }
    unnamed_ = descriptor_ >= 0;
    if (unnamed_) {
      // The name follows from the target's, so the next save finds it if this process is killed between link and
      // rename.
      temporary_ = temporary_path(text(std::hash<std::string>()(target_.filename().string())));
    } else {
      temporary_ = temporary_path(text(getpid(), '-', std::random_device()()));
      remove_abandoned_files(target_.parent_path());
      descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    }
    check(descriptor_);
    if (exists(old)) fchmod(descriptor_, static_cast<mode_t>(old.permissions()));
  }

  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;

  ~PendingFile() {
    close(descriptor_);
    if (!unnamed_) unlink(temporary_.c_str());
  }

  void append(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
      if (written < 0 && errno == EINTR) continue;
      check(written);
      bytes.remove_prefix(written);
    }
  }

  void commit() const {
    check(fsync(descriptor_));
    if (unnamed_) {
      // A link cannot replace a file, so it takes a temporary name first.
      const std::string self = text("/proc/self/fd/", descriptor_);
      while (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) < 0) {
        if (errno != EEXIST) check(-1);
        rename_linked_file();  // That file is another writer's, and whole.
      }
      rename_linked_file();
    } else {
      check(rename(temporary_.c_str(), target_.c_str()));
    }
    // The new name is durable once its folder is. Some file systems cannot sync one, and the file is whole anyway.
    if (const int folder = open(target_.parent_path().c_str(), O_RDONLY | O_CLOEXEC); folder >= 0) {
      fsync(folder);
      close(folder);
    }
  }

 private:
  std::filesystem::path temporary_path(const std::string& tag) const {
    return target_.parent_path() / text(kTemporaryPrefix, tag, ".tmp");
  }

  /// If the file is gone, another writer of the same target has renamed it for us.
  void rename_linked_file() const {
    if (rename(temporary_.c_str(), target_.c_str()) == 0 || errno == ENOENT) return;
    const int cause = errno;
    unlink(temporary_.c_str());
    refuse(std::generic_category().message(cause));
  }

  [[noreturn]] void refuse(const std::string& reason) const { fail("cannot write ", path_.string(), ": ", reason); }

  void check(ssize_t result) const {
    if (result < 0) refuse(std::generic_category().message(errno));
  }

  std::filesystem::path path_;
  std::filesystem::path target_;
  std::filesystem::path temporary_;
  int descriptor_ = -1;
  bool unnamed_ = false;
};

}  // namespace

void replace_file(const std::filesystem::path& path, std::string_view contents) {
  replace_file(path, std::span(&contents, 1));
}

void replace_file(const std::filesystem::path& path, std::span<const std::string_view> pieces) {
  const PendingFile file(path);
  for (const std::string_view piece : pieces) file.append(piece);
  file.commit();
}

void replace_file_with(const std::filesystem::path& path,
                       const std::function<void(const std::function<void(std::string_view)>& append)>& write) {
  const PendingFile file(path);
  write([&](std::string_view piece) { file.append(piece); });
  file.commit();
}

void check_writable(const std::filesystem::path& path) { const PendingFile trial(path); }

}  // namespace plait
