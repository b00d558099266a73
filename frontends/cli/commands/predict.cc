#include <algorithm>

#include "plait/frontends/cli/arguments/data_source.h"
#include "plait/frontends/cli/arguments/model_files.h"
#include "plait/frontends/cli/arguments/read_files.h"
#include "plait/frontends/cli/arguments/shared_options.h"
#include "plait/frontends/cli/commands/commands.h"
#include "plait/frontends/cli/commands/prediction_output.h"
#include "plait/frontends/cli/terminal/console.h"
#include "plait/frontends/cli/terminal/words.h"
#include "plait/frontends/data/arrays.h"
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
example, such as an empty one, gets a line of empty fields.)";

using NamedValues = std::vector<std::pair<std::string, Value>>;

void check_predict_options(const Arguments& arguments) {
  const std::string format = extension_of(arguments.value("output"));
  if (arguments.has("output") && format != ".npy" && format != ".npz") {
    fail_usage("--output must name a .npy or .npz file; CSV goes to standard output");
  }
  if (arguments.has("probabilities") && (arguments.has("output") || arguments.has("node"))) {
    fail_usage("--probabilities adds columns to the labels, so it cannot go with --output or --node");
  }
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

/// The named inputs, and the data for the model's examples, unless named inputs are all that is given.
PredictionRows read_rows(const Model& model, const Schema& schema, const DataSource& source,
                         const Arguments& arguments) {
  Feeds feeds;
  for (const std::string& binding : arguments.values("input")) {
    Feed feed = read_named_input(model, binding);
    if (is_fed(feeds, feed.name)) fail_usage("the input '", feed.name, "' is given twice");
    feeds.push_back(std::move(feed));
  }
  if (source.path.empty() && !feeds.empty()) {
    for (const char* option : {"part", "pixel-range", "pixel-max"}) {
      if (arguments.has(option)) fail_usage("--", option, " is for the data; --input feeds arrays as they are");
    }
    return {feeds};
  }
  const Dataset data = source.read_part(schema, LabelUse::ignored, arguments);
  for (const Feed& feed : feeds_for(model.graph(), data.scored())) {
    if (is_fed(feeds, feed.name)) fail_usage("the input '", feed.name, "' is given twice: as the data and by --input");
    feeds.push_back(feed);
  }
  return {feeds, data.skipped_rows};
}

/// The value that --node names, or else the outputs that can be computed from `feeds`, and so need no labels.
NamedValues chosen_values(const Graph& graph, const Feeds& feeds, const Arguments& arguments) {
  if (arguments.has("node")) return {{arguments.value("node"), graph[arguments.value("node")]}};
  NamedValues outputs = graph.outputs();
  if (outputs.empty()) fail("the model marks no output; choose a value with --node");
  const auto is_missing = [&](const Value& value) { return value.is(input_op()) && !is_fed(feeds, value.name()); };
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
  std::vector<NamedArray> arrays;
  for (const Tensor& tensor : model.eval(values, rows.feeds)) {
    const auto& [name, value] = chosen[arrays.size()];
    arrays.push_back({name, value.shape().has_rows() ? with_skipped_rows(tensor, rows.skipped) : tensor});
  }
  only_first ? write_npy(path, arrays[0].tensor) : write_npz(path, arrays);
}

void print_labels(const Model& model, const Words& classes, const PredictionRows& rows, const Arguments& arguments) {
  const Model classifier = model.graph().find("probabilities") ? model : as_classifier(model);
  const Value probabilities = classifier.graph()["probabilities"];
  Words labels;
  for (const std::string& name : classes) labels.push_back(csv_field(name));
  if (labels.empty()) {
    print_note("The model names no classes, so a label is the position of its largest output; --classes names them.",
               arguments);
  }
  const int64_t width = probabilities.shape().count();
  while (std::ssize(labels) < width) labels.push_back(std::to_string(labels.size()));
  if (arguments.has("probabilities")) {
    print_note("After each label come the probabilities of " + join(labels, ", ") + ".", arguments);
  }
  print_predictions(classifier, probabilities, rows, labels, arguments.has("probabilities"));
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
  if (is_language_model(model) && !arguments.has("output") && !arguments.has("node")) {
    fail_usage(arguments.operand(0), " is a language model: 'plait generate' continues a text with it");
  }
  const Schema schema = with_options(schema_of(model), source.options);
  const bool gives_labels = classifies(model) || (schema.from_graph && !schema.classes.empty());
  if (arguments.has("probabilities") && !gives_labels) fail_usage("--probabilities needs a model with classes");
  if (arguments.has("output")) {
    check_not_read(arguments.value("output"), paths_read(arguments, {arguments.operand(0)}, source.path), "--output");
    check_writable(arguments.value("output"));
  }
  const PredictionRows rows = read_rows(model, schema, source, arguments);

  if (arguments.has("output")) {
    write_arrays(model, rows, chosen_values(model.graph(), rows.feeds, arguments), arguments.value("output"));
  } else if (!arguments.has("node") && gives_labels) {
    print_labels(model, schema.classes, rows, arguments);
  } else {
    print_predictions(model, chosen_values(model.graph(), rows.feeds, arguments)[0].second, rows, {}, true);
  }
  print_profile(model.options().execution);
}

}  // namespace

Command predict_command() {
  const OptionGroup general = general_options({
      part_option(),
      {"probabilities", "", "Add a column for each class"},
      {"output", "FILE", "Write the first output to a .npy file instead, or all by name to a .npz file"},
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
