#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "plait/graph/base/dtype.h"
#include "plait/graph/base/error.h"

namespace plait {

/// The sizes of a tensor's axes.
using Dims = std::vector<int64_t>;

/// The product of the sizes. Throws if one is negative or the product is beyond any memory.
int64_t element_count(const Dims& dims);

/// The sizes as text, such as "[100, 28, 28]".
std::string to_string(const Dims& dims);

/// A dense array in row-major order. A Tensor is a handle: copies share their elements, and `clone` makes new ones.
///
/// A *spread* tensor is sharded by rows among several ranks (see workers.h). It has the sizes of the whole tensor, and
/// can be sliced, taken from, converted and fed like any other. Only `held()` gives access to its elements.
class Tensor {
 public:
  /// An empty handle, for which `defined` is false.
  Tensor() = default;

  /// A tensor of zeros.
  explicit Tensor(Dims dims, DType dtype = DType::float32);

  static Tensor uninitialized(Dims dims, DType dtype = DType::float32);
  static Tensor full(Dims dims, double value, DType dtype = DType::float32);
  static Tensor scalar(double value, DType dtype = DType::float64) { return full({}, value, dtype); }

  /// A copy of the elements: `Tensor::of<float>({2, 2}, {1, 2, 3, 4})`.
  template <Element T>
  static Tensor of(Dims dims, const std::vector<T>& elements) {
    return view(std::span(elements), std::move(dims)).clone();
  }

  /// Views the caller's memory without a copy. The memory must outlive the tensor, unless `owner` keeps it alive.
  static Tensor view(const void* elements, Dims dims, DType dtype, std::shared_ptr<const void> owner = {});

  template <class T, size_t Extent>
  static Tensor view(std::span<T, Extent> elements, Dims dims) {
    const Dims flat{static_cast<int64_t>(elements.size())};
    return view(elements.data(), flat, dtype_of<std::remove_const_t<T>>).reshaped(std::move(dims));
  }

  /// Views an Eigen matrix, map or block without a copy; a vector gives one axis. The rows must lie one after another,
  /// so pass a column-major matrix as `matrix.transpose()`: its columns become the tensor's rows.
  template <class Matrix>
    requires Element<typename Matrix::Scalar>
  static Tensor view(const Matrix& matrix) {
    constexpr bool kIsVector = Matrix::IsVectorAtCompileTime;
    static_assert(kIsVector || Matrix::IsRowMajor,
                  "a Tensor is row-major: pass matrix.transpose(), or a RowMajor matrix");
    if (matrix.innerStride() != 1 || (!kIsVector && matrix.rows() > 1 && matrix.outerStride() != matrix.cols())) {
      fail("a tensor cannot view a matrix that has gaps between its elements");
    }
    return view(matrix.data(), kIsVector ? Dims{matrix.size()} : Dims{matrix.rows(), matrix.cols()},
                dtype_of<typename Matrix::Scalar>);
  }

  /// A temporary matrix would be gone before its view is used, so give it a name first. Maps and blocks own nothing and
  /// may be temporaries; Eigen gives `MapType` only to the types that own their elements.
  template <class Matrix>
    requires requires { typename Matrix::MapType; }
  static Tensor view(const Matrix&& matrix) = delete;

  bool is_spread() const { return places_ != nullptr; }
  /// This rank's shard, sharing the elements. For a tensor that is not spread, that is the whole tensor.
  Tensor held() const;

  /// The same uint8 elements, marked as pixels: `to_real` and a graph's real inputs divide those by 255. Reshaping,
  /// slicing, `take`, `clone` and archives keep the mark.
  Tensor as_pixels() const;
  bool is_pixels() const { return pixels_; }

  bool defined() const { return defined_; }
  DType dtype() const { return dtype_; }
  const Dims& dims() const { return dims_; }
  int rank() const { return static_cast<int>(dims_.size()); }
  /// The size of one axis. A negative axis counts from the last.
  int64_t dim(int axis) const;
  int64_t rows() const { return dim(0); }
  int64_t size() const { return size_; }
  /// The number of elements under one index of the first axis.
  int64_t row_size() const;
  int64_t byte_size() const { return size_ * size_of(dtype_); }

  std::byte* bytes() const {
    if (places_) refuse_spread_access();
    return data_;
  }

  /// Throws unless `T` is the element type.
  template <Element T>
  T* data() const {
    if (dtype_ != dtype_of<T>) refuse_access_as(dtype_of<T>);
    return reinterpret_cast<T*>(bytes());
  }

  template <Element T>
  std::span<T> span() const {
    return {data<T>(), static_cast<size_t>(size_)};
  }

  /// The element at a row-major position, whatever the element type. The check makes it too slow for inner loops.
  double at(int64_t position) const;
  void set(int64_t position, double value) const;
  /// The element of a tensor that has exactly one.
  double item() const;

  /// The same elements under other sizes, one of which may be -1.
  Tensor reshaped(Dims dims) const;
  /// Rows `begin` to `end`, sharing the elements.
  Tensor slice(int64_t begin, int64_t end) const;
  /// A copy of the listed rows.
  Tensor take(std::span<const int64_t> rows) const;
  Tensor clone() const;
  /// The stored numbers in another type, without a mark as pixels. It shares the elements if they have that type
  /// already, and throws if a number does not fit.
  Tensor to(DType dtype) const;
  /// The numbers as a graph's real input reads them: like `to`, but pixels are scaled to [0, 1].
  Tensor to_real(DType dtype = DType::float32) const;
  /// Converts `count` elements from position `first` into `to`, as an input of type `dtype` reads them.
  void read_as_fed(int64_t first, int64_t count, void* to, DType dtype) const;
  /// Overwrites the elements with those of a tensor of the same size, converted.
  void copy_from(const Tensor& source) const;

  /// Whether another handle may see these elements.
  bool shared() const { return owner_.use_count() != 1; }

  /// Whether the types, sizes, bits and marks as pixels are equal.
  friend bool operator==(const Tensor& a, const Tensor& b);

 private:
  // These are declared in ranks/shard.h, which holds all that knows how rows are sharded.
  friend Tensor spread_from(const Tensor& held, std::vector<int64_t> places, int64_t rows);
  friend std::span<const int64_t> places_of(const Tensor& tensor);

  [[noreturn]] void refuse_access_as(DType wanted) const;
  [[noreturn]] void refuse_spread_access() const;
  void check_position(int64_t position) const;
  /// A tensor with this one's type, owner and mark, over other memory or sizes. It is not spread.
  Tensor alias(std::byte* data, Dims dims) const;

  std::shared_ptr<const void> owner_;
  std::shared_ptr<const std::vector<int64_t>> places_;
  std::byte* data_ = nullptr;
  Dims dims_;
  int64_t size_ = 0;
  DType dtype_ = DType::float32;
  bool defined_ = false;
  bool pixels_ = false;
};

/// Prints "float32 [2, 2] {1, 2, 3, 4}", with no more than the first 16 elements.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

}  // namespace plait
