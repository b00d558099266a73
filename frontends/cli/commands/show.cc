#include "plait/frontends/cli/arguments/data_source.h"
#include "plait/frontends/cli/arguments/model_files.h"
#include "plait/frontends/cli/arguments/shared_options.h"
#include "plait/frontends/cli/commands/commands.h"
#include "plait/frontends/cli/experiment/metrics.h"
#include "plait/frontends/cli/terminal/console.h"
#include "plait/frontends/cli/terminal/words.h"
#include "plait/graph/builtins/builtins.h"

namespace plait::cli {
namespace {

/// The value's name, or else "%" and its position.
std::string label_of(const Value& value) { return value.name().empty() ? text('%', value.id()) : value.name(); }

/// "matmul(x, w1)", or a constant's number.
std::string formula_of(const Value& value) {
  if (const std::optional<double> number = constant_number(value)) return text(*number);
  if (is_state(value)) return "state";
  if (is_leaf(value)) return value.op().name();
  Words operands;
  for (const Value& input : value.inputs()) operands.push_back(label_of(input));
  return value.op().name() + "(" + join(operands, ", ") + ")";
}

/// "x [batch, 784], labels [batch]".
std::string names_and_shapes(const std::vector<std::pair<std::string, Value>>& values) {
  Words entries;
  for (const auto& [name, value] : values) entries.push_back(text(name, ' ', value.shape()));
  return join(entries, ", ");
}

/// "id=unused, colour=category, size=number".
std::string kinds_of_columns(const std::vector<TableColumn>& table) {
  Words entries;
  for (const TableColumn& column : table) entries.push_back(text(column.name, '=', to_string(column.kind)));
  return join(entries, ", ");
}

void show_model(const Model& model, const Arguments& arguments) {
  const Graph graph = model.graph();
  Rows rows = {{"value", "is", "shape", "parameters"}};
  std::vector<std::pair<std::string, Value>> inputs;
  int64_t parameters = 0;
  for (int id = 0; id < graph.size(); ++id) {
    const Value value = graph.at(id);
    rows.push_back({label_of(value), formula_of(value), text(value.shape())});
    if (value.is(parameter_op()) && !is_state(value)) {
      rows.back().push_back(std::to_string(model[value].size()));
      parameters += model[value].size();
    }
    if (value.is(input_op())) inputs.emplace_back(value.name(), value);
  }
  Metrics facts = {{"nodes", int64_t{graph.size()}},
                   {"parameters", parameters},
                   {"precision", text(model.precision())},
                   {"inputs", names_and_shapes(inputs)},
                   {"outputs", names_and_shapes(graph.outputs())},
                   {"loss", graph.loss() ? label_of(graph.loss()) : "none"}};
  const Schema schema = schema_of(model);
  if (!schema.columns.empty()) facts.push_back({"columns", join(schema.columns, ", ")});
  if (!schema.table.empty()) facts.push_back({"column_kinds", kinds_of_columns(schema.table)});
  if (!schema.target.empty()) facts.push_back({"label", schema.target});
  if (!schema.classes.empty()) facts.push_back({"classes", join(schema.classes, ", ")});
  if (schema.scale.pixel_range) facts.push_back({"pixel_range", text(*schema.scale.pixel_range)});
  if (schema.scale.pixel_range && schema.scale.pixel_max > 0) facts.push_back({"pixel_max", schema.scale.pixel_max});
  if (schema.held_out.count > 0) facts.push_back({"held_out_rows", schema.held_out.count});
  print_metrics(facts, tabulate(rows, 3), arguments);
}

void show_data(const Dataset& data, const Arguments& arguments) {
  if (arguments.has("json")) {
    const Schema schema = schema_of(data);
    print(to_json({{"data", data.name},
                   {"train_rows", data.train.rows()},
                   {"test_rows", data.test.rows()},
                   {"example", to_string(schema.example)},
                   {"column_kinds", kinds_of_columns(schema.table)},
                   {"label", schema.target},
                   {"classes", join(schema.classes, ", ")}}));
  } else {
    for (const std::string& line : describe(data)) print(printable(line) + "\n");
  }
}

void show_file(const Arguments& arguments) {
  const DataSource source(arguments, arguments.operand(0));
  if (names_model(source.path)) {
    show_model(open_model(source.path, model_options_of(arguments)), arguments);
  } else {
    show_data(source.read(), arguments);
  }
}

}  // namespace

Command show_command() {
  return {.syntax = {"show", {"[FILE]"}, {data_options(Parts::both), general_options({json_option()})}},
          .summary = "Print a model's nodes and shapes, or how data is understood",
          .action = show_file};
}

}  // namespace plait::cli
