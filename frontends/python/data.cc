#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>

#include <algorithm>

#include "plait/frontends/data/arrays.h"
#include "plait/frontends/data/read.h"
#include "plait/frontends/data/recipe_data.h"
#include "plait/frontends/python/binding.h"
#include "plait/models/roles.h"
#include "plait/models/score.h"

PLAIT_WORDS(Form, "array", "table", "images");
PLAIT_WORDS(LearningTask, "automatic", "classification", "regression");
PLAIT_WORDS(ExamplesIn, "automatic", "rows", "columns");
PLAIT_WORDS(LabelUse, "required", "optional", "ignored");
PLAIT_WORDS(Parts, "both", "train", "test", "all", "scored");
PLAIT_RECORD(Score, it.rows, it.loss, it.accuracy, it.rmse, it.class_rows, it.class_accuracy, it.confusion,
             it.precision, it.recall, it.f1, it.auc, it.mae, it.r2);

namespace plait::python {
namespace {

using Path = const std::filesystem::path&;
using MaybePath = const std::optional<std::filesystem::path>&;
using Texts = std::vector<std::string>;

/// Arrays of the examples' memory are handed out as writable, so read-only memory is copied.
Tensor writable(nb::handle given) {
  const Tensor tensor = to_tensor(given);
  return nb::cast<bool>(from_package("plait._arrays", "is_writable")(given)) ? tensor : tensor.clone();
}

Examples examples_of(nb::handle x, nb::handle y) {
  Examples examples{.x = writable(x)};
  if (examples.x.rank() < 2 || examples.x.size() == 0) {
    fail("the examples need at least two axes and one row, not the sizes ", to_string(examples.x.dims()));
  }
  if (y.is_none()) return examples;
  const Tensor labels = writable(y);
  const bool are_classes = !is_real(labels.dtype());
  if (labels.rank() == 0 || labels.rows() != examples.rows() || labels.size() == 0 ||
      (are_classes && labels.row_size() != 1)) {
    fail("there are ", examples.rows(), " examples, but their labels have the sizes ", to_string(labels.dims()));
  }
  examples.y = are_classes ? labels.to(DType::int64).reshaped({-1}) : labels.reshaped({labels.rows(), -1});
  return examples;
}

/// Checks that every label is a class. Without names for the classes, it numbers them.
void settle_classes(Dataset& data) {
  constexpr int64_t kMaxNumberedClasses = 1'000'000;
  if (!data.train.labelled() || is_real(data.train.y.dtype())) {
    if (!data.classes.empty()) fail(Setting{"classes"}, " needs labels that are integers");
    return;
  }
  const int64_t limit = data.classes.empty() ? kMaxNumberedClasses : std::ssize(data.classes);
  for (const Examples* part : {&data.train, &data.test}) {
    if (!part->labelled()) continue;
    const auto [least, most] = std::ranges::minmax(part->y.span<int64_t>());
    if (least < 0 || most >= limit) {
      fail("the label ", least < 0 ? least : most, " is no class from 0 to ", limit - 1,
           "; the targets of a regression must be floats");
    }
    while (std::ssize(data.classes) <= most) data.classes.push_back(std::to_string(data.classes.size()));
  }
}

Dataset dataset_of(const Examples& train, const std::optional<Examples>& test, const Texts& classes,
                   const std::string& name) {
  Dataset data{.name = name,
               .form = train.x.is_pixels() && train.x.rank() == 4 ? Form::images : Form::array,
               .train = train,
               .test = test.value_or(Examples()),
               .classes = classes};
  if (train.empty()) fail("a dataset needs examples to train on");
  const auto layout = [](const Examples& part) {
    return std::tuple(part.x.slice(0, 0).dims(), part.x.is_pixels(),
                      part.labelled() ? part.y.slice(0, 0).dims() : Dims());
  };
  if (!data.test.empty() && layout(data.test) != layout(train))
    fail("the test examples or their labels are unlike those for training");
  for (Examples* part : {&data.train, &data.test}) {
    if (!part->empty() && !is_real(part->x.dtype()) && !part->x.is_pixels())
      part->x = part->x.to(part->x.dtype() == DType::uint8 ? DType::float32 : DType::float64);
  }
  if (data.form == Form::images) data.scale = {.pixel_max = 255, .pixel_range = PixelRange()};
  settle_classes(data);
  return data;
}

Dataset read(Path path, const std::optional<Model>& model, bool other_labels, MaybePath test_data, MaybePath labels,
             MaybePath test_labels, const std::variant<std::string, int64_t>& label, const Texts& ignore,
             const std::optional<std::map<std::string, std::string>>& columns, LearningTask task,
             ExamplesIn examples_in, std::optional<bool> header, std::optional<bool> decimal_comma,
             const std::string& encoding, int64_t image_height, int64_t image_width, const Texts& classes,
             double pixel_max, std::optional<std::pair<double, double>> pixel_range, LabelUse label_use, Parts parts,
             int threads) {
  DataOptions options;
  options.test_data = test_data.value_or("");
  options.labels = labels.value_or("");
  options.test_labels = test_labels.value_or("");
  options.label = std::visit([](const auto& given) { return text(given); }, label);
  options.ignore = ignore;
  if (columns) {
    for (const auto& [name, kind] : *columns) options.columns.push_back(text(name, "=", kind));
  }
  options.task = task;
  options.examples_in = examples_in;
  options.header = header;
  options.decimal_comma = decimal_comma;
  options.encoding = encoding;
  options.image_height = image_height;
  options.image_width = image_width;
  options.classes = classes;
  options.pixel_max = pixel_max;
  if (pixel_range) options.pixel_range = {pixel_range->first, pixel_range->second};
  options.label_use = label_use;
  options.parts = parts;
  options.threads = threads;
  Dataset data = without_gil([&] {
    if (!model) return read_dataset(path, options);
    Schema schema = schema_of(*model);
    schema.takes_other_labels = other_labels;
    return read_dataset_for(schema, path, options);
  });
  for (const std::string& assumption : data.assumptions) from_package("warnings", "warn")(to_str(assumption));
  return data;
}

void bind_dataset(nb::module_& module) {
  nb::class_<Examples>(module, "Examples", "Examples, one to a row, and their labels.")
      .def(
          "__init__", [](Examples* self, nb::handle x, nb::handle y) { new (self) Examples(examples_of(x, y)); }, "x"_a,
          "y"_a = nb::none(), "Integers in `y` are the numbers of classes, and floats are the targets of a regression.")
      .def_ro("x", &Examples::x, "None if there are no examples.")
      .def_ro("y", &Examples::y, "int64 [n] positions among the classes, reals [n, targets], or None.")
      .def("__len__", &Examples::rows)
      .def(
          "take", [](const Examples& self, const Tensor& rows) { return self.take(to_rows(rows).span<int64_t>()); },
          "rows"_a, "A copy of the listed rows.");
  nb::class_<Dataset>(module, "Dataset", "Data in memory, as recipes take it.")
      .def(
          "__init__",
          [](Dataset* self, const Examples& train, const std::optional<Examples>& test, const Texts& classes,
             const std::string& name) { new (self) Dataset(dataset_of(train, test, classes, name)); },
          "train"_a, "test"_a = nb::none(), nb::kw_only(), "classes"_a = nb::tuple(), "name"_a = "arrays",
          "`classes` has a name for each label from 0 on.")
      .def_ro("name", &Dataset::name)
      .def_ro("form", &Dataset::form)
      .def_ro("train", &Dataset::train)
      .def_ro("test", &Dataset::test, "It is empty if the data has no test part.")
      .def_prop_ro("scored", &Dataset::scored, "The test part if there is one, and else every row.")
      .def_ro("classes", &Dataset::classes, "The labels as the file spells them.")
      .def_ro("columns", &Dataset::columns, "The names of a table's columns that make up the examples.")
      .def_ro("target", &Dataset::target, "The name of a table's label column.")
      .def_ro("notes", &Dataset::notes, "How the data was understood, a sentence each.")
      .def_ro("skipped_rows", &Dataset::skipped_rows, "The rows of a table that are no examples, such as empty ones.")
      .def("__repr__", [](const Dataset& self) {
        std::string lines;
        for (const std::string& line : describe(self)) lines += (lines.empty() ? "" : "\n") + line;
        return to_str(lines);
      });
  module
      .def(
          "hold_out", [](const Dataset& data, double share, uint64_t seed) { return hold_out(data, share, seed); },
          "data"_a, "share"_a, "seed"_a = 1, kWithoutGil,
          "The data with a seeded share of its training rows as the test part.")
      .def(
          "with_test_part", [](const Dataset& data, uint64_t seed) { return with_test_part(data, seed); }, "data"_a,
          "seed"_a = 1, kWithoutGil, "The data itself if it has a test part, and else with a fifth held out.")
      .def("select_classes", select_classes, "data"_a, "classes"_a, kWithoutGil,
           "The rows of the named classes, renumbered in that order.")
      .def(
          "table_encoder",
          [](const Dataset& data, bool robust, bool embeds, int64_t max_one_hot, bool keeps_constants) {
            const TableEncoding encoding = without_gil([&] {
              return fit_encoding(data.table, data.train.x, {robust, embeds, max_one_hot, keeps_constants});
            });
            return Formula([encoding](const Value& x) { return encoding.embed(encoding.prepare(x)); });
          },
          "data"_a, nb::kw_only(), "robust"_a = false, "embeds"_a = false,
          "max_one_hot"_a = EncodingOptions{}.max_one_hot, "keeps_constants"_a = false,
          "The formula that makes a table's examples fit for a network, as learned from the training rows: it scales\n"
          "numbers, fills gaps, and makes categories one-hot or, with `embeds`, embeds the many-valued ones.")
      .def(
          "set_schema", [](const Model& model, const Dataset& data) { set_schema(model, schema_of(data)); }, "model"_a,
          "data"_a, "Makes the model remember how its training data was read, so that it can be given raw files later.")
      .def("feeds_for", feeds_for, "graph"_a, "examples"_a,
           "The feeds that give the examples, and their labels if it takes any, to a graph.")
      .def(
          "score",
          [](const Model& model, const Examples& examples, int64_t batch_rows) {
            return score(model, examples, batch_rows);
          },
          "model"_a, "examples"_a, "batch_rows"_a = 0, kWithoutGil, "Scores every row.");
}

void bind_readers(nb::module_& module) {
  module
      .def("read_dataset", read, "path"_a, nb::kw_only(), "model"_a = nb::none(), "other_labels"_a = false,
           "test_data"_a = nb::none(), "labels"_a = nb::none(), "test_labels"_a = nb::none(), "label"_a = "",
           "ignore"_a = nb::tuple(), "columns"_a = nb::none(), "task"_a = LearningTask::automatic,
           "examples_in"_a = ExamplesIn::automatic, "header"_a = nb::none(), "decimal_comma"_a = nb::none(),
           "encoding"_a = "", "image_height"_a = 0, "image_width"_a = 0, "classes"_a = nb::tuple(), "pixel_max"_a = 0.0,
           "pixel_range"_a = nb::none(), "label_use"_a = LabelUse::optional, "parts"_a = Parts::both, "threads"_a = 0,
           "Reads a table, a file of arrays, or a folder of those or of pictures. With a `model`, the data is read as "
           "its\n"
           "training data was, and refused if it does not fit; `other_labels` allows new classes, for fine-tuning.")
      .def("read_text", read_text, "path"_a, kWithoutGil, "Reads a text, or a folder of texts, for a recipe.")
      .def("read_solution", read_solution, "path"_a, kWithoutGil,
           "Reads a solution u(x, t) from the arrays 'x', 't' and 'usol', for a recipe.")
      .def(
          "read_array", [](Path path) { return read_array(path); }, "path"_a, kWithoutGil,
          "One array of a MAT, NumPy, IDX or NORB file, a picture or a table: FILE, or FILE:VARIABLE.")
      .def(
          "read_arrays",
          [](Path path) {
            Feeds named;
            for (const NamedArray& array : read_arrays(path)) named.emplace_back(array.name, array.tensor);
            return named;
          },
          "path"_a, kWithoutGil, "Every numeric array of a file, by name.");
}

}  // namespace

void bind_data(nb::module_& module) {
  bind_dataset(module);
  bind_readers(module);
}

}  // namespace plait::python
