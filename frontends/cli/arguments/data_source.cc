#include "plait/frontends/cli/arguments/data_source.h"

#include <filesystem>

#include "plait/frontends/cli/arguments/shared_options.h"
#include "plait/frontends/cli/terminal/words.h"

namespace plait::cli {
namespace {

constexpr const char* kFashionMnist = "/usr/share/datasets/fashion-mnist";

/// For an option with two choices: whether it is `first`, if it is given at all.
std::optional<bool> chooses(const Arguments& arguments, const std::string& option, std::string_view first) {
  return arguments.has(option) ? std::optional(arguments.value(option) == first) : std::nullopt;
}

void set_image_size(DataOptions& options, const std::string& size) {
  const Words sides = split(size, 'x');
  if (sides.size() > 2) fail(in_quotes(size), " is not a height and a width, such as 28x28");
  options.image_height = parse_integer(sides.front(), 1, INT32_MAX);
  options.image_width = parse_integer(sides.back(), 1, INT32_MAX);
}

OptionGroup reading_options() {
  return {"Data",
          {
              {"labels", "FILE[:VARIABLE]", "The labels, when they are not with the examples"},
              {"label", "COLUMN", "A table's label column: a name, a position from 1, first, last or none"},
              {.name = "ignore", .value = "COLUMN...", .help = "A table's columns that are not features", .many = true},
              {"task", "TASK", "Whether labels are classes or amounts", {"classification", "regression"}},
              {"examples-in", "AXIS", "Whether an array's first or last axis counts the examples", {"rows", "columns"}},
              {"header", "ANSWER", "Whether a table's first row names its columns", {"yes", "no"}},
              {"decimal", "MARK", "A table's decimal mark", {"comma", "point"}},
              {"encoding", "NAME", "The encoding of a table that is not UTF-8, such as latin1"},
              {"image-size", "HxW", "The size that pictures are brought to"},
          }};
}

}  // namespace

OptionGroup data_options(Parts parts, const std::string& fallback) {
  std::vector<OptionSpec> paths = {
      {"data", "PATH",
       "A folder of IDX files, a folder of pictures with a subfolder for each class, a picture, a table, or a .mat, "
       ".npy or .npz file (default: " +
           fallback + ")"}};
  if (parts == Parts::both) {
    paths.push_back({"test-data", "PATH", "Data to test on (default: the data's test part, or else a fifth of it)"});
    paths.push_back({"test-labels", "FILE[:VARIABLE]", "The labels of --test-data, when they are not with it"});
  }
  OptionGroup group = reading_options();
  group.options.insert(group.options.begin(), paths.begin(), paths.end());
  return group;
}

DataSource::DataSource(const Arguments& arguments, const std::string& operand)
    : path(operand.empty() ? arguments.value("data") : operand),
      options{.test_data = arguments.value("test-data"),
              .labels = arguments.value("labels"),
              .test_labels = arguments.value("test-labels"),
              .label = arguments.value("label"),
              .ignore = arguments.values("ignore"),
              .header = chooses(arguments, "header", "yes"),
              .decimal_comma = chooses(arguments, "decimal", "comma"),
              .encoding = arguments.value("encoding")} {
  if (!operand.empty() && arguments.has("data")) fail_usage("the data is given twice: '", operand, "' and --data");
  for (const OptionSpec& option : data_options(Parts::both).options) {
    if (path.empty() && arguments.has(option.name)) fail_usage("--", option.name, " needs --data");
  }
  if (const auto classes = chooses(arguments, "task", "classification")) {
    options.task = *classes ? LearningTask::classification : LearningTask::regression;
  }
  if (const auto rows = chooses(arguments, "examples-in", "rows")) {
    options.examples_in = *rows ? ExamplesIn::rows : ExamplesIn::columns;
  }
  if (arguments.has("image-size")) {
    as_usage("--image-size", [&] { set_image_size(options, arguments.value("image-size")); });
  }
  options.threads = model_options_of(arguments).execution.threads;
}

Dataset DataSource::read(const std::optional<Schema>& schema) const {
  const auto read_from = [&](const std::string& source) {
    return schema ? read_dataset_for(*schema, source, options) : read_dataset(source, options);
  };
  if (!path.empty()) return read_from(path);
  if (!std::filesystem::exists(kFashionMnist)) {
    fail("give --data, or install the default data: Debian's dataset-fashion-mnist fills ", kFashionMnist);
  }
  Dataset data = with_context("without --data, Fashion-MNIST is read", [&] { return read_from(kFashionMnist); });
  data.name = "Fashion-MNIST (" + data.name + ")";
  return data;
}

void print_data_notes(const Dataset& data, const Arguments& arguments) {
  print_note("Data: " + data.name, arguments);
  for (const std::string& note : data.notes) print_note(note, arguments);
}

}  // namespace plait::cli
