#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "plait/graph/model.h"
#include "plait/graph/tensor.h"
#include "plait/models/table.h"

namespace plait {

/// What kind of thing an example is.
enum class Form {
  array,   ///< Numbers as the file has them. A new model standardizes each element, as it does a table's columns.
  table,   ///< [n, numbers], as `ColumnKind` says. A new model starts with a `TableEncoding`.
  images,  ///< [n, height, width, channels], scaled as `Scale` says.
};

struct RowMove {
  int64_t from = 0;
  int64_t to = 0;
};

/// The file behind examples that are too large to copy or to scan.
struct MappedRows {
  /// Gives a new view of all the file's rows, in which some are copied over others, in order. Only those take memory.
  std::function<Tensor(std::span<const RowMove>)> with_moves;
  DType dtype = DType::float32;  ///< The type that copies of the rows get, whatever type the file has.
};

/// Examples, one to a row, and their labels. Reals are float32, or float64 where float32 would lose their digits.
struct Examples {
  Tensor x;  ///< Undefined when there are no examples.
  Tensor y;  ///< int64 [n] positions in `Dataset::classes`; reals [n, targets] for a regression; or undefined.
  std::shared_ptr<const MappedRows> mapped;  ///< It is null unless `x` views the first rows of a large file.

  int64_t rows() const { return x.defined() ? x.rows() : 0; }
  bool empty() const { return rows() == 0; }
  bool labelled() const { return y.defined(); }
  /// The precision that a model needs to keep the digits of these examples and targets.
  DType precision() const;

  /// Rows `begin` to `end`, sharing the elements.
  Examples slice(int64_t begin, int64_t end) const;
  /// A copy of the listed rows.
  Examples take(std::span<const int64_t> rows) const;
  /// The rows that are not listed, which must be in ascending order. They keep their order, except that in a large file
  /// the last rows fill the places of the listed ones.
  Examples without(std::span<const int64_t> rows) const;
  /// How many rows may be held out. A large file limits them, since they are copied.
  int64_t max_held_rows() const;
  /// The rows to take statistics of: all, or a sample of a large file.
  Examples overview() const;
  /// A checksum of the `overview`'s examples.
  uint64_t checksum(const Execution& execution = {}) const;
  /// A copy of `count` evenly spaced rows, or these very examples if they have no more.
  Examples sample(int64_t count) const;
};

/// The numbers that a model's input gets for a black pixel and for a white one.
struct PixelRange {
  double black = 0;
  double white = 1;

  friend bool operator==(const PixelRange& a, const PixelRange& b) = default;
};

/// Prints "0 to 255".
std::ostream& operator<<(std::ostream& out, const PixelRange& range);

/// How the numbers in a file become a model's input. It is decided once, from the training data.
struct Scale {
  /// The number that means white in an array or a table. It is 1 for numbers that are fed as they are, and 0 if the
  /// model does not record it.
  double pixel_max = 0;
  std::optional<PixelRange> pixel_range;  ///< Empty unless the examples are known to be pixels.
  double largest = 0;                     ///< The largest magnitude in the training examples, or 0 if not recorded.
  double least = 0;                       ///< The least number in them. It is recorded along with `largest`.
};

/// Which rows `hold_out` took for testing, in a form that stays small for any number of rows.
struct HeldOut {
  int64_t rows = 0;       ///< How many rows there were to draw from.
  uint64_t checksum = 0;  ///< The checksum of those rows' examples.
  uint64_t seed = 0;
  int64_t count = 0;            ///< How many rows were held out; 0 if nothing is recorded.
  std::vector<int64_t> spared;  ///< Rows that were drawn but stayed in training, as the last of their class.

  /// Whether `examples` start with the very rows that were divided.
  bool applies_to(const Examples& examples) const;
  /// The positions of the rows on each side, in ascending order.
  std::vector<int64_t> test_rows() const;
  std::vector<int64_t> train_rows() const;
};

/// Says where a row stands in the user's files, as "line 17", "row 3" or a picture's path.
using RowPlaces = std::function<std::string(int64_t row)>;

/// Data in memory, as recipes take it.
struct Dataset {
  std::string name;  ///< Where the data came from, for people to read.
  Form form = Form::array;
  Examples train;
  Examples test;                     ///< Empty when the data has no test part; see `hold_out`.
  std::vector<std::string> classes;  ///< The labels as the user spelt them: numbers by value, words alphabetically.
  std::vector<std::string> columns;  ///< The names of the columns that make up `x`, for a table with a header.
  std::string target;                ///< The name of a table's label column, or its position if there is no header.
  std::vector<std::string> notes;    ///< How the data was understood, a sentence each, to be shown to the user.
  /// What had to be assumed because the model does not record it. The user must always be shown these sentences.
  std::vector<std::string> assumptions;
  Scale scale;  ///< The scale that has been applied to `x`.
  /// The split that `hold_out` made, or that a model records if this is the data that it was trained on.
  HeldOut held_out;
  /// The rows of the table behind `scored` that are no examples, such as empty ones, by position among all its rows.
  std::vector<int64_t> skipped_rows;
  /// Every column of a table, in the file's order. It is empty unless the examples come from a table and are no images.
  std::vector<TableColumn> table;
  bool table_is_fitted = false;  ///< Whether `table` is a model's, whose categories must stay as they are.
  RowPlaces train_places;        ///< Either is null if that is not known.
  RowPlaces test_places;

  /// The test part if there is one, else every row.
  const Examples& scored() const { return test.empty() ? train : test; }
  bool is_classification() const { return !classes.empty(); }
  bool is_regression() const { return classes.empty() && scored().labelled(); }
};

/// `data` with a seeded `share` of its training rows as the test part, in place of any that it had, and a note that
/// says so. Both parts keep the rows' order, and no class gives up its last row. Rows that are sharded among ranks
/// need their `execution`, or the split is not recorded.
Dataset hold_out(Dataset data, double share, uint64_t seed, const Execution& execution = {});

/// `data` itself if it has a test part, else `hold_out` of a `share`. A table then forgets the categories that only
/// the test part has. If `data.held_out` records a split of these very rows, that split is kept.
Dataset with_test_part(Dataset data, uint64_t seed, const Execution& execution = {}, double share = 0.2);

/// The rows of the named classes, in both parts, with their labels renumbered in the order of `classes`.
Dataset select_classes(Dataset data, const std::vector<std::string>& classes);

/// The constant answer that a model has to beat.
struct Baseline {
  std::optional<std::string> commonest;  ///< The commonest class of the training rows.
  std::vector<double> means;             ///< For a regression, the mean of each target in the training rows.
};

/// Both members are empty if the training rows have no labels.
Baseline baseline_of(const Dataset& data);
/// The least of the commonest labels.
int64_t commonest_label(std::span<const int64_t> labels);
std::vector<double> mean_targets(const Tensor& targets);

/// What a model remembers of its training data, so that it can be given raw files of the same kind later.
struct Schema {
  Form form = Form::array;
  Dims example;  ///< The sizes of one example.
  std::vector<std::string> classes;
  std::vector<std::string> columns;
  std::string target;
  bool regression = false;
  Scale scale;
  DType dtype = DType::float32;  ///< The examples are read as float32, float64 or, for an input of integers, int64.
  HeldOut held_out;
  double input_min = -HUGE_VAL;  ///< With `input_max`, the limits of an imported input's type, such as uint8.
  double input_max = HUGE_VAL;
  /// Whether a reader may return other classes than these, or another task, as for fine-tuning. It is never saved.
  bool takes_other_labels = false;

  /// Whether the model records no training data, as an imported one does not. The rest is then read from its graph.
  bool from_graph = false;
  int64_t outputs = 0;     ///< The width of such a model's first output, or 0 if that is not a row of numbers.
  double graph_white = 0;  ///< The white, such as 255, of the pixels that such a model's graph scales itself, or 0.

  /// The columns of the training table. Without them, a table must hold a number in each cell that the model reads.
  std::vector<TableColumn> table;

  Baseline baseline;
  /// For a model that was saved while its run went on: how far that had come, as in "step 20 of 600 of training".
  std::string unfinished;
};

Schema schema_of(const Dataset& data);

/// What `set_schema` kept, or else what the model's graph shows.
Schema schema_of(const Model& model);

/// Keeps `schema` in the model's metadata. Of one that is `from_graph`, only the classes and the scale are kept.
void set_schema(const Model& model, const Schema& schema);

/// The schema that a model has once it has been trained further on data with the schema `data`.
Schema after_fine_tuning(const Schema& model, const Schema& data);

}  // namespace plait
