// NumPy's .npy format: a magic string, a version, a Python dictionary that describes the array, and the elements.

#include <charconv>

#include "plait/frontends/data/arrays/formats.h"
#include "plait/frontends/data/io/text.h"
#include "plait/graph/base/machine.h"

namespace plait::reading {
namespace {

std::string_view after_any_of(std::string_view text, std::string_view skipped) {
  return text.substr(std::min(text.find_first_not_of(skipped), text.size()));
}

/// The dictionary from the start of a key's value on.
std::string_view npy_value(std::string_view dictionary, std::string_view key) {
  const size_t start = dictionary.find(key);
  if (start == std::string_view::npos) fail("the .npy header has no '", key, "'");
  return after_any_of(dictionary.substr(start + key.size()).substr(dictionary.ends_with(key) ? 0 : 1), ": ");
}

/// Takes a size off the front of `text`.
int64_t take_npy_size(std::string_view& text) {
  int64_t size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (error != std::errc() || size < 0) fail("the .npy header has ", in_quotes(text), " where a size should be");
  text.remove_prefix(end - text.data());
  return size;
}

ElementType parse_npy_type(std::string_view value) {
  constexpr int64_t kMaxWordSize = 1 << 16;
  if (value.starts_with('[')) fail("the array has named fields; save a plain array of numbers");
  const std::string_view code = after_any_of(value, "'\"<>|=");
  if (code.starts_with('O')) fail("the array holds pickled Python objects; save numbers or strings, with astype");
  if (code.starts_with('c')) fail("the array holds complex numbers");
  if (code.find_first_of("uifbSU") != 0)
    fail("the .npy type ", in_quotes(code.substr(0, code.find('\''))), " is not supported");

  std::string_view rest = code.substr(1);
  const int64_t size = take_npy_size(rest);
  if (size < 1 || size > kMaxWordSize) fail("the .npy header gives elements of size ", size);
  return {code[0], static_cast<int>(code[0] == 'U' ? 4 * size : size), value.substr(1).starts_with('>')};
}

Dims parse_npy_shape(std::string_view value) {
  if (!value.starts_with('(')) fail("the .npy header has ", in_quotes(value), " where a shape should be");
  Dims dims;
  // Python 2 put an L after a long integer.
  for (value = after_any_of(value, "( "); !value.starts_with(')'); value = after_any_of(value, "L, ")) {
    dims.push_back(take_npy_size(value));
  }
  check_rank(std::ssize(dims));
  return dims;
}

}  // namespace

ArrayHeader parse_npy_header(std::string_view head) {
  if (!head.starts_with(kNpyMagic) || head.size() < 12) fail("this is not a .npy file: its first bytes are wrong");
  const int version = static_cast<uint8_t>(head[6]);
  if (version < 1 || version > 3) fail("version ", version, " of the .npy format is not supported");
  const int length_bytes = version == 1 ? 2 : 4;
  const size_t start = 8 + length_bytes;
  const size_t length = unsigned_at(&head[8], length_bytes, false);
  if (length > head.size() - start) fail("the .npy header is cut off, or longer than ", kMaxHeaderSize, " bytes");

  const std::string_view dictionary = head.substr(start, length);
  const std::string_view order = npy_value(dictionary, "fortran_order");
  if (!order.starts_with("True") && !order.starts_with("False")) fail("the .npy header gives no order of elements");
  ArrayHeader header{.size = static_cast<int64_t>(start + length),
                     .dims = parse_npy_shape(npy_value(dictionary, "shape")),
                     .column_major = order.starts_with("True")};
  try {
    header.type = parse_npy_type(npy_value(dictionary, "descr"));
  } catch (const Error& error) {
    header.refusal = error.what();
  }
  return header;
}

std::string npy_header_for(const Tensor& array) {
  if (!array.defined()) fail("there is no tensor to write");
  const char* byte_order = kBigEndianHost ? ">" : "<";
  const std::string type = array.dtype() == DType::uint8
                               ? "|u1"
                               : text(byte_order, is_real(array.dtype()) ? 'f' : 'i', size_of(array.dtype()));
  std::string shape;
  for (const int64_t size : array.dims()) shape += text(size, ", ");
  std::string dictionary = text("{'descr': '", type, "', 'fortran_order': False, 'shape': (", shape, "), }");

  constexpr int64_t kPrefixSize = 10;
  dictionary.resize(round_up(kPrefixSize + std::ssize(dictionary) + 1, 64) - kPrefixSize, ' ');
  dictionary.back() = '\n';
  const std::string version_and_length{1, 0, static_cast<char>(dictionary.size()),
                                       static_cast<char>(dictionary.size() >> 8)};
  return text(kNpyMagic, version_and_length, dictionary);
}

}  // namespace plait::reading
