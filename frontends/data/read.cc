#include "plait/frontends/data/read.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "plait/frontends/data/arrays/formats.h"
#include "plait/frontends/data/io/text.h"
#include "plait/frontends/data/parts/part.h"

namespace plait {
namespace reading {
namespace {

Labels read_label_file(const std::string& path, const DataOptions& options, const Schema& schema) {
  const Address address(path);
  if (format_of(address.file) == Format::table && address.variable.empty())
    return read_label_table(address.file, options, schema);
  return read_label_array(find_array(list_arrays(address.file), address));
}

/// Transposes a matrix of labels if that gives each example a row.
void align_labels(Labels& labels, int64_t examples) {
  if (labels.rows() == examples) return;
  if (!labels.numbers.defined() || labels.numbers.dim(1) != examples || examples == 1) {
    fail(labels.place, " has ", counted(labels.rows(), "label"), " for ", counted(examples, "example"));
  }
  labels = {labels.place, permute_axes(labels.numbers, {1, 0})};
}

/// Refuses two tables that skip different rows, since every label after such a row would go to the wrong example.
void check_same_rows_skipped(const Labels& labels, const std::vector<int64_t>& of_examples) {
  if (labels.skipped_rows.empty() || of_examples.empty()) return;
  const auto [label, example] = std::ranges::mismatch(labels.skipped_rows, of_examples);
  if (label == labels.skipped_rows.end() || example == of_examples.end()) return;
  fail(labels.place, ": row ", std::min(*label, *example) + 1,
       " is empty in only one of the tables of examples and labels; fill it in, or delete it from both");
}

/// Where one part comes from.
struct PartPlan {
  std::string path;
  PartReader reader;
  std::string labels_path;
};

/// The `large` examples with the sizes and the meaning that their sample has been given. The result is empty if that
/// changed or moved the sample's numbers, since a view of the file could not show that.
Examples viewed_like_sample(Examples large, const Tensor& before, const Tensor& after) {
  if (after.size() != before.size() || (after.is_pixels() && before.dtype() != DType::uint8)) return {};
  if (!is_real(after.dtype()) && is_real(before.dtype())) return {};
  if (after.dtype() == DType::uint8 && before.dtype() != DType::uint8) return {};
  const Tensor raw = large.sample(before.rows()).x;
  if (raw.to(after.dtype()).reshaped(after.dims()) != after.to(after.dtype())) return {};
  Dims dims = after.dims();
  dims[0] = large.rows();
  large.x = after.is_pixels() ? large.x.reshaped(dims).as_pixels() : large.x.reshaped(dims);
  large.mapped = std::make_shared<MappedRows>(MappedRows{large.mapped->with_moves, after.dtype()});
  return large;
}

/// Reads a part as the training rows of a data set. Without labels, `why_no_labels` says what the user can do.
Dataset read_part(const PartPlan& plan, const Schema& schema, const DataOptions& options, std::string& why_no_labels) {
  Request request{options, schema};
  if (!plan.labels_path.empty()) request.labels = read_label_file(plan.labels_path, options, schema);
  Part part = plan.reader(request);
  const Tensor sample = part.x;
  naming_file(plan.path, [&] { bring_to_schema(part, request); });
  const Examples examples = part.large.empty() ? Examples{part.x} : viewed_like_sample(part.large, sample, part.x);
  if (examples.empty()) {
    DataOptions copying = options;
    copying.map_files = false;
    return read_part(plan, schema, copying, why_no_labels);
  }
  why_no_labels = part.why_no_labels;

  Dataset data{.name = plan.path,
               .form = part.form,
               .train = examples,
               .classes = schema.classes,
               .columns = std::move(part.columns),
               .target = part.target,
               .notes = part.notes,
               .assumptions = part.assumptions,
               .scale = part.scale,
               .skipped_rows = std::move(part.skipped_rows),
               .table = std::move(part.table),
               .table_is_fitted = request.has_schema(),
               .train_places = std::move(part.places)};
  std::optional<Labels>& labels = request.labels ? request.labels : part.labels;
  if (!labels || options.label_use == LabelUse::ignored) return data;
  check_same_rows_skipped(*labels, data.skipped_rows);
  align_labels(*labels, examples.rows());
  Targets targets = encode_labels(std::move(*labels), options.task, schema);
  data.train.y = targets.y;
  data.classes = std::move(targets.classes);
  std::ranges::move(targets.notes, std::back_inserter(data.notes));
  if (!targets.assumption.empty()) data.assumptions.push_back(targets.assumption);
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
  if (schema.table.empty()) schema.table = model.table;
  if (model.dtype == DType::int64) schema.dtype = model.dtype;
  // The training part's scale holds what the options state, and the test part is checked against it.
  if (options.pixel_max > 0) schema.scale.largest = 0;
  options.pixel_max = 0;
  schema.input_min = model.input_min;
  schema.input_max = model.input_max;
  const bool labelled = data.train.labelled();
  if (!labelled) options.label_use = LabelUse::ignored;
  // The label column is known by now, and a test table may lack it.
  if (!data.target.empty()) options.label.clear();
  std::string why_no_labels;
  const Dataset test = read_part(plan, schema, options, why_no_labels);
  if (labelled && !test.train.labelled()) {
    if (!options.test_data.empty() || options.parts == Parts::all) {
      fail(plan.path, ": the test data needs labels (", Setting{"test_labels"}, "): ", why_no_labels);
    }
    data.notes.push_back(text("The test part is not used, for want of labels: ", why_no_labels, "."));
    return;
  }
  if (labelled && test.train.y.row_size() != data.train.y.row_size()) {
    fail(plan.path, ": the test data has ", counted(test.train.y.row_size(), "target"),
         " for each example, and the training data ", data.train.y.row_size());
  }
  data.test = test.train;
  data.test_places = test.train_places;
  if (options.parts != Parts::all) data.skipped_rows.clear();
  const int64_t rows_before = options.parts == Parts::all ? data.train.rows() + std::ssize(data.skipped_rows) : 0;
  for (const int64_t row : test.skipped_rows) data.skipped_rows.push_back(rows_before + row);
  for (const std::string& note : test.notes) {
    if (std::ranges::count(data.notes, note) == 0) data.notes.push_back("Test data: " + note);
  }
}

/// For data without a test part: recognizes a model's training data, and picks the rows that `parts` asks for.
void follow_recorded_split(Dataset& data, const HeldOut& held, Parts parts) {
  if (!held.applies_to(data.train)) {
    if (parts == Parts::test) refuse_missing_test_part(data.name);
    return;
  }
  if (parts == Parts::train) {
    data.train = data.train.slice(0, held.rows).without(held.test_rows());
  } else if (parts == Parts::test) {
    data.test = std::exchange(data.train, {}).take(held.test_rows());
  } else {
    data.held_out = held;
    return;
  }
  data.notes.push_back(note_on_recorded_split(held, parts));
  data.skipped_rows.clear();
  data.train_places = nullptr;
}

Dataset read_parts(const Schema& schema, const std::string& path, const DataOptions& options) {
  if (options.image_height < 0 || (options.image_height > 0) != (options.image_width > 0)) {
    fail(Setting{"image_height"}, " needs a height and a width above 0");
  }
  const Source source = open_source(path);
  const PartPlan train{path, source.train, options.labels};
  PartPlan test{path, source.test, options.test_labels};
  if (!options.test_data.empty()) {
    const Source other = open_source(options.test_data);
    test = {options.test_data, other.test ? other.test : other.train, options.test_labels};
  }
  if (!test.reader && !test.labels_path.empty()) {
    fail(Setting{"test_labels"}, " needs test data, and ", path, " has none");
  }

  if (test.reader && (options.parts == Parts::scored || options.parts == Parts::test)) {
    if (test.labels_path.empty() && options.test_data.empty()) test.labels_path = options.labels;
    Dataset data = read_first_part(test, schema, options);
    std::swap(data.train, data.test);
    std::swap(data.train_places, data.test_places);
    return data;
  }
  Dataset data = read_first_part(train, schema, options);
  // A run from before tables had kinds drew new test rows, and must resume with those.
  const bool draws_anew = options.parts == Parts::both && options.plain_table;
  if (!test.reader && !draws_anew) follow_recorded_split(data, schema.held_out, options.parts);
  if (!test.reader || options.parts == Parts::train) return data;
  add_test_part(data, test, schema, options);
  if (source.has_unused_validation) data.notes.emplace_back("The validation part is not used.");
  if (options.parts == Parts::all) {
    const Examples second = std::exchange(data.test, {});
    data.train_places = data.test_places = nullptr;
    data.train = {concatenated_rows({data.train.x, second.x}), concatenated_rows({data.train.y, second.y})};
  }
  return data;
}

std::string describe_examples(const Examples& examples, const Dataset& data) {
  const Form form = data.form;
  const Scale& scale = data.scale;
  const Tensor& x = examples.x;
  if (x.rank() == 1 && x.dtype() == DType::uint8) return counted(x.rows(), "byte");
  if (form == Form::table) {
    const auto features =
        std::ranges::count_if(data.table, [](const TableColumn& column) { return column.width() > 0; });
    return text(counted(x.rows(), "row"), " of ", counted(data.table.empty() ? x.row_size() : features, "column"));
  }
  std::string type = x.dtype() == DType::uint8 ? "8-bit" : text(x.dtype());
  if (scale.pixel_range) {
    if (x.dtype() != DType::uint8) type = text("pixels from 0 to ", scale.pixel_max);
    type += text(", scaled to [", scale.pixel_range->black, ", ", scale.pixel_range->white, "]");
  }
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
  const auto shown = [&](double number) {
    return data.scored().y.dtype() == DType::float64 ? fmt::format("{}", number)
                                                     : fmt::format("{}", static_cast<float>(number));
  };
  return text(counted(data.scored().y.row_size(), "continuous target"), " from ", shown(least), " to ",
              shown(greatest));
}

}  // namespace
}  // namespace reading

Dataset read_dataset(const std::string& path, const DataOptions& options) {
  return read_dataset_for({}, path, options);
}

Dataset read_dataset_for(const Schema& schema, const std::string& path, const DataOptions& options) {
  try {
    return reading::read_parts(with_options(schema, options), path, options);
  } catch (const std::filesystem::filesystem_error& error) {
    fail(error.path1().string(), ": ", error.code().message());
  }
}

Schema with_options(Schema schema, const DataOptions& options) {
  if (!options.classes.empty()) {
    reading::check_named_classes(options.classes, schema);
    schema.classes = options.classes;
  }
  if (options.pixel_max == 0 && !options.pixel_range) return schema;
  if (!std::isfinite(options.pixel_max) || options.pixel_max < 0) fail(Setting{"pixel_max"}, " must be above 0");
  const double white = options.pixel_max;
  const Scale recorded = schema.scale;
  if (!schema.from_graph && recorded.pixel_max > 0 && !recorded.pixel_range && !options.pixel_range) {
    // A white that the training numbers nearly reach is theirs too, so there is nothing to convert.
    if (white == 1 || (recorded.largest > white / 2 && recorded.largest <= white && recorded.least >= 0)) return schema;
    fail("the model does not record which numbers mean black and white to it, so ", Setting{"pixel_max"}, " needs ",
         Setting{"pixel_range", "BLACK,WHITE"}, " beside it");
  }
  // What is stated is not second-guessed from the range of the training data.
  schema.scale = {.pixel_max = white > 0 ? white : recorded.pixel_max, .pixel_range = recorded.pixel_range};
  if (const std::optional<PixelRange>& range = options.pixel_range) {
    if (!std::isnormal(range->white - range->black)) fail(Setting{"pixel_range"}, " needs two different numbers");
    schema.scale.pixel_range = range;
  }
  if (!schema.from_graph && !schema.scale.pixel_range && white != 1) schema.scale.pixel_range.emplace();
  return schema;
}

std::vector<std::string> describe(const Dataset& data) {
  std::vector<std::string> lines;
  if (!data.train.empty()) lines.push_back("train: " + reading::describe_examples(data.train, data));
  if (!data.test.empty()) lines.push_back("test: " + reading::describe_examples(data.test, data));
  if (data.form == Form::table && !data.columns.empty()) lines.push_back("columns: " + listed(data.columns));
  lines.push_back("labels: " + reading::describe_labels(data));
  lines.insert(lines.end(), data.notes.begin(), data.notes.end());
  lines.insert(lines.end(), data.assumptions.begin(), data.assumptions.end());
  return lines;
}

}  // namespace plait
