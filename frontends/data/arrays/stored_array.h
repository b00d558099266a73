#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "plait/frontends/data/io/file_bytes.h"
#include "plait/graph/tensor.h"

namespace plait::reading {

/// How a file stores an array's elements.
struct ElementType {
  /// As NumPy spells it: u, i and f for numbers, b for truth values, S and U for words in UTF-8 and UTF-32.
  char kind = 'u';
  int size = 1;
  bool big_endian = false;

  bool is_word() const { return kind == 'S' || kind == 'U'; }
};

/// The elements as a tensor of the narrowest type that holds them, without a copy if they already have that type.
Tensor decode_numbers(const Bytes& bytes, ElementType type, const Dims& dims);

/// The format whose conventions say where the examples are.
enum class Convention { examples_first, matlab, stereo_pairs };

/// An array that a file holds. Its elements are read only when they are asked for.
struct StoredArray {
  std::filesystem::path file;
  std::string variable;  ///< Empty in a format that has no names.
  Dims dims;             ///< As the file states them.
  bool column_major = false;
  Convention convention = Convention::examples_first;
  std::function<Tensor()> numbers;                  ///< In the stored order. Null for words.
  std::function<std::vector<std::string>()> words;  ///< Null for numbers.
  std::function<Tensor()> mapped;  ///< Like `numbers`, but a read-only view of the file. Null if there can be none.

  int rank() const { return static_cast<int>(dims.size()); }
  /// FILE or FILE:VARIABLE.
  std::string place() const;
  /// The variable's name, or else the file's.
  std::string short_name() const { return variable.empty() ? file.filename().string() : variable; }

  /// The numbers with the stated sizes.
  Tensor read() const;
  /// The numbers in the stored order.
  Tensor read_stored(bool may_map = false) const;
  /// What `read_stored` gave, in row-major order, with axis i being the stated axis `order[i]`.
  Tensor arranged(const Tensor& stored, std::vector<int> order) const;
};

/// A copy in which axis i is the tensor's axis `order[i]`; the same elements if none would move.
Tensor permute_axes(const Tensor& tensor, const std::vector<int>& order);

/// What the header of an IDX, NORB or .npy file says.
struct ArrayHeader {
  int64_t size = 0;  ///< Of the header itself.
  ElementType type;
  Dims dims;
  bool column_major = false;
  Convention convention = Convention::examples_first;

  std::string refusal;  ///< Why the elements cannot be read, which matters only if they are asked for.

  int64_t data_size() const { return element_count({element_count(dims), type.size}); }
};

/// The array whose elements `read_data` will give.
StoredArray array_with_header(const ArrayHeader& header, const std::function<Bytes()>& read_data);

/// The sizes other than 1.
Dims long_axes(Dims dims);

/// Refuses an array with more axes than a graph's value may have.
void check_rank(int64_t rank);

/// Whether every element is a whole number from 0 to 255.
bool holds_only_bytes(const Tensor& numbers);

/// The least and the greatest element of a tensor that has some.
std::pair<double, double> range_of(const Tensor& numbers);

}  // namespace plait::reading
