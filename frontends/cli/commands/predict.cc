#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "plait/frontends/cli/arguments/data_source.h"
#include "plait/frontends/cli/arguments/model_files.h"
#include "plait/frontends/cli/arguments/shared_options.h"
#include "plait/frontends/cli/commands/commands.h"
#include "plait/frontends/cli/terminal/console.h"
#include "plait/frontends/cli/terminal/words.h"
#include "plait/frontends/data/arrays.h"
#include "plait/frontends/data/csv_output.h"
#include "plait/graph/builtins/builtins.h"
#include "plait/graph/io/atomic_file.h"
#include "plait/models/roles.h"

namespace plait::cli {
namespace {

constexpr const char* kPredictDetails =
    R"(It prints a line of CSV for each row of the data's test part, or else for every row: the label as the
training data spelt it, or the numbers that a model without classes gives.)";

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
    // Converting first keeps 8-bit numbers from being scaled as pixels.
    if (input.name() == name)
      return {name, read_array(binding.substr(name.size() + 1)).to(input.type().dtype(model.precision()))};
    names.push_back(input.name());
  }
  fail_usage("the model has no input '", name, "'; it has ", join(names, ", "));
}

bool is_fed(const Feeds& feeds, const std::string& name) { return std::ranges::count(feeds, name, &Feed::name) > 0; }

/// The named inputs, and the data for the model's first input, unless named inputs are all that is given.
Feeds read_feeds(const Model& model, DataSource source, const Arguments& arguments) {
  Feeds feeds;
  for (const std::string& binding : arguments.values("input")) {
    Feed feed = read_named_input(model, binding);
    if (is_fed(feeds, feed.name)) fail_usage("the input '", feed.name, "' is given twice");
    feeds.push_back(std::move(feed));
  }
  if (source.path.empty() && !feeds.empty()) return feeds;
  source.options.label_use = LabelUse::ignored;
  source.options.parts = Parts::scored;
  const Dataset data = source.read(schema_of(model));
  print_data_notes(data, arguments);
  for (const Feed& feed : feeds_for(model.graph(), data.scored())) {
    if (is_fed(feeds, feed.name)) fail_usage("the input '", feed.name, "' is given twice: as the data and by --input");
    feeds.push_back(feed);
  }
  return feeds;
}

/// The value that --node names, or else the outputs that need no other input than `feeds`, such as labels.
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

void write_arrays(const Model& model, const Feeds& feeds, const NamedValues& chosen, const std::string& path) {
  if (extension_of(path) == ".npy") return write_npy(path, model.eval(chosen[0].second, feeds));
  std::vector<Value> values;
  for (const auto& [name, value] : chosen) values.push_back(value);
  std::vector<NamedArray> arrays;
  for (const Tensor& tensor : model.eval(values, feeds)) arrays.push_back({chosen[arrays.size()].first, tensor});
  write_npz(path, arrays);
}

/// Prints a line for each row: its label, if there are `labels`, and its numbers, if they are wanted.
template <class Number>
void print_rows(std::span<const Number> numbers, size_t width, const Words& labels, bool with_numbers) {
  constexpr size_t kBytesAtOnce = 1 << 16;
  std::string lines;
  for (size_t start = 0; start < numbers.size(); start += width) {
    const std::span<const Number> row = numbers.subspan(start, width);
    if (!labels.empty()) {
      if (std::isnan(row[0])) fail("the model's output for row ", start / width + 1, " is not a number");
      lines += labels.at(std::ranges::max_element(row) - row.begin()) + ",";
    }
    for (size_t i = 0; with_numbers && i < width; ++i) fmt::format_to(std::back_inserter(lines), "{},", row[i]);
    lines.back() = '\n';
    if (lines.size() >= kBytesAtOnce) print(std::exchange(lines, ""));
  }
  print(lines);
}

void print_csv(const Tensor& tensor, const Words& labels, bool with_numbers) {
  const size_t width = tensor.rank() == 0 ? 1 : tensor.row_size();
  visit(tensor.dtype(),
        [&]<class Number>(Number) { print_rows<Number>(tensor.span<Number>(), width, labels, with_numbers); });
}

void print_labels(const Model& model, const Feeds& feeds, const Arguments& arguments) {
  const Model classifier = model.graph().find("probabilities") ? model : as_classifier(model);
  const Tensor probabilities = classifier.eval(classifier.graph()["probabilities"], feeds);
  Words labels;
  for (const std::string& name : schema_of(model).classes) labels.push_back(csv_field(name));
  if (labels.empty())
    print_note("The model names no classes, so a label is the position of its largest output.", arguments);
  while (std::ssize(labels) < probabilities.row_size()) labels.push_back(std::to_string(labels.size()));
  if (arguments.has("probabilities")) {
    print_note("After each label come the probabilities of " + join(labels, ", ") + ".", arguments);
  }
  print_csv(probabilities, labels, arguments.has("probabilities"));
}

void predict_with_model(const Arguments& arguments) {
  check_predict_options(arguments);
  const DataSource source(arguments, arguments.operand(1));
  const Model model = open_model(arguments.operand(0), model_options_of(arguments));
  if (arguments.has("probabilities") && !classifies(model.graph()))
    fail_usage("--probabilities needs a model with classes");
  if (arguments.has("output")) check_writable(arguments.value("output"));
  const Feeds feeds = read_feeds(model, source, arguments);

  if (arguments.has("output")) {
    write_arrays(model, feeds, chosen_values(model.graph(), feeds, arguments), arguments.value("output"));
  } else if (!arguments.has("node") && classifies(model.graph())) {
    print_labels(model, feeds, arguments);
  } else {
    print_csv(model.eval(chosen_values(model.graph(), feeds, arguments)[0].second, feeds), {}, true);
  }
  print_profile(model.options().execution);
}

}  // namespace

Command predict_command() {
  const OptionGroup general = general_options({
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
