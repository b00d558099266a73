#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/tuple.h>

#include "plait/frontends/onnx/onnx.h"
#include "plait/frontends/python/binding.h"
#include "plait/graph/io/model_file.h"
#include "plait/graph/program.h"
#include "plait/graph/runtime/profile.h"

namespace plait::python {
namespace {

using Path = const std::filesystem::path&;

nb::object read_metadata(const Model& model) {
  nb::dict metadata;
  for (const auto& [key, values] : model.metadata()) {
    nb::list texts;
    for (const std::string& value : values) texts.append(to_str(value));
    metadata[to_str(key)] = nb::tuple(texts);
  }
  return from_package("types", "MappingProxyType")(metadata);
}

void write_metadata(const Model& model, const std::map<std::string, std::vector<nb::str>>& given) {
  Metadata metadata;
  for (const auto& [key, values] : given) {
    std::vector<std::string>& texts = metadata[key];
    for (const nb::str& value : values) texts.push_back(from_str(value));
  }
  model.metadata() = std::move(metadata);
}

/// A model's file, its training step, and the settings of its execution.
using Pickled = std::tuple<nb::bytes, int64_t, nb::dict>;

Pickled pickled(const Model& model) {
  const std::string file = without_gil([&] { return to_bytes(model); });
  const Execution& execution = model.options().execution;
  nb::dict settings;
  settings["threads"] = execution.threads;
  settings["tile_rows"] = execution.tile_rows;
  settings["memory_budget"] = execution.memory_budget;
  settings["plain"] = execution.plain;
  settings["disabled"] = execution.disabled;
  return {nb::bytes(file.data(), file.size()), model.training_step(), settings};
}

void unpickle(Model* self, const Pickled& state) {
  const auto& [file, step, settings] = state;
  const Model model =
      load(std::as_bytes(std::span(file.c_str(), file.size())), to_execution(nb::borrow<nb::kwargs>(settings)));
  model.set_training_step(step);
  new (self) Model(model);
}

void bind_model_class(nb::module_& module) {
  nb::class_<Model>(module, "Model", "A graph and the values of its parameters. Its methods take a value or its name.")
      .def(
          "__init__",
          [](Model* self, const Graph& graph, uint64_t seed, Precision precision, int64_t rows,
             const nb::kwargs& execution) {
            new (self) Model(graph, {seed, precision.dtype, rows, to_execution(execution)});
          },
          "graph"_a, nb::kw_only(), "seed"_a = 1, "precision"_a = "float32", "rows"_a = 0, "execution"_a,
          "Initializes each parameter from the seed and its name. `rows` is needed only if a parameter has a batch "
          "axis.\n"
          "The keywords of the execution are `threads`, `tile_rows`, `memory_budget`, `plain`, `profile` and "
          "`disabled`.")
      .def_prop_ro("graph", &Model::graph)
      .def_prop_ro("seed", [](const Model& self) { return self.options().seed; })
      .def_prop_ro(
          "precision", [](const Model& self) { return text(self.precision()); }, "'float32' or 'float64'.")
      .def_prop_ro("threads", [](const Model& self) { return self.team().size(); })
      .def_prop_ro(
          "parameters", [](const Model& self) { return self.parameters(); },
          "The parameters, in the order of `weights`.")
      .def_prop_ro(
          "states", [](const Model& self) { return self.states(); },
          "The states, which lie in `weights` after the parameters.")
      .def_prop_ro("weights", &Model::weights,
                   "All parameters and states as one flat array. Writing to it changes the model.")
      .def_prop_rw("training_step", &Model::training_step, &Model::set_training_step,
                   "The step at which new training starts to draw noise and batches.")
      .def_prop_rw("metadata", read_metadata, write_metadata,
                   nb::for_getter(
                       nb::sig("def metadata(self, /) -> collections.abc.Mapping[str, collections.abc.Sequence[str]]")),
                   "Text that is saved with the model. To change it, assign a new mapping.")
      .def(
          "offset", [](const Model& self, const Named& parameter) { return self.offset(look_up(self, parameter)); },
          "parameter"_a, "Where a parameter or a state starts in `weights`.")
      .def(
          "__getitem__", [](const Model& self, const Named& parameter) { return self[look_up(self, parameter)]; },
          "A parameter's or a state's part of `weights`, in its own shape.")
      .def("__setitem__",
           [](Model& self, const Named& parameter, const Tensor& values) {
             self.set(look_up(self, parameter), values.to_real(self.precision()).clone());
           })
      .def(
          "eval",
          [](const Model& self, const Named& value, const Feeds& feeds) {
            const Value found = look_up(self, value);
            return without_gil([&] { return self.eval(found, feeds); });
          },
          "value"_a, "feeds"_a = nb::none(), "Computes a value for inference. The first call compiles it.")
      .def(
          "eval",
          [](const Model& self, const std::vector<Named>& values, const Feeds& feeds) {
            const std::vector<Value> found = look_up(self, values);
            return without_gil([&] { return self.eval(found, feeds); });
          },
          "values"_a, "feeds"_a = nb::none(), "Computes several values in one pass.")
      .def(
          "clone",
          [](const Model& self, std::optional<uint64_t> seed, nb::handle precision, const nb::kwargs& execution) {
            const ModelOptions& own = self.options();
            return self.clone({seed.value_or(own.seed), precision.is_none() ? own.precision : to_precision(precision),
                               own.rows, to_execution(execution, own.execution)});
          },
          nb::kw_only(), "seed"_a = nb::none(), "precision"_a = nb::none(), "execution"_a,
          "A model of the same graph with a copy of the weights.")
      .def(
          "profile",
          [](const Model& self) {
            const std::shared_ptr<Profile>& profile = self.options().execution.profile;
            if (!profile) fail("the model keeps no profile: make it with profile=True");
            const std::lock_guard lock(profile->mutex());
            return text(*profile);
          },
          "A table of where the time and the memory of the model's programs went.")
      .def("__getstate__", pickled)
      .def("__setstate__", unpickle)
      .def("__repr__",
           [](const Model& self) {
             return text("<Model of ", self.weights().size(), " ", self.precision(), " weights>");
           })
      .def("_repr_svg_", [](const Model& self) { return from_package("plait._picture", "to_svg")(self.graph()); });
}

void bind_program(nb::module_& module) {
  nb::class_<Program>(module, "Program",
                      "Values that are compiled to run with a model's current weights, by one thread at a time.")
      .def(
          "__init__",
          [](Program* self, const Model& model, const std::vector<Named>& outputs, bool training,
             const std::vector<Value>& updates) {
            new (self) Program(model, look_up(model, outputs), {.training = training, .updates = updates});
          },
          "model"_a, "outputs"_a, nb::kw_only(), "training"_a = false, "updates"_a = nb::tuple(),
          "With `training`, dropout acts. Each run computes the `updates`, some of `Graph.updates`, for `commit`.")
      .def(
          "__call__",
          [](Program& self, const Feeds& feeds) {
            const Claim claim(&self);
            return without_gil([&] { return self(feeds); });
          },
          "feeds"_a = nb::none(), "Binds the feeds, runs on all their rows, and returns the outputs.")
      .def(
          "bind",
          [](Program& self, const Feeds& feeds) {
            const Claim claim(&self);
            self.bind(feeds);
          },
          "feeds"_a, "Checks the feeds and keeps them for the following runs.")
      .def(
          "run",
          [](Program& self, const Tensor& rows) {
            const Claim claim(&self);
            return without_gil([&] { return rows.defined() ? self.run(to_rows(rows).span<int64_t>()) : self.run(); });
          },
          "rows"_a = nb::none(), "Runs on the listed rows of the bound feeds, or on all.")
      .def(
          "commit",
          [](Program& self) {
            const Claim claim(&self);
            self.commit();
          },
          "Gives the model's states the new values that the last run computed.")
      .def("set_step", &Program::set_step, "step"_a,
           "Sets the training step of the next run, which decides its random numbers.")
      .def(
          "memory",
          [](const Program& self, int64_t rows) {
            const Claim claim(&self);
            return self.memory(rows);
          },
          "rows"_a, "The bytes that a run on so many rows needs, beside the weights and the feeds.")
      .def_prop_ro("rows", &Program::rows, "The rows of the bound feeds.");
}

void bind_files(nb::module_& module) {
  module
      .def("save", nb::overload_cast<const Model&, Path>(save), "model"_a, "path"_a, kWithoutGil,
           "Writes the graph, the weights and the metadata to a .plait file, or as text to a .txtpb file.")
      .def("save", nb::overload_cast<const Archive&, Path>(save), "archive"_a, "path"_a, kWithoutGil,
           "Writes an archive, such as a checkpoint.")
      .def(
          "load",
          [](Path path, const nb::kwargs& keywords) {
            const Execution execution = to_execution(keywords);
            return without_gil([&] { return load(path, execution); });
          },
          "path"_a, "execution"_a, "Loads a saved model. The keywords are those of a `Model`'s execution.")
      .def("load_archive", load_archive, "path"_a, kWithoutGil, "Loads a saved archive.")
      .def(
          "import_onnx",
          [](Path path, const std::vector<std::string>& outputs,
             const std::optional<decltype(OnnxOptions::sizes)>& sizes, uint64_t seed, Precision precision,
             const nb::kwargs& execution) {
            const ModelOptions options{
                .seed = seed, .precision = precision.dtype, .execution = to_execution(execution)};
            const OnnxOptions onnx{outputs, sizes.value_or(nullptr)};
            return without_gil([&] { return import_onnx(path, options, onnx); });
          },
          "path"_a, nb::kw_only(), "outputs"_a = nb::tuple(), "sizes"_a = nb::none(), "seed"_a = 1,
          "precision"_a = "float32", "execution"_a,
          "Reads an ONNX file as a trainable model without a loss. `outputs` names other values to compute in place "
          "of\n"
          "the file's. If the file leaves a size open, `sizes(input, declared)` gives the sizes that will be fed.")
      .def("export_onnx", export_onnx, "model"_a, "path"_a, kWithoutGil,
           "Writes the marked outputs that need no labels as an ONNX file.")
      .def("importable_onnx_ops", importable_onnx_ops, "The ONNX operators that `import_onnx` knows.");
}

}  // namespace

void bind_model(nb::module_& module) {
  bind_model_class(module);
  bind_program(module);
  bind_files(module);
}

}  // namespace plait::python
