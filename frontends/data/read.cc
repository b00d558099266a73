#include "plait/frontends/data/read.h"

#include <algorithm>

#include "plait/frontends/data/arrays/formats.h"
#include "plait/frontends/data/io/text.h"
#include "plait/frontends/data/parts/part.h"

namespace plait {
namespace reading {
namespace {

Labels read_label_file(const std::string& path, const DataOptions& options) {
  const Address address(path);
  if (format_of(address.file) == Format::table && address.variable.empty())
    return read_label_table(address.file, options);
  return read_label_array(find_array(list_arrays(address.file), address));
}

/// Puts a matrix of labels the way round that gives each example a row.
void align_labels(Labels& labels, int64_t examples) {
  if (labels.rows() == examples) return;
  if (!labels.numbers.defined() || labels.numbers.dim(1) != examples || examples == 1) {
    fail(labels.place, " has ", counted(labels.rows(), "label"), " for ", counted(examples, "example"));
  }
  labels = {labels.place, permute_axes(labels.numbers, {1, 0})};
}

/// Where one part comes from.
struct PartPlan {
  std::string path;
  PartReader reader;
  std::string labels_path;
};

/// Reads a part as the training rows of a data set. Without labels, `why_no_labels` says what the user can do.
Dataset read_part(const PartPlan& plan, const Schema& schema, const DataOptions& options, std::string& why_no_labels) {
  Request request{options, schema};
  if (!plan.labels_path.empty()) request.labels = read_label_file(plan.labels_path, options);
  Part part = plan.reader(request);
  naming_file(plan.path, [&] { fit_examples(part, request); });
  if (part.x.dtype() == DType::uint8) part.x = part.x.as_pixels();
  why_no_labels = part.why_no_labels;

  Dataset data{.name = plan.path,
               .form = part.form,
               .train = {part.x},
               .classes = schema.classes,
               .columns = std::move(part.columns),
               .target = part.target,
               .notes = part.notes};
  std::optional<Labels>& labels = request.labels ? request.labels : part.labels;
  if (!labels || options.label_use == LabelUse::ignored) return data;
  align_labels(*labels, part.x.rows());
  Targets targets = encode_labels(std::move(*labels), options.task, schema);
  data.train.y = targets.y;
  data.classes = std::move(targets.classes);
  std::ranges::move(targets.notes, std::back_inserter(data.notes));
  return data;
}

Dataset read_first_part(const PartPlan& plan, const Schema& schema, const DataOptions& options) {
  std::string why_no_labels;
  Dataset data = read_part(plan, schema, options, why_no_labels);
  if (options.label_use == LabelUse::required && !data.train.labelled()) fail(plan.path, ": ", why_no_labels);
  return data;
}

/// Reads the test part to match the training part, or the model that both are for.
void add_test_part(Dataset& data, const PartPlan& plan, const Schema& model, DataOptions options) {
  Schema schema = schema_of(data);
  if (!model.columns.empty()) schema.columns = model.columns;
  const bool labelled = data.train.labelled();
  if (!labelled) options.label_use = LabelUse::ignored;
  // The label column is known by now, and a test table may lack it.
  if (!data.target.empty()) options.label.clear();
  std::string why_no_labels;
  const Dataset test = read_part(plan, schema, options, why_no_labels);
  if (labelled && !test.train.labelled()) {
    if (!options.test_data.empty()) fail(plan.path, ": the test data needs labels (--test-labels): ", why_no_labels);
    data.notes.push_back(text("The test part is not used, for want of labels: ", why_no_labels, "."));
    return;
  }
  if (labelled && test.train.y.row_size() != data.train.y.row_size()) {
    fail(plan.path, ": the test data has ", counted(test.train.y.row_size(), "target"),
         " for each example, and the training data ", data.train.y.row_size());
  }
  data.test = test.train;
  for (const std::string& note : test.notes) {
    if (std::ranges::count(data.notes, note) == 0) data.notes.push_back("Test data: " + note);
  }
}

Dataset read_parts(const Schema& schema, const std::string& path, const DataOptions& options) {
  if (options.image_height < 0 || (options.image_height > 0) != (options.image_width > 0)) {
    fail("--image-size needs a height and a width above 0");
  }
  const Source source = open_source(path);
  const PartPlan train{path, source.train, options.labels};
  PartPlan test{path, source.test, options.test_labels};
  if (!options.test_data.empty()) {
    const Source other = open_source(options.test_data);
    test = {options.test_data, other.test ? other.test : other.train, options.test_labels};
  }
  if (!test.reader && !test.labels_path.empty()) fail("--test-labels needs test data, and ", path, " has none");

  if (test.reader && options.parts == Parts::scored) {
    if (test.labels_path.empty() && options.test_data.empty()) test.labels_path = options.labels;
    Dataset data = read_first_part(test, schema, options);
    std::swap(data.train, data.test);
    return data;
  }
  Dataset data = read_first_part(train, schema, options);
  if (test.reader && options.parts == Parts::both) add_test_part(data, test, schema, options);
  return data;
}

std::string describe_examples(const Examples& examples, Form form) {
  const Tensor& x = examples.x;
  if (form == Form::table) return text(counted(x.rows(), "row"), " of ", counted(x.row_size(), "column"));
  const std::string type = x.dtype() == DType::uint8 ? "8-bit, scaled to [0, 1]" : text(x.dtype());
  if (form == Form::images && x.rank() == 4) {
    return text(counted(x.rows(), "image"), ", ", ImageSize{x.dim(1), x.dim(2), x.dim(3)}, ", ", type);
  }
  return text(counted(x.rows(), "example"), " of sizes ", to_string(Dims(x.dims().begin() + 1, x.dims().end())), ", ",
              type);
}

std::string describe_labels(const Dataset& data) {
  if (data.is_classification()) return text(counted(std::ssize(data.classes), "class"), ": ", listed(data.classes));
  if (!data.is_regression()) return "none";
  const auto [least, greatest] = range_of(data.scored().y);
  return text(counted(data.scored().y.row_size(), "continuous target"), " from ", least, " to ", greatest);
}

}  // namespace
}  // namespace reading

Dataset read_dataset(const std::string& path, const DataOptions& options) {
  return read_dataset_for({}, path, options);
}

Dataset read_dataset_for(const Schema& schema, const std::string& path, const DataOptions& options) {
  try {
    return reading::read_parts(schema, path, options);
  } catch (const std::filesystem::filesystem_error& error) {
    fail(error.path1().string(), ": ", error.code().message());
  }
}

std::vector<std::string> describe(const Dataset& data) {
  std::vector<std::string> lines;
  if (!data.train.empty()) lines.push_back("train: " + reading::describe_examples(data.train, data.form));
  if (!data.test.empty()) lines.push_back("test: " + reading::describe_examples(data.test, data.form));
  if (data.form == Form::table && !data.columns.empty()) lines.push_back("columns: " + reading::listed(data.columns));
  lines.push_back("labels: " + reading::describe_labels(data));
  lines.insert(lines.end(), data.notes.begin(), data.notes.end());
  return lines;
}

}  // namespace plait
