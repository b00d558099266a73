#include "plait/frontends/data/arrays/stored_array.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "plait/frontends/data/io/text.h"
#include "plait/graph/base/loop_nest.h"
#include "plait/graph/ir/shape.h"

namespace plait::reading {
namespace {

float from_half(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const auto fraction = static_cast<float>(bits & 1023);
  float magnitude = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
  return bits >> 15 != 0 ? -magnitude : magnitude;
}

template <class From, class To>
Tensor widened(
    const Bytes& bytes, const Dims& dims, To (*widen)(From) = [](From value) { return To{value}; }) {
  Tensor tensor = Tensor::uninitialized(dims, dtype_of<To>);
  std::transform(reinterpret_cast<const From*>(bytes.memory.get()),
                 reinterpret_cast<const From*>(bytes.memory.get() + bytes.size), tensor.data<To>(), widen);
  return tensor;
}

int64_t checked_signed(uint64_t value) {
  if (value > std::numeric_limits<int64_t>::max()) fail("the number ", value, " is too large for int64");
  return static_cast<int64_t>(value);
}

std::vector<std::string> decode_words(const Bytes& bytes, ElementType type) {
  const char* wide_encoding = type.big_endian ? "UTF-32BE" : "UTF-32LE";
  std::vector<std::string> words;
  for (int64_t start = 0; start < bytes.size; start += type.size) {
    const std::string_view padded(reinterpret_cast<const char*>(bytes.memory.get()) + start, type.size);
    const std::string word = to_utf8(padded, type.kind == 'S' ? "UTF-8" : wide_encoding);
    words.push_back(word.substr(0, word.find('\0')));
  }
  return words;
}

}  // namespace

Tensor decode_numbers(const Bytes& bytes, ElementType type, const Dims& dims) {
  std::byte* data = bytes.memory.get();
  if (type.size > 1 && type.big_endian != kBigEndianHost) {
    for (std::byte* element = data; element < data + bytes.size; element += type.size) {
      std::reverse(element, element + type.size);
    }
  }
  const auto as_it_is = [&](DType dtype) { return Tensor::view(data, dims, dtype, bytes.memory); };
  const std::string code = text(type.kind, type.size);
  if (code == "u1") return as_it_is(DType::uint8);
  if (code == "i4") return as_it_is(DType::int32);
  if (code == "i8") return as_it_is(DType::int64);
  if (code == "f4") return as_it_is(DType::float32);
  if (code == "f8") return as_it_is(DType::float64);
  if (code == "b1") return widened<uint8_t, int32_t>(bytes, dims);
  if (code == "i1") return widened<int8_t, int32_t>(bytes, dims);
  if (code == "i2") return widened<int16_t, int32_t>(bytes, dims);
  if (code == "u2") return widened<uint16_t, int32_t>(bytes, dims);
  if (code == "u4") return widened<uint32_t, int64_t>(bytes, dims);
  if (code == "u8") return widened(bytes, dims, checked_signed);
  if (code == "f2") return widened(bytes, dims, from_half);
  fail("elements of type ", in_quotes(code), " are not supported");
}

std::string StoredArray::place() const {
  constexpr size_t kMaxNameBytes = 100;
  return variable.empty() ? file.string() : file.string() + ":" + printable(variable, kMaxNameBytes);
}

Tensor StoredArray::read() const {
  std::vector<int> order(dims.size());
  std::iota(order.begin(), order.end(), 0);
  return arranged(read_stored(), order);
}

Tensor StoredArray::read_stored(bool may_map) const {
  if (!numbers) fail(place(), " holds words, not numbers");
  return naming_file(place(), may_map && mapped ? mapped : numbers)
      .reshaped(column_major ? Dims(dims.rbegin(), dims.rend()) : dims);
}

Tensor StoredArray::arranged(const Tensor& stored, std::vector<int> order) const {
  if (column_major) {
    for (int& axis : order) axis = rank() - 1 - axis;
  }
  return permute_axes(stored, order);
}

Tensor permute_axes(const Tensor& tensor, const std::vector<int>& order) {
  Dims dims;
  Dims long_dims;  // An axis of size 1 moves no element, so these leave it out.
  Dims strides;
  for (const int axis : order) {
    dims.push_back(tensor.dim(axis));
    if (dims.back() == 1) continue;
    long_dims.push_back(dims.back());
    strides.push_back(element_count(Dims(tensor.dims().begin() + axis + 1, tensor.dims().end())));
  }
  if (tensor.size() == 0 || std::ranges::is_sorted(strides, std::greater())) return tensor.reshaped(dims);
  Tensor permuted = Tensor::uninitialized(dims, tensor.dtype());
  LoopNest loops;
  int64_t new_stride = tensor.size();
  for (size_t i = 0; i < long_dims.size(); ++i) loops.push({long_dims[i], strides[i], new_stride /= long_dims[i]});
  loops.copy(tensor.dtype(), tensor.bytes(), permuted.bytes());
  return tensor.is_pixels() ? permuted.as_pixels() : permuted;
}

StoredArray array_with_header(const ArrayHeader& header, const std::function<Bytes()>& read_data) {
  StoredArray array{.dims = header.dims, .column_major = header.column_major, .convention = header.convention};
  if (!header.refusal.empty()) {
    array.numbers = [=]() -> Tensor { fail(header.refusal); };
  } else if (header.type.is_word()) {
    array.words = [=] { return decode_words(read_data(), header.type); };
  } else {
    array.numbers = [=] { return decode_numbers(read_data(), header.type, header.dims); };
  }
  return array;
}

Tensor concatenated_rows(std::vector<Tensor> pieces) {
  if (pieces.empty() || !pieces[0].defined()) return {};
  if (pieces.size() == 1) return pieces[0];
  const bool wide = std::ranges::count(pieces, DType::float64, &Tensor::dtype) > 0;
  const bool alike = std::ranges::all_of(pieces, [&](const Tensor& piece) {
    return piece.dtype() == pieces[0].dtype() && piece.is_pixels() == pieces[0].is_pixels();
  });
  Dims dims = pieces[0].dims();
  dims[0] = 0;
  for (Tensor& piece : pieces) {
    if (!alike) piece = piece.to_real(wide ? DType::float64 : DType::float32);
    dims[0] += piece.rows();
  }
  Tensor all = Tensor::uninitialized(dims, pieces[0].dtype());
  if (pieces[0].is_pixels()) all = all.as_pixels();
  std::byte* next = all.bytes();
  for (Tensor& piece : pieces) {
    next = std::copy_n(piece.bytes(), piece.byte_size(), next);
    piece = {};
  }
  return all;
}

Dims long_axes(Dims dims) {
  std::erase(dims, 1);
  return dims;
}

void check_rank(int64_t rank) {
  if (rank > kMaxAxes) fail("an array has ", rank, " axes, over the limit of ", kMaxAxes);
}

bool holds_only_bytes(const Tensor& numbers) {
  if (numbers.dtype() == DType::uint8) return true;
  return visit(numbers.dtype(), [&]<class T>(T) {
    return std::ranges::all_of(numbers.span<T>(), [](T element) {
      const auto value = static_cast<double>(element);
      return value >= 0 && value <= 255 && static_cast<uint8_t>(value) == value;
    });
  });
}

std::pair<double, double> range_of(const Tensor& numbers) {
  return visit(numbers.dtype(), [&]<class T>(T) {
    T least = std::numeric_limits<T>::max();
    T greatest = std::numeric_limits<T>::lowest();
    for (const T value : numbers.span<T>()) {
      least = std::min(least, value);
      greatest = std::max(greatest, value);
    }
    if (least > greatest) return std::pair(0.0, 0.0);
    return std::pair(static_cast<double>(least), static_cast<double>(greatest));
  });
}

}  // namespace plait::reading
