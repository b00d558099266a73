#include <algorithm>
#include <filesystem>
#include <fstream>
#include <utility>

#include "plait/frontends/cli/arguments/data_source.h"
#include "plait/frontends/cli/arguments/model_files.h"
#include "plait/frontends/cli/arguments/read_files.h"
#include "plait/frontends/cli/arguments/shared_options.h"
#include "plait/frontends/cli/commands/commands.h"
#include "plait/frontends/cli/commands/prediction_output.h"
#include "plait/frontends/cli/terminal/console.h"
#include "plait/frontends/cli/terminal/words.h"
#include "plait/frontends/data/arrays.h"
#include "plait/frontends/data/arrays/stored_array.h"
#include "plait/frontends/data/csv_output.h"
#include "plait/graph/builtins/builtins.h"
#include "plait/graph/io/atomic_file.h"
#include "plait/models/roles.h"
#include "plait/models/text/language_model.h"

namespace plait::cli {
namespace {

constexpr const char* kPredictDetails =
    R"(It prints a line of CSV for each row of the data's test part, or else for every row: the label as the
training data spelt it, or the numbers that a model without classes gives. A row of a table that is no
example, such as an empty one, gets a line of empty fields. With --output FILE.csv or --keep, there is a
header, and each line starts with its row's line in the table, or its picture's file.)";

using NamedValues = std::vector<std::pair<std::string, Value>>;

bool writes_arrays(const Arguments& arguments) {
  const std::string format = extension_of(arguments.value("output"));
  return format == ".npy" || format == ".npz";
}

void check_predict_options(const Arguments& arguments) {
  const std::string format = extension_of(arguments.value("output"));
  if (arguments.has("output") && format != ".csv" && !writes_arrays(arguments)) {
    fail_usage("--output must name a .csv, .npy or .npz file");
  }
  if (arguments.has("probabilities") && (writes_arrays(arguments) || arguments.has("node"))) {
    fail_usage("--probabilities adds columns to the labels, so it cannot go with an array as --output, or --node");
  }
  if (arguments.has("keep") && writes_arrays(arguments))
    fail_usage("--keep adds columns to CSV, so --output must be a .csv file");
  for (const std::string& binding : arguments.values("input")) {
    if (binding.find('=') == std::string::npos) fail_usage("--input must be NAME=FILE, not '", binding, "'");
  }
}

Feed read_named_input(const Model& model, const std::string& binding) {
  const std::string name = binding.substr(0, binding.find('='));
  Words names;
  for (const Value& input : model.graph().inputs()) {
    if (input.name() == name) return {name, read_array(binding.substr(name.size() + 1))};
    names.push_back(input.name());
  }
  fail_usage("the model has no input '", name, "'; it has ", join(names, ", "));
}

bool is_fed(const Feeds& feeds, const std::string& name) { return std::ranges::count(feeds, name, &Feed::name) > 0; }

/// The rows to predict for: the data as the model's examples, unless named inputs are all that is given.
class PredictionRows {
 public:
  using Use = std::function<void(const Feeds&, const Batch&)>;

  PredictionRows(const Model& model, const Schema& schema, const DataSource& source, const Arguments& arguments)
      : schema_(schema), source_(source), arguments_(arguments) {
    for (const std::string& binding : arguments.values("input")) {
      Feed feed = read_named_input(model, binding);
      if (is_fed(named_, feed.name)) fail_usage("the input '", feed.name, "' is given twice");
      named_.push_back(std::move(feed));
    }
    if (source.path.empty() && !named_.empty()) {
      for (const char* option : {"part", "pixel-range", "pixel-max", "keep"}) {
        if (arguments.has(option)) fail_usage("--", option, " is for the data; --input feeds arrays as they are");
      }
      return;
    }
    examples_input_ = examples_input(model.graph()).name();
    if (is_fed(named_, *examples_input_))
      fail_usage("the input '", *examples_input_, "' is given twice: as the data and by --input");
  }

  bool feeds(const std::string& input) const { return input == examples_input_ || is_fed(named_, input); }

  /// Passes on the rows in batches if that gives the same `values`, and else all at once.
  void for_each_batch(const std::vector<Value>& values, const Use& use) const {
    if (!examples_input_) return use(named_, {});
    const bool streams = named_.empty() && std::ranges::all_of(values, has_independent_rows);
    Batch all;
    std::vector<Tensor> pieces;
    source_.stream_part(schema_, arguments_, [&](Batch batch) {
      if (batch.rows.empty()) return;
      if (streams) return use(feeds_with(batch.x), batch);
      if (batch.x.defined()) pieces.push_back(batch.x);
      std::ranges::move(batch.rows, std::back_inserter(all.rows));
      all.places_are = batch.places_are;
      all.kept_names = batch.kept_names;
    });
    if (!streams) use(feeds_with(reading::concatenated_rows(pieces)), all);
  }

 private:
  Feeds feeds_with(const Tensor& x) const {
    Feeds feeds = named_;
    if (x.defined()) feeds.emplace_back(examples_input_.value(), x);
    return feeds;
  }

  const Schema& schema_;
  const DataSource& source_;
  const Arguments& arguments_;
  Feeds named_;
  std::optional<std::string> examples_input_;
};

/// The value that --node names, or else the outputs that can be computed from `rows`, and so need no labels.
NamedValues chosen_values(const Graph& graph, const PredictionRows& rows, const Arguments& arguments) {
  if (arguments.has("node")) return {{arguments.value("node"), graph[arguments.value("node")]}};
  NamedValues outputs = graph.outputs();
  if (outputs.empty()) fail("the model marks no output; choose a value with --node");
  const auto is_missing = [&](const Value& value) { return value.is(input_op()) && !rows.feeds(value.name()); };
  const auto first = outputs[0];
  std::erase_if(outputs,
                [&](const auto& output) { return std::ranges::any_of(ancestors({output.second}), is_missing); });
  // If none is left, running the first one says which input it lacks.
  return outputs.empty() ? NamedValues{first} : outputs;
}

void write_arrays(const Model& model, const PredictionRows& rows, NamedValues chosen, const std::string& path) {
  const bool only_first = extension_of(path) == ".npy";
  if (only_first) chosen.resize(1);
  std::vector<Value> values;
  for (const auto& [name, value] : chosen) values.push_back(value);
  std::vector<std::vector<Tensor>> pieces(values.size());
  Program program(model, values);
  rows.for_each_batch(values, [&](const Feeds& feeds, const Batch& batch) {
    const std::vector<Tensor> results = feeds.empty() ? std::vector<Tensor>() : program(feeds);
    for (size_t i = 0; i < values.size(); ++i) {
      const Tensor result = feeds.empty() ? Tensor(values[i].shape().at(0), model.precision()) : results[i];
      pieces[i].push_back(values[i].shape().has_rows() ? with_skipped_rows(result, batch.rows) : result);
    }
  });
  std::vector<NamedArray> arrays;
  for (const auto& [name, value] : chosen)
    arrays.push_back({name, reading::concatenated_rows(std::exchange(pieces[arrays.size()], {}))});
  only_first ? write_npy(path, arrays[0].tensor) : write_npz(path, arrays);
}

/// Throws if `path` holds a table whose header does not start with the rows' places, or lacks the column `answer`.
void check_holds_only_answers(const std::string& path, const std::string& answer) {
  constexpr size_t kMaxHeaderBytes = 1 << 20;
  std::error_code missing;
  if (!std::filesystem::is_regular_file(path, missing) || std::filesystem::is_empty(path, missing)) return;
  std::string header(kMaxHeaderBytes, '\0');
  std::ifstream(path).read(header.data(), std::ssize(header));
  header = header.substr(0, header.find_first_of("\r\n")) + ',';
  const auto starts = [&](const std::string& name) {
    return header.starts_with(name + ',') || header.starts_with("source_" + name + ',');
  };
  const auto has = [&](const std::string& name) {
    return header.find(',' + csv_field(name) + ',') != std::string::npos;
  };
  if ((starts("line") || starts("file") || starts("row")) && (has(answer) || has("predicted_" + answer))) return;
  fail(path, " exists, and does not hold earlier answers of this kind; give another --output, or --overwrite");
}

/// Writes CSV to --output or to the terminal. Only --output and --keep ask for the header that `columns` may have.
void write_lines(const Model& model, const Value& value, PredictionColumns columns, const PredictionRows& rows,
                 const Arguments& arguments) {
  if (!arguments.has("output") && !arguments.has("keep")) columns.names.clear();
  if (arguments.has("output") && !arguments.has("overwrite")) {
    check_holds_only_answers(arguments.value("output"), columns.names.empty() ? "" : columns.names[0]);
  }
  const auto write_with = [&](const std::function<void(std::string_view)>& write) {
    PredictionWriter writer(model, value, columns, write);
    rows.for_each_batch({value}, [&](const Feeds& feeds, const Batch& batch) { writer.add(feeds, batch); });
  };
  if (arguments.has("output")) return replace_file_with(arguments.value("output"), write_with);
  write_with([](std::string_view lines) { print(std::string(lines)); });
}

/// The names of the label's columns in the training table, if it had a header.
Words label_names(const Schema& schema) {
  if (schema.columns.empty() || schema.target.empty()) return {};
  Words names;
  for (const TableColumn& column : schema.table) {
    if (column.kind == ColumnKind::label) names.push_back(column.name);
  }
  return names.empty() ? split(schema.target, ',') : names;
}

void write_labels(const Model& model, const Schema& schema, const PredictionRows& rows, const Arguments& arguments) {
  const Model classifier = model.graph().find("probabilities") ? model : as_classifier(model);
  const Value probabilities = classifier.graph()["probabilities"];
  const Words names = label_names(schema);
  PredictionColumns columns{schema.classes, arguments.has("probabilities"),
                            names.size() == 1 ? names : Words{"prediction"}};
  Words& labels = columns.labels;
  if (labels.empty()) {
    print_note("The model names no classes, so a label is the position of its largest output; --classes names them.",
               arguments);
  }
  while (std::ssize(labels) < probabilities.shape().count()) labels.push_back(std::to_string(labels.size()));
  if (columns.with_numbers) {
    Words fields;
    for (const std::string& label : labels) {
      columns.names.push_back("probability_" + label);
      fields.push_back(csv_field(label));
    }
    print_note("After each label come the probabilities of " + join(fields, ", ") + ".", arguments);
  }
  write_lines(classifier, probabilities, std::move(columns), rows, arguments);
}

void write_numbers(const Model& model, const Schema& schema, const PredictionRows& rows, const Arguments& arguments) {
  const auto [name, value] = chosen_values(model.graph(), rows, arguments)[0];
  const int64_t width = value.rank() == 0 ? 1 : Shape(value.shape().begin() + 1, value.shape().end()).count();
  Words names = schema.regression && !arguments.has("node") ? label_names(schema) : Words();
  if (std::ssize(names) != width) {
    names.clear();
    for (int64_t i = 1; i <= width; ++i) names.push_back(width == 1 ? name : text(name, '_', i));
  }
  write_lines(model, value, {.names = std::move(names)}, rows, arguments);
}

/// An ONNX file is read only as far as --node needs it, and with the sizes of what it will be fed.
OnnxOptions onnx_options_of(const DataSource& source, const Arguments& arguments) {
  const auto sizes = [&](const std::string& input, const Dims& declared) -> Dims {
    for (const std::string& binding : arguments.values("input")) {
      if (binding.starts_with(input + "=")) return read_array(binding.substr(input.size() + 1)).dims();
    }
    return source.path.empty() && arguments.has("input") ? declared : sizes_from_data(source, declared);
  };
  return {.outputs = arguments.values("node"), .sizes = sizes};
}

void predict_with_model(const Arguments& arguments) {
  check_predict_options(arguments);
  const DataSource source(arguments, arguments.operand(1));
  const Model model = open_model(arguments.operand(0), model_options_of(arguments), onnx_options_of(source, arguments));
  if (is_language_model(model) && !writes_arrays(arguments) && !arguments.has("node")) {
    fail_usage(arguments.operand(0), " is a language model: 'plait generate' continues a text with it");
  }
  const Schema schema = with_options(schema_of(model), source.options);
  const bool gives_labels = classifies(model) || (schema.from_graph && !schema.classes.empty());
  if (arguments.has("probabilities") && !gives_labels) fail_usage("--probabilities needs a model with classes");
  if (arguments.has("output")) {
    check_not_read(arguments.value("output"), paths_read(arguments, {arguments.operand(0)}, source.path), "--output");
    check_writable(arguments.value("output"));
  }
  const PredictionRows rows(model, schema, source, arguments);

  if (writes_arrays(arguments)) {
    write_arrays(model, rows, chosen_values(model.graph(), rows, arguments), arguments.value("output"));
  } else if (!arguments.has("node") && gives_labels) {
    write_labels(model, schema, rows, arguments);
  } else {
    write_numbers(model, schema, rows, arguments);
  }
  print_profile(model.options().execution);
}

}  // namespace

Command predict_command() {
  const OptionGroup general = general_options({
      part_option(),
      {"probabilities", "", "Add a column for each class"},
      {"output", "FILE",
       "Write a .csv file with a header; or the first output to a .npy file, or all by name to a .npz file"},
      {"overwrite", "", "Replace the .csv file of --output even if it does not hold earlier answers"},
      {.name = "keep",
       .value = "COLUMN...",
       .help = "A table's columns to copy into the CSV, such as an identifier",
       .many = true},
      {"node", "NAME", "Give this value of the graph instead; 'plait show MODEL' has the names"},
      {.name = "input", .value = "NAME=FILE...", .help = "Feed a named input with an array as it is", .many = true},
      profile_option(),
  });
  return {.syntax = {"predict", {"MODEL", "[DATA]"}, {data_options(Parts::scored), general}},
          .summary = "Apply a model to new data",
          .details = kPredictDetails,
          .action = predict_with_model};
}

}  // namespace plait::cli
