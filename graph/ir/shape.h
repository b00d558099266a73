#pragma once

#include <iosfwd>
#include <optional>
#include <vector>

#include "plait/graph/tensor.h"

namespace plait {

/// The size of one axis of a graph value: a number, or a multiple of the batch size.
struct Dim {
  constexpr Dim(int64_t size = 1, bool per_batch_row = false) : factor(size), batched(per_batch_row) {}

  constexpr int64_t at(int64_t batch_size) const { return batched ? factor * batch_size : factor; }
  /// The size of an axis that does not depend on the batch. Throws for one that does.
  int64_t fixed() const;

  friend constexpr bool operator==(Dim a, Dim b) = default;

  int64_t factor;
  bool batched;
};

/// The number of rows that a program is fed, which may differ from run to run.
inline constexpr Dim batch{1, true};

Dim operator*(Dim a, Dim b);

/// The sizes of a graph value's axes: `{batch, 28, 28, 1}`.
class Shape : public std::vector<Dim> {
 public:
  Shape() = default;
  Shape(std::initializer_list<Dim> dims) : vector(dims) {}
  Shape(const_iterator first, const_iterator last) : vector(first, last) {}
  explicit Shape(const Dims& dims) : vector(dims.begin(), dims.end()) {}

  /// The shape of `batch` rows that are each like a row of `examples`.
  static Shape batch_like(const Tensor& examples);

  int rank() const { return static_cast<int>(size()); }
  /// The position of an axis, which counts from the last if negative. Throws if there is none.
  int axis(int64_t axis) const;
  /// The size of an axis that does not depend on the batch.
  int64_t fixed(int64_t which) const { return (*this)[axis(which)].fixed(); }

  bool batched() const;
  /// Whether the first axis, and no other, follows the batch. Only such values can be cut into tiles.
  bool has_rows() const;

  Dims at(int64_t batch_size) const;
  /// The number of elements, by default in one row of the batch.
  int64_t count(int64_t batch_size = 1) const;
};

/// The shape of a result under NumPy's broadcasting rules, if the two are compatible.
std::optional<Shape> broadcast(const Shape& a, const Shape& b);

/// What a value's elements are. A model's precision decides whether reals are float32 or float64; integers are int64.
enum class Kind { real, integer };

struct Type {
  Shape shape;
  Kind kind = Kind::real;
  /// A node with several results lists their types here, and has no elements of its own. See `result_of`.
  std::vector<Type> results;

  DType dtype(DType precision) const { return kind == Kind::real ? precision : DType::int64; }

  friend bool operator==(const Type& a, const Type& b) = default;
};

inline constexpr int kMaxAxes = 16;

std::ostream& operator<<(std::ostream& out, Dim dim);
std::ostream& operator<<(std::ostream& out, const Shape& shape);

}  // namespace plait
