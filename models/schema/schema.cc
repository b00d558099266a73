// A Schema, and how it is kept in a model's metadata.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string_view>
#include <tuple>

#include "plait/models/compose.h"
#include "plait/models/dataset.h"
#include "plait/models/schema/input_scaling.h"

namespace plait {
namespace {

using Entry = std::vector<std::string>;

constexpr std::array<std::string_view, 3> kFormNames = {"array", "table", "images"};

/// The form of a table that has more than numbers. Earlier releases would misread its codes, and refuse this word.
constexpr std::string_view kTypedTable = "typed table";
constexpr std::array<std::string_view, 5> kNotationNames = {"-", "day-first", "month-first", "point", "comma"};
constexpr std::string_view kTablePrefix = "table.";

/// The types that an imported input may have had, with their limits.
constexpr std::array<std::tuple<const char*, double, double>, 5> kNarrowTypes = {{{"uint8", 0, UINT8_MAX},
                                                                                  {"int8", INT8_MIN, INT8_MAX},
                                                                                  {"uint16", 0, UINT16_MAX},
                                                                                  {"int16", INT16_MIN, INT16_MAX},
                                                                                  {"int32", INT32_MIN, INT32_MAX}}};

Entry entry_of(const Model& model, const std::string& key) {
  const auto entry = model.metadata().find(key);
  return entry == model.metadata().end() ? Entry() : entry->second;
}

[[noreturn]] void refuse_entry(const std::string& key, const std::string& word) {
  fail("the model's metadata has '", word, "' under '", key, "', which is not valid there");
}

/// The entry's numbers, each of which must be finite and at least `least`.
template <class Number>
std::vector<Number> numbers_under(const Model& model, const std::string& key, Number least) {
  std::vector<Number> numbers;
  for (const std::string& word : entry_of(model, key)) {
    Number& number = numbers.emplace_back();
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
    const bool whole_word = error == std::errc() && end == word.data() + word.size();
    if (!whole_word || !std::isfinite(number) || number < least) refuse_entry(key, word);
  }
  return numbers;
}

/// The numbers as text that reads back to the same bits.
template <class Number>
Entry entry_with(const std::vector<Number>& numbers) {
  Entry words;
  for (const Number number : numbers) words.push_back(fmt::format("{}", number));
  return words;
}

Scale read_scale(const Model& model) {
  Scale scale;
  for (const double number : numbers_under(model, "pixel_max", 0.0)) scale.pixel_max = number;
  for (const double number : numbers_under(model, "largest", 0.0)) scale.largest = number;
  for (const double number : numbers_under(model, "least", -HUGE_VAL)) scale.least = number;
  const std::vector<double> ends = numbers_under(model, "pixel_range", -HUGE_VAL);
  if (ends.empty()) return scale;
  if (ends.size() != 2 || ends[0] == ends[1]) refuse_entry("pixel_range", text(ends[0]));
  scale.pixel_range = {ends[0], ends[1]};
  return scale;
}

HeldOut read_held_out(const Model& model) {
  const std::vector<uint64_t> fields = numbers_under<uint64_t>(model, "held_out", 0);
  if (fields.empty()) return {};
  if (fields.size() != 4 || fields[0] > INT64_MAX || fields[3] >= fields[0]) refuse_entry("held_out", text(fields[0]));
  return {.rows = static_cast<int64_t>(fields[0]),
          .checksum = fields[1],
          .seed = fields[2],
          .count = static_cast<int64_t>(fields[3]),
          .spared = numbers_under<int64_t>(model, "held_out_spared", 0)};
}

Entry held_out_entry(const HeldOut& held) {
  if (held.count == 0) return {};
  return {text(held.rows), text(held.checksum), text(held.seed), text(held.count)};
}

std::string categories_key(size_t column) { return text(kTablePrefix, "categories.", column + 1); }

std::vector<TableColumn> read_table_columns(const Model& model, const Dims& example) {
  const Entry names = entry_of(model, "table.names");
  const Entry kinds = entry_of(model, "table.kinds");
  const Entry notations = entry_of(model, "table.notations");
  if (kinds.size() != names.size()) refuse_entry("table.kinds", text(kinds.size(), " kinds"));
  if (notations.size() != names.size()) refuse_entry("table.notations", text(notations.size(), " notations"));
  std::vector<TableColumn> table;
  int64_t width = 0;
  for (size_t i = 0; i < names.size(); ++i) {
    TableColumn& column = table.emplace_back(TableColumn{.name = names[i]});
    while (to_string(column.kind) != kinds[i]) {
      if (column.kind == ColumnKind::unused) refuse_entry("table.kinds", kinds[i]);
      column.kind = static_cast<ColumnKind>(static_cast<int>(column.kind) + 1);
    }
    const auto* notation = std::ranges::find(kNotationNames, notations[i]);
    if (notation == kNotationNames.end()) refuse_entry("table.notations", notations[i]);
    column.notation = static_cast<Notation>(notation - kNotationNames.begin());
    if (column.kind == ColumnKind::category) column.categories = entry_of(model, categories_key(i));
    width += column.width();
  }
  if (!table.empty() && example != Dims{width}) refuse_entry("example", to_string(example));
  return table;
}

void keep_table_columns(const Model& model, const std::vector<TableColumn>& table) {
  auto& metadata = model.metadata();
  std::erase_if(metadata, [](const auto& entry) { return entry.first.starts_with(kTablePrefix); });
  for (size_t i = 0; i < table.size(); ++i) {
    const TableColumn& column = table[i];
    metadata["table.names"].push_back(column.name);
    metadata["table.kinds"].emplace_back(to_string(column.kind));
    metadata["table.notations"].emplace_back(kNotationNames.at(static_cast<size_t>(column.notation)));
    if (!column.categories.empty()) metadata[categories_key(i)] = column.categories;
    const bool plain = column.width() == 0 || column.kind == ColumnKind::number || column.kind == ColumnKind::truth;
    if (!plain) metadata["form"] = {std::string(kTypedTable)};
  }
}

/// Fills in what the metadata leaves open, from the input that takes the examples and from the first output.
void complete_from_graph(Schema& schema, const Model& model) {
  const Graph graph = model.graph();
  const auto outputs = graph.outputs();
  if (schema.from_graph && !outputs.empty() && outputs[0].second.rank() == 2) {
    schema.outputs = outputs[0].second.shape()[1].at(1);
  }
  if (graph.inputs().empty()) return;
  const Value input = examples_input(graph);
  if (input.rank() == 0) return;
  if (schema.example.empty()) schema.example = Shape(input.shape().begin() + 1, input.shape().end()).at(1);
  const bool takes_integers = input.type().kind == Kind::integer;
  if (takes_integers) schema.dtype = DType::int64;
  for (const auto& [type, least, greatest] : kNarrowTypes) {
    if (entry_of(model, "element_type." + input.name()) != Entry{type}) continue;
    schema.input_min = least;
    schema.input_max = greatest;
  }
  if (!schema.from_graph) return;
  if (!takes_integers) schema.dtype = model.precision();
  if (!schema.scale.pixel_range) schema.graph_white = white_scaled_by_graph(model, input);
}

}  // namespace

Schema schema_of(const Dataset& data) {
  const Examples& examples = data.train.empty() ? data.test : data.train;
  const Tensor& x = examples.x;
  if (x.rank() == 0) fail("the data has no examples");
  return {.form = data.form,
          .example = Dims(x.dims().begin() + 1, x.dims().end()),
          .classes = data.classes,
          .columns = data.columns,
          .target = data.target,
          .regression = data.is_regression(),
          .scale = data.scale,
          .dtype = Examples{x, {}, examples.mapped}.precision(),
          .held_out = data.held_out,
          .table = data.table,
          .baseline = baseline_of(data)};
}

Schema schema_of(const Model& model) {
  Schema schema{.example = numbers_under<int64_t>(model, "example", 1),
                .classes = entry_of(model, "classes"),
                .columns = entry_of(model, "columns"),
                .regression = entry_of(model, "task") == Entry{"regression"},
                .scale = read_scale(model),
                .dtype = entry_of(model, "dtype") == Entry{"float64"} ? DType::float64 : DType::float32,
                .held_out = read_held_out(model),
                .from_graph = entry_of(model, "form").empty()};
  for (const std::string& target : entry_of(model, "target")) schema.target = target;
  for (const std::string& form : entry_of(model, "form")) {
    const auto* found = std::ranges::find(kFormNames, form == kTypedTable ? "table" : form);
    if (found == kFormNames.end()) refuse_entry("form", form);
    schema.form = static_cast<Form>(found - kFormNames.begin());
  }
  schema.table = read_table_columns(model, schema.example);
  for (const std::string& name : entry_of(model, "commonest_class")) schema.baseline.commonest = name;
  schema.baseline.means = numbers_under(model, "mean_targets", -HUGE_VAL);
  for (const std::string& progress : entry_of(model, "unfinished")) schema.unfinished = progress;
  complete_from_graph(schema, model);
  return schema;
}

void set_schema(const Model& model, const Schema& schema) {
  const auto keep = [&](const std::string& key, Entry entry) {
    model.metadata().erase(key);
    if (!entry.empty()) model.metadata()[key] = std::move(entry);
  };
  const auto unless_zero = [](double number) { return number == 0 ? Entry() : entry_with<double>({number}); };
  const std::optional<PixelRange>& range = schema.scale.pixel_range;
  keep("classes", schema.classes);
  keep("pixel_max", unless_zero(schema.scale.pixel_max));
  keep("pixel_range", range ? entry_with<double>({range->black, range->white}) : Entry());
  keep("largest", unless_zero(schema.scale.largest));
  keep("least", unless_zero(schema.scale.least));
  keep("unfinished", schema.unfinished.empty() ? Entry() : Entry{schema.unfinished});
  if (schema.from_graph) return;
  keep("form", {std::string(kFormNames.at(static_cast<size_t>(schema.form)))});
  keep("example", entry_with(schema.example));
  keep("columns", schema.columns);
  keep("target", {schema.target});
  keep("task", schema.regression ? Entry{"regression"} : Entry());
  keep("dtype", schema.dtype == DType::float64 ? Entry{"float64"} : Entry());
  keep("held_out", held_out_entry(schema.held_out));
  keep("held_out_spared", entry_with(schema.held_out.spared));
  keep("commonest_class", schema.baseline.commonest ? Entry{*schema.baseline.commonest} : Entry());
  keep("mean_targets", entry_with(schema.baseline.means));
  keep_table_columns(model, schema.table);
}

Schema after_fine_tuning(const Schema& model, const Schema& data) {
  if (model.from_graph) return data;
  Schema schema = model;
  if (!data.classes.empty()) schema.classes = data.classes;
  // A position cannot stand for a column's name, nor the reverse.
  if (!data.target.empty() && data.columns.empty() == model.columns.empty()) {
    schema.target = data.target;
    if (!model.table.empty() && !data.table.empty()) schema.table = data.table;
  }
  schema.scale = data.scale;
  schema.dtype = data.dtype;
  schema.held_out = data.held_out;
  schema.baseline = data.baseline;
  schema.unfinished.clear();
  return schema;
}

}  // namespace plait
