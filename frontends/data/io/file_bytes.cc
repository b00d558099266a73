#include "plait/frontends/data/io/file_bytes.h"

#include <libdeflate.h>
#include <zlib.h>

#include <cerrno>
#include <system_error>

#include "plait/graph/base/error.h"
#include "plait/graph/base/machine.h"
#include "plait/graph/io/input_file.h"

namespace plait::reading {
namespace {

constexpr int64_t kFreeBytes = 32 << 20;
constexpr int64_t kMaxRatio = 256;

using Inflater = std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)>;

Inflater new_inflater() {
  Inflater inflater(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater) throw std::bad_alloc();
  return inflater;
}

[[noreturn]] void refuse_compressed_data() { fail("the compressed data is cut off or damaged"); }

/// The unpacked size of a gzipped file. Counting stops once it is beyond `expected`.
int64_t gunzipped_size(const std::filesystem::path& file, int64_t expected) {
  // The last four bytes give the size, unless the file is cut off or is several joined; then it must be counted.
  const Bytes trailer = read_stored(file, size_of_file(file) - 4, 4);
  if (unsigned_at(trailer.memory.get(), 4, false) == static_cast<uint32_t>(expected)) return expected;
  UnpackedFile input(file);
  int64_t size = 0;
  while (size <= expected) {
    const std::string piece = input.read(1 << 16);
    if (piece.empty()) break;
    size += std::ssize(piece);
  }
  return size;
}

void gunzip(const Bytes& packed, std::byte* out, size_t size) {
  const Inflater inflater = new_inflater();
  size_t consumed = 0;
  size_t produced = 0;
  while (produced < size) {
    size_t member_in = 0;
    size_t member_out = 0;
    const auto result =
        libdeflate_gzip_decompress_ex(inflater.get(), packed.memory.get() + consumed, packed.size - consumed,
                                      out + produced, size - produced, &member_in, &member_out);
    if (result != LIBDEFLATE_SUCCESS) refuse_compressed_data();
    consumed += member_in;
    produced += member_out;
  }
}

}  // namespace

int64_t max_expansion(int64_t stored_bytes) { return kFreeBytes + kMaxRatio * stored_bytes; }

void check_expansion(int64_t expanded_bytes, int64_t stored_bytes) {
  if (expanded_bytes > max_expansion(stored_bytes)) {
    fail(stored_bytes, " stored bytes would unpack to ", expanded_bytes >> 20, " MiB, over the limit of ",
         kFreeBytes >> 20, " MiB plus ", kMaxRatio, " times their size; if the file is sound, store it uncompressed");
  }
}

int64_t size_of_file(const std::filesystem::path& file) { return InputFile(file).size(); }

UnpackedFile::UnpackedFile(const std::filesystem::path& file) : file_(nullptr, gzclose) {
  if (size_of_file(file) == 0) fail("the file is empty");
  file_.reset(gzopen(file.c_str(), "rbe"));
  if (!file_) fail(std::generic_category().message(errno));
}

bool UnpackedFile::gzipped() const { return gzdirect(file_.get()) == 0; }

std::string UnpackedFile::read(size_t count) {
  std::string bytes(count, '\0');
  bytes.resize(gzfread(bytes.data(), 1, count, file_.get()));
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status == Z_ERRNO) fail(std::generic_category().message(errno));
  if (status != Z_OK) refuse_compressed_data();
  bytes_read_ += std::ssize(bytes);
  check_expansion(bytes_read_, gzoffset(file_.get()));
  return bytes;
}

Bytes read_stored(const std::filesystem::path& file, int64_t offset, int64_t size) {
  return {InputFile(file).read_aligned(offset, size), size};
}

Bytes read_after_header(const std::filesystem::path& file, int64_t header_size, int64_t size) {
  const int64_t stored_size = size_of_file(file);
  if (!UnpackedFile(file).gzipped()) {
    check_promised_size(size, stored_size - header_size);
    return read_stored(file, header_size, size);
  }
  check_promised_size(size, gunzipped_size(file, header_size + size) - header_size);
  check_expansion(size, stored_size);
  const int64_t start = round_up(header_size, kCacheLine);
  const std::shared_ptr<std::byte> memory = allocate(start + size);
  gunzip(read_stored(file, 0, stored_size), memory.get() + start - header_size, header_size + size);
  return {{memory, memory.get() + start}, size};
}

Bytes map_after_header(const std::filesystem::path& file, int64_t header_size, int64_t size) {
  const InputFile input(file);
  check_promised_size(size, input.size() - header_size);
  const std::shared_ptr<std::byte> whole = input.map();
  return {{whole, whole.get() + header_size}, size};
}

void check_promised_size(int64_t promised, int64_t held) {
  if (held < promised) fail("it is cut off: the header promises ", promised, " bytes of data, and there are ", held);
  if (held > promised) fail("it holds more than the ", promised, " bytes of data that its header promises");
}

Bytes inflate_exactly(const Bytes& stream, int64_t size) {
  check_expansion(size, stream.size);
  Bytes bytes{allocate(size), size};
  const auto result = libdeflate_zlib_decompress(new_inflater().get(), stream.memory.get(), stream.size,
                                                 bytes.memory.get(), size, nullptr);
  if (result != LIBDEFLATE_SUCCESS) refuse_compressed_data();
  return bytes;
}

}  // namespace plait::reading
