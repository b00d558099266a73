#include "plait/models/dataset.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string_view>
#include <utility>

#include "plait/graph/base/error.h"
#include "plait/graph/base/random.h"

namespace plait {
namespace {

constexpr std::array<std::string_view, 3> kFormNames = {"array", "table", "images"};

/// Marks `count` training rows, or as many as leave each class a row.
std::vector<bool> draw_held_rows(const Dataset& data, int64_t count, uint64_t seed) {
  const bool has_classes = data.is_classification() && data.train.labelled();
  const auto class_of = [&](int64_t row) { return has_classes ? data.train.y.data<int64_t>()[row] : 0; };
  std::vector<int64_t> rows_left(std::max<size_t>(data.classes.size(), 1));
  for (int64_t row = 0; row < data.train.rows(); ++row) ++rows_left.at(class_of(row));

  std::vector<bool> held(data.train.rows());
  for (const int64_t row : Random(seed).fork("hold out").permutation(data.train.rows())) {
    if (count == 0 || rows_left[class_of(row)] == 1) continue;
    held[row] = true;
    --rows_left[class_of(row)];
    --count;
  }
  return held;
}

/// The rows whose label has a new number that is not negative, under that number.
Examples renumbered_rows(const Examples& examples, const std::vector<int64_t>& new_numbers) {
  if (!examples.labelled()) return {};
  std::vector<int64_t> rows;
  for (int64_t row = 0; row < examples.rows(); ++row) {
    if (new_numbers.at(examples.y.data<int64_t>()[row]) >= 0) rows.push_back(row);
  }
  Examples kept = examples.take(rows);
  for (int64_t& label : kept.y.span<int64_t>()) label = new_numbers[label];
  return kept;
}

Dims parse_example_sizes(const std::vector<std::string>& words) {
  Dims dims;
  for (const std::string& word : words) {
    int64_t size = 0;
    const char* end = word.data() + word.size();
    if (std::from_chars(word.data(), end, size).ptr != end || size < 1) {
      fail("the model's metadata gives '", word, "' as a size of its examples");
    }
    dims.push_back(size);
  }
  return dims;
}

Dims first_input_sizes(const Graph& graph) {
  for (const Value& input : graph.inputs()) {
    if (input.type().kind != Kind::real || input.rank() == 0) continue;
    return Shape(input.shape().begin() + 1, input.shape().end()).at(1);
  }
  return {};
}

int64_t first_output_width(const Graph& graph) {
  const auto outputs = graph.outputs();
  return outputs.empty() || outputs[0].second.rank() != 2 ? 0 : outputs[0].second.shape()[1].at(1);
}

}  // namespace

Examples Examples::slice(int64_t begin, int64_t end) const {
  return {x.slice(begin, end), labelled() ? y.slice(begin, end) : Tensor()};
}

Examples Examples::take(std::span<const int64_t> rows) const {
  return {x.take(rows), labelled() ? y.take(rows) : Tensor()};
}

Dataset hold_out(Dataset data, double share, uint64_t seed) {
  if (!(share > 0 && share < 1)) fail("the share of rows to hold out must lie between 0 and 1, not ", share);
  const int64_t rows = data.train.rows();
  const int64_t wanted = std::max<int64_t>(std::llround(share * static_cast<double>(rows)), 1);
  const std::vector<bool> held = draw_held_rows(data, wanted, seed);
  std::vector<int64_t> train_rows;
  std::vector<int64_t> test_rows;
  for (int64_t row = 0; row < rows; ++row) (held[row] ? test_rows : train_rows).push_back(row);
  if (test_rows.empty()) fail(data.name, ": too few rows (", rows, ") to hold any out; give --test-data");

  data.test = data.train.take(test_rows);
  data.train = data.train.take(train_rows);
  data.notes.push_back(text("Held out ", test_rows.size(), " of the ", rows, " rows, drawn with seed ", seed, "."));
  return data;
}

Dataset with_test_part(Dataset data, uint64_t seed) {
  if (!data.test.empty()) return data;
  data = hold_out(std::move(data), 0.2, seed);
  data.notes.back().insert(0, "There is no test data. ");
  return data;
}

Dataset select_classes(Dataset data, const std::vector<std::string>& classes) {
  std::vector<int64_t> new_numbers(data.classes.size(), -1);
  int64_t next_number = 0;
  for (const std::string& name : classes) {
    const auto found = std::ranges::find(data.classes, name);
    if (found == data.classes.end()) fail(data.name, " has no class '", name, "'");
    if (std::exchange(new_numbers[found - data.classes.begin()], next_number++) >= 0) {
      fail("the class '", name, "' is named twice");
    }
  }
  data.train = renumbered_rows(data.train, new_numbers);
  data.test = renumbered_rows(data.test, new_numbers);
  data.classes = classes;
  return data;
}

Schema schema_of(const Dataset& data) {
  const Tensor& x = data.scored().x;
  if (x.rank() == 0) fail("the data has no examples");
  return {data.form,           Dims(x.dims().begin() + 1, x.dims().end()), data.classes, data.columns, data.target,
          data.is_regression()};
}

Schema schema_of(const Model& model) {
  const auto kept = [&](const std::string& key) {
    const auto entry = model.metadata().find(key);
    return entry == model.metadata().end() ? std::vector<std::string>() : entry->second;
  };
  Schema schema{
      .example = parse_example_sizes(kept("example")), .classes = kept("classes"), .columns = kept("columns")};
  if (schema.example.empty()) schema.example = first_input_sizes(model.graph());
  if (kept("form").empty()) schema.outputs = first_output_width(model.graph());
  schema.regression = kept("task") == std::vector<std::string>{"regression"};
  for (const std::string& target : kept("target")) schema.target = target;
  for (const std::string& form : kept("form")) {
    const auto* found = std::ranges::find(kFormNames, form);
    if (found == kFormNames.end()) fail("the model's metadata gives '", form, "' as the form of its data");
    schema.form = static_cast<Form>(found - kFormNames.begin());
  }
  return schema;
}

void set_schema(const Model& model, const Schema& schema) {
  std::vector<std::string> sizes;
  for (const int64_t size : schema.example) sizes.push_back(std::to_string(size));
  Metadata& metadata = model.metadata();
  metadata["form"] = {std::string(kFormNames.at(static_cast<size_t>(schema.form)))};
  metadata["example"] = sizes;
  metadata["classes"] = schema.classes;
  metadata["columns"] = schema.columns;
  metadata["target"] = {schema.target};
  metadata.erase("task");
  if (schema.regression) metadata["task"] = {"regression"};
}

}  // namespace plait
