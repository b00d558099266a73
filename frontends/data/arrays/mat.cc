// MAT and HDF5 files are read by a child process, the program in matlab/. HDF5 can crash or loop for ever on a damaged
// file, and there that ends only the child. It also spares every other run the time to load HDF5.

#include "plait/frontends/data/arrays/mat.h"

#include <mutex>
#include <optional>

#include "plait/frontends/data/io/child_process.h"
#include "plait/frontends/data/io/companion.h"
#include "plait/graph/ir/shape.h"

namespace plait::reading {
namespace {

/// The library's end of the conversation about one file. The child starts at the first request.
class MatClient {
 public:
  explicit MatClient(const std::filesystem::path& file) : file_(canonical(file)), file_size_(size_of_file(file)) {}

  std::vector<StoredArray> list(const std::shared_ptr<MatClient>& reader) {
    request(mat_protocol::kList);
    std::vector<StoredArray> arrays;
    for (int64_t count = receive_number(), index = 0; index < count; ++index) {
      StoredArray& array = arrays.emplace_back(StoredArray{.column_major = true, .convention = Convention::matlab});
      array.variable = receive_text();
      array.dims = receive_dims();
      if (receive_number() != 0) {
        array.words = [=] { return reader->read_words(index); };
      } else {
        array.numbers = [=] { return reader->read_numbers(index); };
      }
    }
    return arrays;
  }

 private:
  Tensor read_numbers(int64_t index) {
    const std::lock_guard lock(mutex_);
    request(index);
    const int64_t dtype = receive_number();
    require(dtype >= 0 && dtype <= static_cast<int64_t>(DType::float64));
    const Dims dims = receive_dims();
    try {
      const Tensor numbers = Tensor::uninitialized(dims, static_cast<DType>(dtype));
      require(child_->receive(numbers.bytes(), numbers.byte_size()));
      return numbers;
    } catch (...) {
      child_.reset();  // The rest of its reply is unread.
      throw;
    }
  }

  std::vector<std::string> read_words(int64_t index) {
    const std::lock_guard lock(mutex_);
    request(index);
    std::vector<std::string> words;
    for (int64_t left = receive_number(); left > 0; --left) words.push_back(receive_text());
    return words;
  }

  void request(int64_t what) {
    if (!child_) start();
    require(child_->send(&what, sizeof(what)));
    if (receive_number() != mat_protocol::kSuccess) fail(receive_text());
  }

  void start() {
    const std::filesystem::path program = beside_library(PLAIT_MAT_READER);
    child_.emplace(program, file_.string());
    int64_t greeting = 0;
    if (child_->receive(&greeting, sizeof(greeting)) && greeting == mat_protocol::kReady) return;
    child_.reset();
    fail("the program that reads MAT and HDF5 files does not start; run ", program.string(), " to see why");
  }

  void require(bool child_is_sound) {
    if (child_is_sound) return;
    child_.reset();
    fail("the file is damaged: its reader crashed, or ran out of time or memory");
  }

  int64_t receive_number() {
    int64_t number = 0;
    require(child_->receive(&number, sizeof(number)));
    return number;
  }

  std::string receive_text() {
    const int64_t size = receive_number();
    require(size >= 0 && size <= max_expansion(file_size_));
    std::string text(size, '\0');
    require(child_->receive(text.data(), size));
    return text;
  }

  Dims receive_dims() {
    const int64_t rank = receive_number();
    require(rank >= 0 && rank <= kMaxAxes);
    Dims dims(rank);
    for (int64_t& size : dims) size = receive_number();
    return dims;
  }

  std::filesystem::path file_;
  int64_t file_size_;
  std::mutex mutex_;
  std::optional<ChildProcess> child_;
};

}  // namespace

std::vector<StoredArray> list_mat(const std::filesystem::path& file) {
  if (!is_mat_hdf5(file)) check_mat_structure(file);
  // The child that lists the arrays ends at once, so that a folder of many files does not keep a process for each.
  return MatClient(file).list(std::make_shared<MatClient>(file));
}

std::vector<StoredArray> list_hdf5(const std::filesystem::path& file) {
  std::vector<StoredArray> arrays = MatClient(file).list(std::make_shared<MatClient>(file));
  for (StoredArray& array : arrays) {
    array.column_major = false;
    array.convention = Convention::examples_first;
  }
  return arrays;
}

}  // namespace plait::reading
