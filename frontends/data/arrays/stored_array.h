#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "plait/frontends/data/io/file_bytes.h"
#include "plait/models/dataset.h"

namespace plait::reading {

/// How a file stores an array's elements.
struct ElementType {
  /// The kind is spelt as in NumPy: u, i and f for numbers, b for truth values, S and U for words in UTF-8 and UTF-32.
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
  std::string variable;  ///< It is empty in a format that has no names.
  Dims dims;             ///< The sizes that the file states.
  bool column_major = false;
  Convention convention = Convention::examples_first;
  /// One of these two is set, and reads the elements in the stored order.
  std::function<Tensor()> numbers;
  std::function<std::vector<std::string>()> words;
  /// Gives the numbers as a read-only view of the file. It is null if the file does not allow that.
  std::function<Tensor()> mapped;
  /// Gives a new such view with some rows copied over others. It is null unless `mapped` needs no conversion.
  std::function<Tensor(std::span<const RowMove>)> mapped_with_moves;

  int rank() const { return static_cast<int>(dims.size()); }
  /// Names the array in a message, as FILE or FILE:VARIABLE.
  std::string place() const;
  /// The variable's name, or else the file's.
  std::string short_name() const { return variable.empty() ? file.filename().string() : variable; }

  /// Reads the numbers, in row-major order and with the stated sizes.
  Tensor read() const;
  /// Reads the numbers in the stored order, which reverses the sizes of a column-major array.
  Tensor read_stored(bool may_map = false) const;
  /// Puts what `read_stored` gave into row-major order, so that axis i is the stated axis `order[i]`.
  Tensor arranged(const Tensor& stored, std::vector<int> order) const;
};

/// Returns a tensor whose axis i is the given one's axis `order[i]`. It is a view if no element moves, and else a copy.
Tensor permute_axes(const Tensor& tensor, const std::vector<int>& order);

/// What the header of an IDX, NORB or .npy file says.
struct ArrayHeader {
  int64_t size = 0;  ///< The header's own size in bytes.
  ElementType type;
  Dims dims;
  bool column_major = false;
  Convention convention = Convention::examples_first;

  std::string refusal;  ///< Why the elements cannot be read, which matters only if they are asked for.

  int64_t data_size() const { return element_count({element_count(dims), type.size}); }
};

/// The array whose elements `read_data` will give.
StoredArray array_with_header(const ArrayHeader& header, const std::function<Bytes()>& read_data);

/// The rows of all the pieces, in a type that holds them. It is undefined if the first piece is.
Tensor concatenated_rows(std::vector<Tensor> pieces);

/// The sizes other than 1.
Dims long_axes(Dims dims);

/// Refuses an array with more axes than a graph's value may have.
void check_rank(int64_t rank);

/// Whether every element is a whole number from 0 to 255.
bool holds_only_bytes(const Tensor& numbers);

/// The least and the greatest element of a tensor. NaN does not count, and without other elements both are 0.
std::pair<double, double> range_of(const Tensor& numbers);

}  // namespace plait::reading
