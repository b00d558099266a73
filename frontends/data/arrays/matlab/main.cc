// The program that reads one MAT or HDF5 file for the library. mat.h describes what they say to each other.

#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <optional>

#include "plait/frontends/data/arrays/matlab/readers.h"

namespace plait::reading {
namespace {

/// Leaves room for the largest array that the file may hold, as it is read, widened and sent.
void limit_memory(int64_t file_size) {
  constexpr int64_t kCopies = 16;
  int64_t pages_in_use = 0;
  rlimit limit{};
  if (!(std::ifstream("/proc/self/statm") >> pages_in_use) || getrlimit(RLIMIT_AS, &limit) != 0) return;
  limit.rlim_cur = std::min<rlim_t>(limit.rlim_cur, pages_in_use * getpagesize() + kCopies * max_expansion(file_size));
  setrlimit(RLIMIT_AS, &limit);
}

/// Has the kernel end this process once a request has taken far too long. The limit is on processor time, so a slow
/// disk or a busy machine does not reach it.
void limit_time(int64_t file_size) {
  constexpr int64_t kBaseSeconds = 5;
  constexpr int64_t kBytesPerSecond = 1 << 20;
  const itimerval limit{.it_value = {.tv_sec = kBaseSeconds + file_size / kBytesPerSecond}};
  setitimer(ITIMER_PROF, &limit, nullptr);
}

class MatServer {
 public:
  explicit MatServer(std::filesystem::path file) : file_(std::move(file)) {
    // Whatever a library prints must not get among the replies.
    dup2(STDERR_FILENO, STDOUT_FILENO);
  }

  void serve() {
    send(mat_protocol::kReady);
    for (int64_t request = 0; std::fflush(out_) == 0 && std::fread(&request, sizeof(request), 1, stdin) == 1;) {
      try {
        limit_time(size_of_file(file_));
        limit_memory(size_of_file(file_));
        if (!arrays_) arrays_ = list_file();
        request == mat_protocol::kList ? send_list() : send_array(arrays_->at(request));
      } catch (const Error& error) {
        send(mat_protocol::kFailure);
        send(std::string_view(error.what()));
      }
    }
  }

 private:
  std::vector<StoredArray> list_file() const {
    if (UnpackedFile(file_).read(kHdf5Magic.size()) == kHdf5Magic)
      return list_with_hdf5(file_, Convention::examples_first);
    return is_mat_hdf5(file_) ? list_with_hdf5(file_, Convention::matlab) : list_with_matio(file_);
  }

  void send_list() {
    send(mat_protocol::kSuccess);
    send(std::ssize(*arrays_));
    for (const StoredArray& array : *arrays_) {
      send(array.variable);
      send(array.dims);
      send(array.words ? 1 : 0);
    }
  }

  void send_array(const StoredArray& array) {
    if (array.words) {
      const std::vector<std::string> words = array.words();
      send(mat_protocol::kSuccess);
      send(words);
      return;
    }
    const Tensor numbers = array.numbers();
    send(mat_protocol::kSuccess);
    send(static_cast<int64_t>(numbers.dtype()));
    send(numbers.dims());
    send_bytes(numbers.bytes(), numbers.byte_size());
  }

  void send_bytes(const void* bytes, size_t size) {
    if (size > 0) std::fwrite(bytes, 1, size, out_);
  }

  void send(int64_t number) { send_bytes(&number, sizeof(number)); }

  void send(std::string_view text) {
    send(std::ssize(text));
    send_bytes(text.data(), text.size());
  }

  template <class T>
  void send(const std::vector<T>& list) {
    send(std::ssize(list));
    for (const T& item : list) send(item);
  }

  std::filesystem::path file_;
  std::FILE* out_ = fdopen(dup(STDOUT_FILENO), "w");
  std::optional<std::vector<StoredArray>> arrays_;
};

}  // namespace
}  // namespace plait::reading

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::fputs("This program reads MAT files for plait, which starts it by itself.\n", stderr);
    return 2;
  }
  const rlimit no_core_dump{};
  setrlimit(RLIMIT_CORE, &no_core_dump);
  // HDF5 would refuse a file that another program has open.
  setenv("HDF5_USE_FILE_LOCKING", "FALSE", 1);
  plait::reading::MatServer(argv[1]).serve();
  std::_Exit(0);  // HDF5's exit handlers can hang after a damaged file.
} catch (const std::exception&) {
  std::_Exit(1);
}
