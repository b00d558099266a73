#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "plait/models/dataset.h"

namespace plait {

enum class LearningTask { automatic, classification, regression };
enum class ExamplesIn { automatic, rows, columns };

/// What the caller does with labels.
enum class LabelUse {
  required,  ///< Data without them is refused.
  optional,  ///< They are read if they are there.
  ignored,   ///< They are not returned, and a table's label column is only set aside.
};

/// Which rows to read. Where the data has no test part, `train` and `test` follow the split that the model records.
enum class Parts {
  both,
  train,   ///< Only the training rows; `Dataset::test` stays empty.
  test,    ///< Only the test rows; `Dataset::train` stays empty. Data that has none is refused.
  all,     ///< The training rows and then the test rows, together in `Dataset::train`.
  scored,  ///< Only what `Dataset::scored` gives: the test part if there is one, else every row as `train`.
};

/// How to read data. docs/data.md describes each setting.
struct DataOptions {
  std::string test_data;    ///< A path to use in place of any test part that the data has.
  std::string labels;       ///< FILE or FILE:VARIABLE, for labels that are not with the examples.
  std::string test_labels;  ///< The same for the test part.
  /// A table's label column: a name in any letter case, a position from 1 (or -1 for the last), "first", "last",
  /// "none".
  std::string label;
  std::vector<std::string> ignore;  ///< A table's columns that are not features.
  /// What some of a table's columns hold, each as NAME=KIND. The kinds are "number", "truth", "category", "date",
  /// "day-first", "month-first", "time" and "ignore".
  std::vector<std::string> columns;
  LearningTask task = LearningTask::automatic;     ///< Whether numeric labels are classes or amounts.
  ExamplesIn examples_in = ExamplesIn::automatic;  ///< Whether an array's first or last axis counts the examples.
  std::optional<bool> header;                      ///< Whether a table's first full row holds the columns' names.
  std::optional<bool> decimal_comma;               ///< Whether a table writes one half as 0,5.
  std::string encoding;                            ///< The name by which iconv knows text that is not UTF-8.
  int64_t image_height = 0;                        ///< With `image_width`, the size to which images are resized.
  int64_t image_width = 0;
  std::vector<std::string> classes;       ///< The classes, in the order of the model's outputs.
  double pixel_max = 0;                   ///< The number that means white in an array or a table.
  std::optional<PixelRange> pixel_range;  ///< What the model's input gets for black and for white.

  LabelUse label_use = LabelUse::optional;
  Parts parts = Parts::both;
  int threads = 0;  ///< How many threads decode pictures; 0 means all.
  /// Whether examples that a plain .npy or IDX file stores just as they are used become a read-only view of the file,
  /// not a copy. The file may then be larger than memory, and must not change while they live.
  bool map_files = false;
  /// A mapped file of more bytes is judged by a sample of its rows, and stays a view when rows are held out of it.
  int64_t large_file_bytes = 256 << 20;
  /// Whether every feature of a table must be a number, and labels count as they are spelt. The runs of checkpoints
  /// that do not record their columns read tables so.
  bool plain_table = false;
};

/// Reads a folder of IDX, NORB, MAT or NumPy files or of pictures, a table, a picture, a file of arrays, or one array
/// given as FILE:VARIABLE. Nothing is held out: see `with_test_part`. Throws an Error that names the file and the
/// cause.
Dataset read_dataset(const std::string& path, const DataOptions& options = {});

/// Reads data for an existing model, given its `schema_of`: columns are matched by name, images are brought to the
/// model's size, channels and scale, and labels become positions among the model's classes. Data that does not fit is
/// refused. Whatever the model leaves open and the options do not settle is listed in `Dataset::assumptions`.
Dataset read_dataset_for(const Schema& schema, const std::string& path, const DataOptions& options = {});

/// `schema` with the classes, `pixel_max` and `pixel_range` that the options state. Throws if they do not fit it.
Schema with_options(Schema schema, const DataOptions& options);

/// Lines that say how data was understood: its parts, sizes, classes, columns and notes.
std::vector<std::string> describe(const Dataset& data);

}  // namespace plait
