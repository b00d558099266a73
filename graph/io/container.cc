#include "plait/graph/io/container.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>
#include <zlib.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "plait/graph/io/atomic_file.h"
#include "plait/graph/io/input_file.h"
#include "plait/graph/io/node_limit.h"
#include "plait/graph/ir/shape.h"

namespace plait {
namespace {

namespace pb = google::protobuf;

static_assert(std::endian::native == std::endian::little, "Tensors are stored as they lie in memory");
static_assert(proto::FLOAT32 == static_cast<int>(DType::float32) && proto::FLOAT64 == static_cast<int>(DType::float64));

constexpr const char* kFormatName = "plait";
constexpr uint32_t kFormatVersion = 2;
constexpr int64_t kHeaderBytes = 26;
constexpr std::string_view kMagic = "\x0a\x05plait";
constexpr uint32_t kElementsTag = proto::File::kElementsFieldNumber << 3 | 2;
constexpr int kMaxTagAndLengthBytes = 11;
constexpr int64_t kMaxMessageBytes = std::numeric_limits<int>::max();
constexpr int kMaxTextNesting = 16;

std::string_view bytes_of(const Tensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.bytes()), static_cast<size_t>(tensor.byte_size())};
}

/// The header of a binary file in which these pieces follow it.
std::string header_for(std::span<const std::string_view> pieces, uint32_t version) {
  uint64_t length = kHeaderBytes;
  uLong checksum = 0;
  for (const std::string_view piece : pieces) {
    length += piece.size();
    if (!piece.empty()) checksum = crc32_z(checksum, reinterpret_cast<const Bytef*>(piece.data()), piece.size());
  }
  proto::File header;
  header.set_format(kFormatName);
  header.set_version(version);
  header.set_length(length);
  header.set_checksum(checksum);
  return header.SerializeAsString();
}

void check_format_version(const proto::File& file) {
  if (file.version() > kFormatVersion) {
    fail("too new: it has format version ", file.version(), ", and this plait reads up to version ", kFormatVersion);
  }
}

/// Checks all that the start of a binary file of `file_size` bytes can tell, before the rest is read.
proto::File parse_binary_header(std::string_view start, uint64_t file_size) {
  if (!start.starts_with(kMagic.substr(0, start.size()))) fail("not a plait file");
  if (file_size < kHeaderBytes) fail("cut off: it has only ", file_size, " bytes");
  proto::File header;
  if (!header.ParsePartialFromArray(start.data(), kHeaderBytes) || header.version() == 0) {
    fail("altered: its header is damaged");
  }
  check_format_version(header);
  if (header.length() != file_size) {
    fail(file_size < header.length() ? "cut off" : "altered", ": it has ", file_size, " bytes instead of ",
         header.length());
  }
  return header;
}

void check_text_size(int64_t bytes) {
  if (bytes > kMaxMessageBytes) fail("a text file may have 2 GiB at the most");
}

class FirstTextError : public pb::io::ErrorCollector {
 public:
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  void RecordError(int line, int /*column*/, absl::string_view what) override { note(line, what); }
#else
  void AddError(int line, int /*column*/, const std::string& what) override { note(line, what); }
#endif

  std::string message;

 private:
  template <class Text>
  void note(int line, const Text& what) {
    if (message.empty()) message = text("line ", line + 1, ": ", what);
  }
};

/// Text loses a NaN's bits, and some versions of protobuf read the largest float back as infinity.
template <class T>
bool changes_as_text(T element) {
  return std::isnan(element) || std::abs(element) == std::numeric_limits<T>::max();
}

template <class T>
void encode_readably(const Tensor& tensor, proto::Tensor& message) {
  const std::span<T> elements = tensor.span<T>();
  if constexpr (std::is_integral_v<T>) {
    message.mutable_integers()->Add(elements.begin(), elements.end());
  } else if (std::ranges::any_of(elements, changes_as_text<T>)) {
    message.set_raw(std::string(bytes_of(tensor)));
  } else if constexpr (std::is_same_v<T, float>) {
    message.mutable_floats()->Add(elements.begin(), elements.end());
  } else {
    message.mutable_doubles()->Add(elements.begin(), elements.end());
  }
}

template <class T>
Tensor copy_listed(const pb::RepeatedField<T>& listed, const Dims& dims) {
  if (listed.size() != element_count(dims)) fail("a tensor ", to_string(dims), " lists ", listed.size(), " elements");
  return Tensor::view(listed.data(), dims, dtype_of<T>).clone();
}

Tensor copy_raw(std::string_view bytes, const Dims& dims, DType dtype) {
  if (std::ssize(bytes) != element_count(dims) * size_of(dtype)) {
    fail("a tensor ", to_string(dims), " of ", dtype, " has ", bytes.size(), " bytes");
  }
  Tensor tensor = Tensor::uninitialized(dims, dtype);
  std::ranges::copy(bytes, reinterpret_cast<char*>(tensor.bytes()));
  return tensor;
}

}  // namespace

bool names_text_file(const std::filesystem::path& path) { return path.extension() == ".txtpb"; }

void ContainerWriter::encode(const Tensor& tensor, proto::Tensor& message) {
  message.set_dtype(encode_dtype(tensor.dtype()));
  if (tensor.is_pixels()) message.set_pixels(true);
  message.mutable_dims()->Add(tensor.dims().begin(), tensor.dims().end());
  if (names_text_file(path_)) {
    // An element takes at least two characters.
    if (tensor.size() > kMaxMessageBytes / 2) fail("cannot write ", path_.string(), ": too large for text");
    visit(tensor.dtype(), [&]<class T>(T) { encode_readably<T>(tensor, message); });
  } else {
    message.set_offset(element_bytes_);
    element_bytes_ += tensor.byte_size();
    tensors_.push_back(tensor);
  }
}

void ContainerWriter::write() {
  if (names_text_file(path_)) return write_text();
  write_binary([&](const std::vector<std::string_view>& pieces) { replace_file(path_, pieces); });
}

std::string ContainerWriter::to_bytes() const {
  std::string bytes;
  write_binary([&](const std::vector<std::string_view>& pieces) {
    for (const std::string_view piece : pieces) bytes += piece;
  });
  return bytes;
}

void ContainerWriter::write_binary(FunctionRef<void(const std::vector<std::string_view>&)> consume) const {
  if (file_.ByteSizeLong() > kMaxMessageBytes) fail("cannot write ", path_.string(), ": its text exceeds 2 GiB");
  const std::string contents = file_.SerializeAsString();
  uint8_t field[kMaxTagAndLengthBytes] = {kElementsTag};
  const uint8_t* field_end = pb::io::CodedOutputStream::WriteVarint64ToArray(element_bytes_, field + 1);

  std::vector<std::string_view> pieces{{reinterpret_cast<char*>(field), static_cast<size_t>(field_end - field)}};
  for (const Tensor& tensor : tensors_) pieces.push_back(bytes_of(tensor));
  pieces.emplace_back(contents);
  const std::string header = header_for(pieces, kFormatVersion);
  pieces.insert(pieces.begin(), header);
  consume(pieces);
}

void ContainerWriter::write_text() {
  file_.set_format(kFormatName);
  file_.set_version(kFormatVersion);
  file_.set_complete(true);
  pb::TextFormat::Printer printer;
  printer.SetUseShortRepeatedPrimitives(true);
  std::string contents;
  if (!printer.PrintToString(file_, &contents) || std::ssize(contents) > kMaxMessageBytes) {
    fail("cannot write ", path_.string(), ": too large for text");
  }
  replace_file(path_, contents);
}

ContainerReader::ContainerReader(const std::filesystem::path& path) {
  const InputFile input(path);
  if (names_text_file(path)) {
    check_text_size(input.size());
    parse_text(input.read(0, input.size()));
  } else {
    parse_binary_header(input.read(0, std::min(kHeaderBytes, input.size())), input.size());
    bytes_ = input.read(0, input.size());
    parse_binary(bytes_);
  }
}

ContainerReader::ContainerReader(std::span<const std::byte> buffer) {
  const std::string_view bytes(reinterpret_cast<const char*>(buffer.data()), buffer.size());
  bytes.starts_with(kMagic.substr(0, bytes.size())) ? parse_binary(bytes) : parse_text(bytes);
}

void ContainerReader::parse_binary(std::string_view bytes) {
  const proto::File header = parse_binary_header(bytes, bytes.size());
  std::string_view rest = bytes.substr(kHeaderBytes);
  if (header_for({&rest, 1}, header.version()) != header.SerializePartialAsString()) {
    fail("altered: its checksum does not match");
  }

  pb::io::CodedInputStream field(reinterpret_cast<const uint8_t*>(rest.data()),
                                 static_cast<int>(std::min<size_t>(rest.size(), kMaxTagAndLengthBytes)));
  uint64_t count = 0;
  const bool found = field.ReadTag() == kElementsTag && field.ReadVarint64(&count);
  rest.remove_prefix(field.CurrentPosition());
  if (!found || count > rest.size()) fail("it lacks the elements that it promises");
  elements_ = rest.substr(0, count);
  rest.remove_prefix(count);
  if (std::ssize(rest) > kMaxMessageBytes) fail("all but its tensors may have 2 GiB at the most");
  check_node_count(rest, proto::File::kModelFieldNumber, proto::Model::kNodesFieldNumber);
  check_message_density(rest, *proto::File::descriptor());
  if (!file_.ParsePartialFromArray(rest.data(), static_cast<int>(rest.size())) || !file_.IsInitialized()) {
    fail("its contents do not follow graph.proto");
  }
  file_.set_version(header.version());
}

void ContainerReader::parse_text(std::string_view bytes) {
  check_text_size(std::ssize(bytes));
  pb::io::ArrayInputStream stream(bytes.data(), static_cast<int>(bytes.size()));
  FirstTextError error;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetRecursionLimit(kMaxTextNesting);
  const bool parsed = parser.Parse(&stream, &file_);
  // The version comes first, so it is known even if a newer file's fields are not.
  check_format_version(file_);
  if (!parsed) fail("cut off or malformed: ", error.message);
  if (file_.format() != kFormatName || file_.version() == 0) fail("not a plait file: it lacks 'format' or 'version'");
  if (!file_.complete()) fail("cut off: it does not end in 'complete: true'");
}

std::string_view ContainerReader::claim_elements(uint64_t offset, uint64_t count) {
  // The running total keeps many tensors from each copying the same few bytes.
  if (count > elements_.size() - claimed_ || offset > elements_.size() - count) {
    fail("a tensor promises ", count, " bytes that the file does not hold");
  }
  claimed_ += count;
  return elements_.substr(offset, count);
}

Tensor ContainerReader::decode(const proto::Tensor& message) {
  const Tensor tensor = decode_elements(message);
  return message.pixels() ? tensor.as_pixels() : tensor;
}

Tensor ContainerReader::decode_elements(const proto::Tensor& message) {
  if (message.dims_size() > kMaxAxes) fail("a tensor has ", message.dims_size(), " axes; the limit is ", kMaxAxes);
  const Dims dims(message.dims().begin(), message.dims().end());
  const DType dtype = decode_dtype(message.dtype());
  if (message.has_offset()) {
    return copy_raw(claim_elements(message.offset(), element_count(dims) * size_of(dtype)), dims, dtype);
  }
  if (message.has_raw()) return copy_raw(message.raw(), dims, dtype);
  if (dtype == DType::float32) return copy_listed(message.floats(), dims);
  if (dtype == DType::float64) return copy_listed(message.doubles(), dims);
  return copy_listed(message.integers(), dims).to(dtype);
}

}  // namespace plait
