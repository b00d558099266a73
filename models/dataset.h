#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "plait/graph/model.h"
#include "plait/graph/tensor.h"

namespace plait {

/// What kind of thing an example is.
enum class Form {
  array,   ///< Numbers to be used as they are.
  table,   ///< [n, columns] float32, as the file has them: a model should standardize each column.
  images,  ///< [n, height, width, channels]: uint8 pixels, which a graph's input scales to [0, 1], or reals.
};

/// Examples, one to a row, and their labels.
struct Examples {
  Tensor x;  ///< Undefined when there are no examples.
  Tensor y;  ///< int64 [n] positions in `Dataset::classes`; float32 [n, targets] for a regression; or undefined.

  int64_t rows() const { return x.defined() ? x.rows() : 0; }
  bool empty() const { return rows() == 0; }
  bool labelled() const { return y.defined(); }

  /// Rows `begin` to `end`, sharing the elements.
  Examples slice(int64_t begin, int64_t end) const;
  /// A copy of the listed rows.
  Examples take(std::span<const int64_t> rows) const;
};

/// Data in memory, as recipes take it.
struct Dataset {
  std::string name;  ///< Where it came from, for people to read.
  Form form = Form::array;
  Examples train;
  Examples test;                     ///< Empty when the data has no test part; see `hold_out`.
  std::vector<std::string> classes;  ///< The labels as the user spelt them: numbers by value, words alphabetically.
  std::vector<std::string> columns;  ///< The names of the columns of `x`, for a table with a header.
  std::string target;                ///< The name of a table's label column, or its position if there is no header.
  std::vector<std::string> notes;    ///< How the data was understood, a sentence each, to be shown to the user.

  /// The test part if there is one, else every row.
  const Examples& scored() const { return test.empty() ? train : test; }
  bool is_classification() const { return !classes.empty(); }
  bool is_regression() const { return classes.empty() && scored().labelled(); }
};

/// `data` with a seeded `share` of its training rows as the test part, in place of any that it had, and a note that
/// says so. Both parts keep the rows' order, and no class gives up its last row.
Dataset hold_out(Dataset data, double share, uint64_t seed);

/// `data` itself if it has a test part, else `hold_out` of a fifth.
Dataset with_test_part(Dataset data, uint64_t seed);

/// The rows of the named classes, in both parts, with their labels renumbered in the order of `classes`.
Dataset select_classes(Dataset data, const std::vector<std::string>& classes);

/// What a model remembers of its training data, so that it can be given raw files of the same kind later.
struct Schema {
  Form form = Form::array;
  Dims example;  ///< The sizes of one example.
  std::vector<std::string> classes;
  std::vector<std::string> columns;
  std::string target;
  bool regression = false;
  int64_t outputs = 0;  ///< The width of the first output, for a model that remembers no data; else 0.
};

Schema schema_of(const Dataset& data);

/// What `set_schema` kept. A model without it, such as an imported one, has only `example` and `outputs`.
Schema schema_of(const Model& model);

/// Keeps `schema` in the model's metadata, under "form", "example", "classes", "columns", "target" and "task".
void set_schema(const Model& model, const Schema& schema);

}  // namespace plait
