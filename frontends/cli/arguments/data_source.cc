#include "plait/frontends/cli/arguments/data_source.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "plait/frontends/cli/arguments/shared_options.h"
#include "plait/frontends/cli/terminal/console.h"
#include "plait/frontends/cli/terminal/words.h"
#include "plait/frontends/data/recipe_data.h"

namespace plait::cli {
namespace {

constexpr const char* kFashionMnist = "/usr/share/datasets/fashion-mnist";

void require_default_data() {
  if (std::filesystem::exists(kFashionMnist)) return;
  fail("give --data, or install the default data: Debian's dataset-fashion-mnist fills ", kFashionMnist);
}

Parts parts_named(const std::string& part) {
  if (part == "train") return Parts::train;
  if (part == "test") return Parts::test;
  return part == "all" ? Parts::all : Parts::scored;
}

void print_sentences(const Words& notes, const Words& assumptions, const Arguments& arguments) {
  for (const std::string& note : notes) print_note(note, arguments);
  for (const std::string& assumption : assumptions) print_to_stderr(printable(assumption) + "\n");
}

/// Whether an option with two choices is `first`. The result is empty if the option is not given.
std::optional<bool> chooses(const Arguments& arguments, const std::string& option, std::string_view first) {
  return arguments.has(option) ? std::optional(arguments.value(option) == first) : std::nullopt;
}

void set_image_size(DataOptions& options, const std::string& size) {
  const Words sides = split(size, 'x');
  if (sides.size() > 2) fail(in_quotes(size), " is not a height and a width, such as 28x28");
  options.image_height = parse_integer(sides.front(), 1, INT32_MAX);
  options.image_width = parse_integer(sides.back(), 1, INT32_MAX);
}

PixelRange parse_pixel_range(const std::string& word) {
  const Words ends = split(word, ',');
  if (ends.size() != 2) fail(in_quotes(word), " is not the numbers for black and white, such as 0,255");
  const PixelRange range{parse_real(ends[0], kFinite), parse_real(ends[1], kFinite)};
  if (range.black == range.white) fail("black and white must differ");
  return range;
}

/// The names may be separate words, one word with commas, or the lines of a file.
Words class_names(const Words& values) {
  if (values.size() != 1) return values;
  std::error_code no_file;
  if (!std::filesystem::is_regular_file(values[0], no_file)) return split(values[0], ',');
  std::string contents = read_bytes(values[0]);
  std::erase(contents, '\r');
  if (contents.starts_with("\xef\xbb\xbf")) contents.erase(0, 3);
  contents.erase(contents.find_last_not_of('\n') + 1);
  return split(contents, '\n');
}

OptionGroup reading_options() {
  return {
      "Data",
      {
          {"labels", "FILE[:VARIABLE]", "The labels, when they are not with the examples"},
          {"label", "COLUMN", "A table's label column: a name, a position from 1, first, last or none"},
          {.name = "ignore", .value = "COLUMN...", .help = "A table's columns that are not features", .many = true},
          {.name = "columns",
           .value = "NAME=KIND...",
           .help = "What a table's columns hold: number, truth, category, date, day-first, month-first, time or ignore",
           .many = true},
          {"task", "TASK", "Whether labels are classes or amounts", {"classification", "regression"}},
          {"examples-in", "AXIS", "Whether an array's first or last axis counts the examples", {"rows", "columns"}},
          {"header", "ANSWER", "Whether a table's first row names its columns", {"yes", "no"}},
          {"decimal", "MARK", "A table's decimal mark", {"comma", "point"}},
          {"encoding", "NAME", "The encoding of a table that is not UTF-8, such as latin1"},
          {"image-size", "HxW", "The size that pictures are brought to"},
      }};
}

}  // namespace

std::vector<OptionSpec> meaning_options() {
  return {
      {.name = "classes",
       .value = "NAME...",
       .help = "The classes in the order of the model's outputs: names, or a file with one on each line",
       .many = true},
      {"pixel-range", "BLACK,WHITE", "The numbers that the model takes for black and white, such as 0,255 or -1,1"},
      {"pixel-max", "N", "The number that means white in an array or a table, such as 1, 255 or 4095"},
  };
}

DataOptions stated_meaning(const Arguments& arguments) {
  DataOptions options{.classes = class_names(arguments.values("classes"))};
  if (arguments.has("pixel-max")) {
    options.pixel_max = as_usage("--pixel-max", [&] { return parse_real(arguments.value("pixel-max"), kPositive); });
  }
  if (arguments.has("pixel-range")) {
    options.pixel_range = as_usage("--pixel-range", [&] { return parse_pixel_range(arguments.value("pixel-range")); });
  }
  return options;
}

OptionSpec part_option() {
  return {"part",
          "PART",
          "Which rows to use (default: the data's test part if it has one, else all)",
          {"train", "test", "all"}};
}

OptionGroup data_options(Parts parts, const std::string& fallback) {
  std::vector<OptionSpec> paths = {
      {"data", "PATH",
       "A folder of IDX files, a folder of pictures with a subfolder for each class, a picture, a table, or a .mat, "
       ".npy, .npz or .h5 file (default: " +
           fallback + ")"}};
  if (parts == Parts::both) {
    paths.push_back({"test-data", "PATH", "Data to test on (default: the data's test part, or else a fifth of it)"});
    paths.push_back({"test-labels", "FILE[:VARIABLE]", "The labels of --test-data, when they are not with it"});
  }
  OptionGroup group = reading_options();
  group.options.insert(group.options.begin(), paths.begin(), paths.end());
  std::ranges::move(meaning_options(), std::back_inserter(group.options));
  return group;
}

DataSource::DataSource(const Arguments& arguments, const std::string& operand)
    : path(operand.empty() ? arguments.value("data") : operand), options(stated_meaning(arguments)) {
  if (!operand.empty() && arguments.has("data")) fail_usage("the data is given twice: '", operand, "' and --data");
  const std::vector<OptionSpec> about_the_model = meaning_options();
  for (const OptionSpec& option : data_options(Parts::both).options) {
    const bool about_a_file = std::ranges::count(about_the_model, option.name, &OptionSpec::name) == 0;
    if (path.empty() && about_a_file && arguments.has(option.name)) fail_usage("--", option.name, " needs --data");
  }
  options.test_data = arguments.value("test-data");
  options.labels = arguments.value("labels");
  options.test_labels = arguments.value("test-labels");
  options.label = arguments.value("label");
  options.ignore = arguments.values("ignore");
  options.columns = arguments.values("columns");
  options.header = chooses(arguments, "header", "yes");
  options.decimal_comma = chooses(arguments, "decimal", "comma");
  options.encoding = arguments.value("encoding");
  if (const auto classes = chooses(arguments, "task", "classification")) {
    options.task = *classes ? LearningTask::classification : LearningTask::regression;
  }
  if (path.empty()) options.task = LearningTask::classification;  // Fashion-MNIST's labels need no guess.
  if (const auto rows = chooses(arguments, "examples-in", "rows")) {
    options.examples_in = *rows ? ExamplesIn::rows : ExamplesIn::columns;
  }
  if (arguments.has("image-size")) {
    as_usage("--image-size", [&] { set_image_size(options, arguments.value("image-size")); });
  }
  options.map_files = true;
  options.threads = model_options_of(arguments).execution.threads;
}

Dataset DataSource::read(const std::optional<Schema>& schema) const {
  const auto read_from = [&](const std::string& source) {
    return schema ? read_dataset_for(*schema, source, options) : read_dataset(source, options);
  };
  if (!path.empty()) return read_from(path);
  require_default_data();
  Dataset data = with_context("without --data, Fashion-MNIST is read", [&] { return read_from(kFashionMnist); });
  data.name = "Fashion-MNIST (" + data.name + ")";
  return data;
}

Dataset DataSource::read_part(const Schema& schema, LabelUse label_use, const Arguments& arguments) const {
  const std::string part = arguments.value("part");
  DataSource source = *this;
  source.options.label_use = label_use;
  source.options.parts = parts_named(part);
  Dataset data = source.read(schema);
  if (part.empty() && !data.test.empty()) {
    data.notes.push_back(text("Using only the test part, with ", data.test.rows(), " rows; --part chooses others."));
  }
  print_data_notes(data, arguments);
  return data;
}

void DataSource::stream_part(const Schema& schema, const Arguments& arguments,
                             const std::function<void(Batch)>& use) const {
  DataOptions chosen = options;
  chosen.parts = parts_named(arguments.value("part"));
  bool named = false;
  const auto stream_from = [&](const std::string& source, const std::string& name) {
    stream_dataset_for(schema, source, chosen, arguments.values("keep"), [&](Batch batch) {
      if (!std::exchange(named, true)) print_note("Data: " + name, arguments);
      print_sentences(batch.notes, batch.assumptions, arguments);
      use(std::move(batch));
    });
  };
  if (!path.empty()) return stream_from(path, path);
  require_default_data();
  with_context("without --data, Fashion-MNIST is read",
               [&] { stream_from(kFashionMnist, text("Fashion-MNIST (", kFashionMnist, ")")); });
}

void print_data_notes(const Dataset& data, const Arguments& arguments) {
  print_note("Data: " + data.name, arguments);
  print_sentences(data.notes, data.assumptions, arguments);
}

}  // namespace plait::cli
