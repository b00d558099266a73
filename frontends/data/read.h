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

enum class Parts {
  both,
  train,   ///< `test` stays empty.
  scored,  ///< Only what `Dataset::scored` gives: the test part if there is one, else every row as `train`.
};

/// How to read data. Messages call a setting by its option on the command line, which is given beside it.
struct DataOptions {
  std::string test_data;    ///< --test-data PATH, in place of any test part that the data has.
  std::string labels;       ///< --labels FILE[:VARIABLE], when they are not with the examples.
  std::string test_labels;  ///< --test-labels FILE[:VARIABLE].
  /// --label COLUMN: a name in any letter case, a position from 1 (or from -1, the last), "first", "last" or "none".
  std::string label;
  std::vector<std::string> ignore;                 ///< --ignore COLUMN...: columns that are not features.
  LearningTask task = LearningTask::automatic;     ///< --task classification|regression.
  ExamplesIn examples_in = ExamplesIn::automatic;  ///< --examples-in rows|columns: an array's first or last axis.
  std::optional<bool> header;                      ///< --header yes|no.
  std::optional<bool> decimal_comma;               ///< --decimal comma|point.
  std::string encoding;                            ///< --encoding NAME, as iconv knows it, for text that is not UTF-8.
  int64_t image_height = 0;                        ///< --image-size HxW, to which images are resized.
  int64_t image_width = 0;

  LabelUse label_use = LabelUse::optional;
  Parts parts = Parts::both;
  int threads = 0;  ///< For decoding pictures; 0 means all.
  /// Examples that a plain .npy or IDX file stores as they are used are then not copied: they are a read-only view of
  /// the file, which may be larger than memory, and must not change while they live.
  bool map_files = false;
};

/// Reads a folder of IDX, NORB, MAT or NumPy files or of pictures, a table, a picture, a file of arrays, or one array
/// given as FILE:VARIABLE. Nothing is held out: see `with_test_part`. Throws an Error that names the file and the
/// cause.
Dataset read_dataset(const std::string& path, const DataOptions& options = {});

/// Reads data for an existing model, given its `schema_of`: columns are matched by name, pictures are brought to the
/// model's size and channels, and labels become positions among the model's classes. A label that the model has never
/// seen is refused by name, unless labels are ignored. If the schema names no classes, they come from the data.
Dataset read_dataset_for(const Schema& schema, const std::string& path, const DataOptions& options = {});

/// Lines that say how data was understood: its parts, sizes, classes, columns and notes.
std::vector<std::string> describe(const Dataset& data);

}  // namespace plait
