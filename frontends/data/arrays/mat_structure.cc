// matio reports success on a cut-off file, skips checksums, and allocates and recurses as a header tells it to. So a
// file's skeleton is walked here before matio sees it.

#include <zlib.h>

#include <algorithm>
#include <array>
#include <span>

#include "plait/frontends/data/arrays/mat.h"
#include "plait/graph/base/error.h"

namespace plait::reading {
namespace {

using ByteSpan = std::span<const std::byte>;

constexpr int64_t kMatHeaderSize = 128;
constexpr int64_t kMatTagSize = 8;

void require_sound_mat(bool sound, const char* flaw) {
  if (!sound) fail("the MAT file is damaged: ", flaw);
}

void require_mat_bytes(int64_t promised, int64_t held) {
  if (promised > held) check_promised_size(promised, held);
}

/// Version 4: each variable is five integers, a name and the elements.
void check_mat4(const std::filesystem::path& file, int64_t file_size) {
  constexpr int64_t kHeaderSize = 20;
  constexpr uint64_t kLastType = 1052;
  constexpr std::array<int64_t, 6> kElementSizes = {8, 4, 4, 2, 2, 1};
  for (int64_t offset = 0; offset < file_size;) {
    const Bytes header = read_stored(file, offset, kHeaderSize);
    const bool big_endian = unsigned_at(header.memory.get(), 4, false) > kLastType;
    const auto field = [&](int64_t index) {
      return static_cast<int64_t>(unsigned_at(header.memory.get() + 4 * index, 4, big_endian));
    };
    const size_t precision = field(0) / 10 % 100;
    if (field(0) / 1000 != (big_endian ? 1 : 0) || precision >= kElementSizes.size() || field(3) > 1) {
      fail("this is not a binary MAT file; in Octave, save it with -v7");
    }
    const int64_t size = field(4) + element_count({field(1), field(2), field(3) + 1, kElementSizes[precision]});
    require_mat_bytes(size, file_size - offset - kHeaderSize);
    offset += kHeaderSize + size;
  }
}

/// Versions 5 to 7: a file is a list of tagged elements, and a matrix is one that holds a list of others.
class Mat5Walker {
 public:
  explicit Mat5Walker(bool big_endian) : big_endian_(big_endian) {}

  void check_file(const std::filesystem::path& file, int64_t file_size) {
    for (int64_t offset = kMatHeaderSize; offset < file_size;) {
      const Bytes tag = read_stored(file, offset, kMatTagSize);
      const int64_t type = integer(tag.memory.get());
      const int64_t size = integer(tag.memory.get() + 4);
      require_sound_mat(type == kMatrix || type == kCompressed, "it holds something other than variables");
      offset += kMatTagSize;
      require_mat_bytes(size, file_size - offset);
      const Bytes body = read_stored(file, offset, size);
      type == kMatrix ? check_matrix(span_of(body), 0) : check_compressed(body);
      offset += size;
    }
  }

 private:
  static constexpr int64_t kMatrix = 14;
  static constexpr int64_t kCompressed = 15;
  enum Class : uint8_t { kCell = 1, kStruct = 2, kChar = 4, kSparse = 5, kDouble = 6, kUint64 = 15, kOpaque = 17 };

  struct Tagged {
    int64_t type;
    ByteSpan body;
  };

  static ByteSpan span_of(const Bytes& bytes) { return {bytes.memory.get(), static_cast<size_t>(bytes.size)}; }

  static int64_t size_of_type(int64_t type) {
    constexpr std::array<int64_t, 14> kSizes = {0, 1, 1, 2, 2, 4, 4, 4, 0, 8, 0, 0, 8, 8};
    return type < std::ssize(kSizes) ? kSizes[type] : 0;
  }

  int64_t integer(const std::byte* at) const { return static_cast<int64_t>(unsigned_at(at, 4, big_endian_)); }

  /// Takes an element off the front of `bytes`.
  Tagged take(ByteSpan& bytes) const {
    require_sound_mat(bytes.size() >= kMatTagSize, "a variable is incomplete");
    const int64_t first = integer(bytes.data());
    const bool packed = first >> 16 != 0;  // Up to four bytes fit in the tag itself.
    const size_t start = packed ? 4 : kMatTagSize;
    const size_t size = packed ? first >> 16 : integer(bytes.data() + 4);
    require_sound_mat(size <= (packed ? 4 : bytes.size() - start), "a part is larger than its variable");
    const Tagged element{first & 0xffff, bytes.subspan(start, size)};
    bytes = bytes.subspan(std::min(bytes.size(), (start + size + 7) / 8 * 8));
    return element;
  }

  void check_compressed(const Bytes& stream) {
    std::array<std::byte, kMatTagSize> tag{};
    uLongf tag_size = tag.size();
    uncompress(reinterpret_cast<Bytef*>(tag.data()), &tag_size, reinterpret_cast<Bytef*>(stream.memory.get()),
               stream.size);
    require_sound_mat(integer(tag.data()) == kMatrix, "compressed data is not a variable");
    const Bytes element = inflate_exactly(stream, kMatTagSize + integer(tag.data() + 4));
    check_matrix(span_of(element).subspan(kMatTagSize), 0);
  }

  int64_t count_from_sizes(ByteSpan sizes) const {
    require_sound_mat(sizes.size() >= 8 && sizes.size() % 4 == 0, "a variable has no sizes");
    check_rank(std::ssize(sizes) / 4);
    Dims dims;
    for (size_t at = 0; at < sizes.size(); at += 4) dims.push_back(integer(&sizes[at]));
    return element_count(dims);
  }

  /// Returns how many matrices there are among the elements.
  int64_t check_nested(ByteSpan rest, int depth) {
    int64_t matrices = 0;
    while (!rest.empty()) {
      const Tagged element = take(rest);
      if (element.type != kMatrix) continue;
      check_matrix(element.body, depth + 1);
      ++matrices;
    }
    return matrices;
  }

  int64_t take_field_count(ByteSpan& rest) const {
    const ByteSpan length = take(rest).body;
    require_sound_mat(length.size() == 4 && integer(length.data()) > 0, "a struct has no field names");
    return std::ssize(take(rest).body) / integer(length.data());
  }

  void check_matrix(ByteSpan rest, int depth) {
    constexpr int64_t kMaxMatrices = 500'000;
    check_mat_nesting(depth);
    if (++matrices_ > kMaxMatrices) fail("the file has more than ", kMaxMatrices, " variables, cells and fields");
    if (rest.empty()) return;
    const ByteSpan flags = take(rest).body;
    require_sound_mat(flags.size() == 8, "a variable has no class");
    const auto matrix_class = static_cast<Class>(integer(flags.data()));
    if (matrix_class == kOpaque) return;
    const int64_t count = count_from_sizes(take(rest).body);
    take(rest);  // This skips the name.

    if (matrix_class >= kDouble && matrix_class <= kUint64) {
      const Tagged data = take(rest);
      require_sound_mat(size_of_type(data.type) > 0, "a variable's numbers have no known type");
      check_promised_size(count * size_of_type(data.type), std::ssize(data.body));
    } else if (matrix_class == kChar) {
      // MATLAB may store a single blank as no bytes at all.
      const int64_t size = std::ssize(take(rest).body);
      if (count > 1) require_mat_bytes(count, size);
    } else if (matrix_class != kSparse) {
      const int64_t each = matrix_class == kStruct ? take_field_count(rest) : 1;
      require_sound_mat(check_nested(rest, depth) >= element_count({count, each}), "cells or fields are missing");
    }
  }

  bool big_endian_;
  int64_t matrices_ = 0;
};

}  // namespace

void check_mat_nesting(int depth) {
  constexpr int kMaxDepth = 32;
  if (depth > kMaxDepth) fail("cells or structs are nested more than ", kMaxDepth, " deep");
}

bool is_mat_hdf5(const std::filesystem::path& file) {
  using namespace std::string_view_literals;
  const std::string header = UnpackedFile(file).read(kMatHeaderSize);
  return header.ends_with("\0\2IM"sv) || header.ends_with("\2\0MI"sv);
}

void check_mat_structure(const std::filesystem::path& file) {
  const int64_t file_size = size_of_file(file);
  const std::string header = UnpackedFile(file).read(kMatHeaderSize);
  const bool big_endian = header.ends_with("MI");
  if (std::ssize(header) < kMatHeaderSize || !(big_endian || header.ends_with("IM"))) {
    if (header.starts_with("MATLAB")) fail("the MAT header is cut off or damaged");
    check_mat4(file, file_size);
    return;
  }
  const uint64_t version = unsigned_at(&header[124], 2, big_endian);
  if (version != 0x100) fail("the MAT header gives an unknown version, ", version);
  Mat5Walker(big_endian).check_file(file, file_size);
}

}  // namespace plait::reading
