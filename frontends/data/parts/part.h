#pragma once

#include <algorithm>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "plait/frontends/data/arrays/stored_array.h"
#include "plait/frontends/data/labels/labels.h"
#include "plait/frontends/data/pictures/picture.h"
#include "plait/frontends/data/stream.h"

namespace plait::reading {

/// Numbers up to this one may as well be counts as dark pixels.
inline constexpr double kMaxSmallCount = 16;

/// The training or the test part of some data, before its labels are numbered.
struct Part {
  Form form = Form::array;
  Tensor x;  ///< A reader returns the numbers as the file has them, in any type that holds them exactly.
  std::optional<Labels> labels;
  std::string why_no_labels;  ///< The reason and the remedy, for a caller that needs labels.
  std::vector<std::string> columns;
  std::string target;
  std::vector<std::string> notes;
  std::vector<std::string> assumptions;
  std::vector<int64_t> skipped_rows;
  bool decoded = false;  ///< Whether `x` comes from picture files, and so already runs from 0 to 1.
  Scale scale;
  std::vector<TableColumn> table;
  RowPlaces places = [](int64_t row) { return text("row ", row + 1); };

  /// If this is set, `x` is only a sample of these rows, which view a file too large to copy or to scan.
  Examples large;

  // A batch of a stream has these too. Without `origins`, its rows are numbered.
  std::vector<RowOrigin> origins;
  std::string places_are = "row";
  std::vector<std::string> kept_names;
};

/// How many examples of this size a stream holds at a time.
constexpr int64_t rows_in_batch(int64_t example_bytes) {
  constexpr int64_t kMaxBytes = 16 << 20;
  constexpr int64_t kMaxRows = 1 << 14;
  return std::clamp<int64_t>(kMaxBytes / std::max<int64_t>(example_bytes, 1), 1, kMaxRows);
}

/// Takes a part in batches. A reader that uses it returns a part without examples, which only has notes.
struct Stream {
  const std::vector<std::string>& keep;
  std::function<void(Part)> emit;
};

/// What a part is read for.
struct Request {
  const DataOptions& options;
  /// What the examples must match: a model's schema, or the training part's. For training data it has no `example`.
  const Schema& schema;
  std::optional<Labels> labels;  ///< Labels that were read apart from the examples.
  const Stream* stream = nullptr;

  bool has_schema() const { return !schema.example.empty(); }
  /// Whether to look for labels among the examples.
  bool seeks_labels() const { return !labels && options.label_use != LabelUse::ignored && options.label != "none"; }
};

using PartReader = std::function<Part(Request&)>;

/// The parts that a path holds. Nothing large is read until one of them is called.
struct Source {
  PartReader train;  ///< Reads all the rows if the data is not divided.
  PartReader test;   ///< Null if there is no test part.
  bool has_unused_validation = false;
};

Source open_source(const std::string& path);

Part read_table_part(const std::filesystem::path& file, Request& request);
Labels read_label_table(const std::filesystem::path& file, const DataOptions& options, const Schema& schema);

/// Tells the examples and the labels among `arrays`. If `chosen` is not null, it is the examples.
Part read_array_part(const std::vector<StoredArray>& arrays, const StoredArray* chosen, Request& request);
Labels read_label_array(const StoredArray& array);

/// Reads an array of examples, and works out which axis counts them and whether they are images.
Part read_examples(const StoredArray& array, const Request& request);

/// The pictures under a folder, labelled by its subfolders; or a single picture.
Part read_picture_part(const std::filesystem::path& path, const Request& request);

/// A folder's entries in the order of their names, without hidden ones.
std::vector<std::filesystem::directory_entry> visible_entries(const std::filesystem::path& folder);
bool holds_pictures(const std::filesystem::path& folder);

/// The images that a model takes, if the sizes of its examples could be those of images.
std::optional<ImageSize> image_size_for(const Schema& schema);

constexpr bool is_channel_count(int64_t size) { return size == 1 || size == 3; }

/// Whether an example of these sizes has its channels first, as in PyTorch and ONNX.
bool has_channels_first(const Dims& example);

// These three bring a part that has been read to the form that a model takes. They are called in this order.

/// Sets `part.scale`, and refuses numbers that do not fit the schema's. Pixels then run from 0 to 1, and other numbers
/// keep their values.
void scale_examples(Part& part, const Request& request);

/// Resizes images as the options ask, and gives the examples the arrangement and the sizes that the schema has.
void fit_examples(Part& part, const Request& request);

/// Maps pixels from [0, 1] to the range of `part.scale`.
void apply_pixel_range(Part& part, const Request& request);

/// Calls those three.
void bring_to_schema(Part& part, const Request& request);

/// Says which side of a model's recorded split is used.
std::string note_on_recorded_split(const HeldOut& held, Parts parts);
[[noreturn]] void refuse_missing_test_part(const std::string& path);

}  // namespace plait::reading
