#include "plait/graph/tensor.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "plait/graph/base/error.h"
#include "plait/graph/base/machine.h"
#include "plait/graph/base/vectors.h"
#include "plait/graph/ranks/shard.h"

namespace plait {
namespace {

Tensor copy_as(const Tensor& source, DType dtype) {
  Tensor copy = Tensor::uninitialized(source.dims(), dtype);
  copy.copy_from(source);
  return copy;
}

}  // namespace

int64_t element_count(const Dims& dims) {
  constexpr int64_t kMaxElements = int64_t{1} << 48;
  int64_t nonzero_product = 1;
  for (const int64_t size : dims) {
    if (size < 0) fail("the sizes ", to_string(dims), " include a negative one");
    if (size > kMaxElements / nonzero_product) fail("the sizes ", to_string(dims), " are too large for any memory");
    nonzero_product *= std::max<int64_t>(size, 1);
  }
  return std::ranges::count(dims, 0) > 0 ? 0 : nonzero_product;
}

std::string to_string(const Dims& dims) {
  std::string list;
  for (const int64_t size : dims) list += (list.empty() ? "" : ", ") + std::to_string(size);
  return "[" + list + "]";
}

Tensor::Tensor(Dims dims, DType dtype) : Tensor(uninitialized(std::move(dims), dtype)) {
  std::memset(data_, 0, byte_size());
}

Tensor Tensor::uninitialized(Dims dims, DType dtype) {
  std::shared_ptr<std::byte> memory = allocate(element_count(dims) * size_of(dtype));
  const std::byte* elements = memory.get();
  return view(elements, std::move(dims), dtype, std::move(memory));
}

Tensor Tensor::full(Dims dims, double value, DType dtype) {
  Tensor tensor = uninitialized(std::move(dims), dtype);
  visit(dtype, [&]<class T>(T element) {
    convert(&value, DType::float64, &element, dtype, 1);
    std::ranges::fill(tensor.span<T>(), element);
  });
  return tensor;
}

Tensor Tensor::view(const void* elements, Dims dims, DType dtype, std::shared_ptr<const void> owner) {
  Tensor tensor;
  tensor.owner_ = std::move(owner);
  tensor.data_ = static_cast<std::byte*>(const_cast<void*>(elements));
  tensor.size_ = element_count(dims);
  tensor.dims_ = std::move(dims);
  tensor.dtype_ = dtype;
  tensor.defined_ = true;
  return tensor;
}

Tensor Tensor::alias(std::byte* data, Dims dims) const {
  Tensor tensor = view(data, std::move(dims), dtype_, owner_);
  tensor.pixels_ = pixels_;
  return tensor;
}

Tensor Tensor::as_pixels() const {
  if (dtype_ != DType::uint8) fail("only a tensor of uint8 can be marked as pixels, not one of ", dtype_);
  Tensor marked = *this;
  marked.pixels_ = true;
  return marked;
}

int64_t Tensor::dim(int axis) const {
  if (axis < -rank() || axis >= rank()) fail("a tensor of sizes ", to_string(dims_), " has no axis ", axis);
  return dims_[axis < 0 ? axis + rank() : axis];
}

int64_t Tensor::row_size() const {
  return rows() > 0 ? size_ / rows() : element_count(Dims(dims_.begin() + 1, dims_.end()));
}

void Tensor::refuse_access_as(DType wanted) const { fail("the tensor holds ", dtype_, ", not ", wanted); }

void Tensor::check_position(int64_t position) const {
  if (position < 0 || position >= size_) fail("a tensor of sizes ", to_string(dims_), " has no element ", position);
}

double Tensor::at(int64_t position) const {
  check_position(position);
  return visit(dtype_, [&]<class T>(T) { return static_cast<double>(data<T>()[position]); });
}

void Tensor::set(int64_t position, double value) const {
  check_position(position);
  convert(&value, DType::float64, bytes() + position * size_of(dtype_), dtype_, 1);
}

double Tensor::item() const {
  if (size_ != 1) fail("item() needs a tensor of one element, not one of sizes ", to_string(dims_));
  return at(0);
}

Tensor Tensor::reshaped(Dims dims) const {
  if (const auto open = std::ranges::find(dims, -1); open != dims.end()) {
    *open = 1;
    *open = size_ / std::max<int64_t>(element_count(dims), 1);
  }
  if (element_count(dims) != size_)
    fail("a tensor of sizes ", to_string(dims_), " cannot be seen as ", to_string(dims));
  return is_spread() ? reshape_shard(*this, std::move(dims)) : alias(data_, std::move(dims));
}

Tensor Tensor::slice(int64_t begin, int64_t end) const {
  if (begin < 0 || begin > end || end > rows()) fail("a tensor of ", rows(), " rows has no rows ", begin, " to ", end);
  if (is_spread()) return slice_shard(*this, begin, end);
  Dims dims = dims_;
  dims[0] = end - begin;
  return alias(data_ + begin * row_size() * size_of(dtype_), std::move(dims));
}

Tensor Tensor::take(std::span<const int64_t> rows) const {
  const int64_t row_bytes = row_size() * size_of(dtype_);
  for (const int64_t row : rows) {
    if (row < 0 || row >= dims_[0]) fail("a tensor of ", dims_[0], " rows has no row ", row);
  }
  if (is_spread()) return take_from_shard(*this, rows);
  Dims dims = dims_;
  dims[0] = std::ssize(rows);
  Tensor taken = uninitialized(std::move(dims), dtype_);
  taken.pixels_ = pixels_;
  std::byte* next = taken.data_;
  for (const int64_t row : rows) next = std::copy_n(data_ + row * row_bytes, row_bytes, next);
  return taken;
}

Tensor Tensor::clone() const {
  if (!defined_) return {};
  Tensor copy = spread_like(*this, copy_as(held(), dtype_));
  copy.pixels_ = pixels_;
  return copy;
}

Tensor Tensor::to(DType dtype) const {
  if (dtype != dtype_ && defined_) return spread_like(*this, copy_as(held(), dtype));
  Tensor unmarked = *this;
  unmarked.pixels_ = false;
  return unmarked;
}

Tensor Tensor::to_real(DType dtype) const {
  if (!is_real(dtype)) fail("to_real needs float32 or float64, not ", dtype);
  if (!pixels_) return to(dtype);
  const Tensor stored = held();
  const Tensor scaled = uninitialized(stored.dims(), dtype);
  stored.read_as_fed(0, stored.size(), scaled.bytes(), dtype);
  return spread_like(*this, scaled);
}

void Tensor::read_as_fed(int64_t first, int64_t count, void* to, DType dtype) const {
  if (pixels_ && is_real(dtype)) {
    scale_pixels(data<uint8_t>() + first, to, dtype, count);
  } else {
    convert(bytes() + first * size_of(dtype_), dtype_, to, dtype, count);
  }
}

void Tensor::copy_from(const Tensor& source) const {
  if (source.size_ != size_) fail("cannot copy sizes ", to_string(source.dims_), " into sizes ", to_string(dims_));
  convert(source.bytes(), source.dtype_, bytes(), dtype_, size_);
}

bool operator==(const Tensor& a, const Tensor& b) {
  return a.defined_ == b.defined_ && a.dtype_ == b.dtype_ && a.pixels_ == b.pixels_ && a.dims_ == b.dims_ &&
         (a.size_ == 0 || a.bytes() == b.bytes() || std::memcmp(a.data_, b.data_, a.byte_size()) == 0);
}

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  constexpr int64_t kShown = 16;
  if (!tensor.defined()) return out << "no tensor";
  out << tensor.dtype() << (tensor.is_pixels() ? " pixels " : " ") << to_string(tensor.dims());
  if (tensor.is_spread()) return out << ", spread among ranks";
  out << " {";
  for (int64_t i = 0; i < std::min(tensor.size(), kShown); ++i) out << (i > 0 ? ", " : "") << tensor.at(i);
  return out << (tensor.size() > kShown ? ", ...}" : "}");
}

}  // namespace plait
