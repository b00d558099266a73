#include "plait/graph/tensor.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "plait/graph/base/error.h"
#include "plait/graph/base/machine.h"
#include "plait/graph/base/vectors.h"
#include "plait/graph/ranks/held_rows.h"

namespace plait {

std::ostream& operator<<(std::ostream& out, DType dtype) {
  constexpr const char* kNames[] = {"uint8", "int32", "int64", "float32", "float64"};
  return out << kNames[static_cast<int>(dtype)];
}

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

Tensor Tensor::spread_from(const Tensor& held, std::vector<int64_t> places, int64_t rows) {
  const bool in_order = std::ranges::adjacent_find(places, std::greater_equal()) == places.end();
  if (std::ssize(places) != held.rows() || !in_order || (!places.empty() && (places[0] < 0 || places.back() >= rows))) {
    fail("a spread tensor needs a place for each row that it holds, ascending and below ", rows);
  }
  Dims dims = held.dims_;
  dims[0] = rows;
  Tensor whole = view(held.bytes(), std::move(dims), held.dtype_, held.owner_);
  whole.places_ = std::make_shared<const std::vector<int64_t>>(std::move(places));
  return whole;
}

Tensor Tensor::held() const {
  if (!places_) return *this;
  Dims dims = dims_;
  dims[0] = std::ssize(*places_);
  return view(data_, std::move(dims), dtype_, owner_);
}

Tensor Tensor::holding(Tensor held) const {
  held.dims_[0] = rows();
  held.size_ = element_count(held.dims_);
  held.places_ = places_;
  return held;
}

/// Each row may become several, but none may take in elements of another.
Tensor Tensor::spread_reshaped(Dims dims) const {
  const int64_t all_rows = dims.empty() ? 0 : dims[0];
  const int64_t pieces = all_rows / std::max<int64_t>(rows(), 1);
  if (dims.empty() || all_rows != pieces * rows()) refuse_spread_access();
  dims[0] = pieces * std::ssize(*places_);
  if (pieces == 1) return holding(held().reshaped(std::move(dims)));
  std::vector<int64_t> finer;
  for (const int64_t place : *places_) {
    for (int64_t piece = 0; piece < pieces; ++piece) finer.push_back(place * pieces + piece);
  }
  return spread_from(held().reshaped(std::move(dims)), std::move(finer), all_rows);
}

int64_t Tensor::dim(int axis) const {
  if (axis < -rank() || axis >= rank()) fail("a tensor of sizes ", to_string(dims_), " has no axis ", axis);
  return dims_[axis < 0 ? axis + rank() : axis];
}

int64_t Tensor::row_size() const {
  return rows() > 0 ? size_ / rows() : element_count(Dims(dims_.begin() + 1, dims_.end()));
}

void Tensor::refuse_access_as(DType wanted) const { fail("the tensor holds ", dtype_, ", not ", wanted); }

void Tensor::refuse_spread_access() const {
  fail("this needs all rows of a tensor of sizes ", to_string(dims_), " at once, but they are spread among ranks");
}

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
  return places_ ? spread_reshaped(std::move(dims)) : view(data_, std::move(dims), dtype_, owner_);
}

Tensor Tensor::slice(int64_t begin, int64_t end) const {
  if (begin < 0 || begin > end || end > rows()) fail("a tensor of ", rows(), " rows has no rows ", begin, " to ", end);
  if (places_) {
    const auto first = std::ranges::lower_bound(*places_, begin);
    const auto last = std::ranges::lower_bound(*places_, end);
    std::vector<int64_t> kept(first, last);
    for (int64_t& place : kept) place -= begin;
    return spread_from(held().slice(first - places_->begin(), last - places_->begin()), std::move(kept), end - begin);
  }
  Dims dims = dims_;
  dims[0] = end - begin;
  return view(data_ + begin * row_size() * size_of(dtype_), std::move(dims), dtype_, owner_);
}

Tensor Tensor::take(std::span<const int64_t> rows) const {
  const int64_t row_bytes = row_size() * size_of(dtype_);
  for (const int64_t row : rows) {
    if (row < 0 || row >= dims_[0]) fail("a tensor of ", dims_[0], " rows has no row ", row);
  }
  if (places_) {
    HeldRows found;
    found.find(rows, *places_);
    return spread_from(held().take(found.rows), std::move(found.places), std::ssize(rows));
  }
  Dims dims = dims_;
  dims[0] = std::ssize(rows);
  Tensor taken = uninitialized(std::move(dims), dtype_);
  std::byte* next = taken.data_;
  for (const int64_t row : rows) next = std::copy_n(data_ + row * row_bytes, row_bytes, next);
  return taken;
}

Tensor Tensor::clone() const {
  if (!defined_) return {};
  if (places_) return holding(held().clone());
  Tensor copy = uninitialized(dims_, dtype_);
  copy.copy_from(*this);
  return copy;
}

Tensor Tensor::to(DType dtype) const {
  if (dtype == dtype_ || !defined_) return *this;
  if (places_) return holding(held().to(dtype));
  Tensor converted = uninitialized(dims_, dtype);
  converted.copy_from(*this);
  return converted;
}

Tensor Tensor::to_real(DType dtype) const {
  if (!is_real(dtype)) fail("to_real needs float32 or float64, not ", dtype);
  if (dtype_ != DType::uint8) return to(dtype);
  if (places_) return holding(held().to_real(dtype));
  Tensor pixels = uninitialized(dims_, dtype);
  convert_fed(data_, dtype_, pixels.data_, dtype, size_);
  return pixels;
}

void Tensor::copy_from(const Tensor& source) const {
  if (source.size_ != size_) fail("cannot copy sizes ", to_string(source.dims_), " into sizes ", to_string(dims_));
  convert(source.bytes(), source.dtype_, bytes(), dtype_, size_);
}

bool operator==(const Tensor& a, const Tensor& b) {
  return a.defined_ == b.defined_ && a.dtype_ == b.dtype_ && a.dims_ == b.dims_ &&
         (a.size_ == 0 || a.bytes() == b.bytes() || std::memcmp(a.data_, b.data_, a.byte_size()) == 0);
}

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  constexpr int64_t kShown = 16;
  if (!tensor.defined()) return out << "no tensor";
  out << tensor.dtype() << ' ' << to_string(tensor.dims());
  if (tensor.is_spread()) return out << ", spread among ranks";
  out << " {";
  for (int64_t i = 0; i < std::min(tensor.size(), kShown); ++i) out << (i > 0 ? ", " : "") << tensor.at(i);
  return out << (tensor.size() > kShown ? ", ...}" : "}");
}

}  // namespace plait
