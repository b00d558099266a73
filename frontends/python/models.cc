#include <nanobind/stl/function.h>

#include "plait/frontends/python/binding.h"
#include "plait/models/compose.h"
#include "plait/models/orthonormal.h"
#include "plait/models/pca.h"
#include "plait/models/preprocess.h"
#include "plait/models/roles.h"
#include "plait/models/text/language_model.h"
#include "plait/models/transfer.h"

namespace plait::python {
namespace {

void bind_composition(nb::module_& module) {
  module
      .def("input_of", input_of, "example"_a,
           "Starts a new graph, and returns its input 'x' for examples of these sizes.")
      .def("input_like", input_like, "examples"_a, "Starts a new graph, and returns its input 'x' for rows like these.")
      .def("labels_for", labels_for, "x"_a, "Adds the input 'labels' to the graph of `x`.")
      .def("examples_input", examples_input, "graph"_a, "The input that takes the examples.")
      .def("logits_of", logits_of, "graph"_a, "The value 'logits', or else what takes its place.")
      .def("prediction_of", prediction_of, "graph"_a, "The value 'prediction', or else the first output.")
      .def("chain", chain, "first"_a, "second"_a, "The formula that applies `first` and then `second`.")
      .def(
          "evaluate",
          [](const Formula& formula, const Tensor& rows, Precision precision) {
            return evaluate(formula, rows, {.precision = precision.dtype});
          },
          "formula"_a, "rows"_a, nb::kw_only(), "precision"_a = "float32", kWithoutGil,
          "Applies a formula, a function from a Value to a Value, to the rows.")
      .def("trained_formula", trained_formula, "model"_a, "value"_a,
           "What the model computes as `value` from its examples, as a formula for any graph.")
      .def("prepend", prepend, "first"_a, "raw"_a, "model"_a,
           "A copy of the model that takes rows like `raw`, and applies the formula `first` to them.")
      .def("copy_shared_weights", copy_shared_weights, "source"_a, "target"_a,
           "Copies each parameter and state that both models have under one name.")
      .def("with_graph", with_graph, "model"_a, "graph"_a,
           "A model of `graph`, which extends the model's own, with the model's weights and metadata.")
      .def("body_of", body_of, "model"_a,
           "Starts a new graph with all but the model's last layer, and returns its features.")
      .def("body_weights", body_weights, "model"_a, "The parameters and states before the model's last layer.")
      .def("with_frozen_statistics", with_frozen_statistics, "loss"_a, "frozen"_a,
           "The loss with each batch norm whose states are `frozen` using those in training too.")
      .def("with_loss", with_loss, "model"_a, "targets"_a = 0,
           "A copy that has a loss: squared error against so many targets, or with 0 cross-entropy.")
      .def("as_classifier", as_classifier, "model"_a, "A copy that has the outputs 'logits' and 'probabilities'.");
}

void bind_preprocessing(nb::module_& module) {
  module.def("centre", centre, "x"_a, "Each example, flattened, less its own mean.")
      .def("unit_length", unit_length, "x"_a, "Each example, flattened and scaled to length 1.")
      .def("standardize_each", standardize_each, "x"_a,
           "Each example less its own mean, over its own standard deviation.")
      .def("normalize_contrast", normalize_contrast, "images"_a, "side"_a, "sigma"_a,
           "Local contrast normalization in a Gaussian neighbourhood.")
      .def("second_moment", second_moment, "x"_a, "x.T @ x over the number of rows.")
      .def(
          "sample_patches",
          [](const Tensor& images, int64_t side, int64_t count, uint64_t seed) {
            return sample_patches(images, side, count, Random(seed));
          },
          "images"_a, "side"_a, "count"_a, "seed"_a = 1, kWithoutGil,
          "Square patches from random places in `images` [n, height, width, channels].")
      .def(
          "column_standardizer", [](const Tensor& rows) { return column_standardizer(rows); }, "rows"_a, kWithoutGil,
          "The formula (x - mean) / deviation, by the statistics of each column of `rows`.")
      .def(
          "patch_clipper", [](const Tensor& patches, double deviations) { return patch_clipper(patches, deviations); },
          "patches"_a, "deviations"_a, kWithoutGil,
          "The formula that centres a patch, clips it at so many deviations of `patches`, and scales it to 1.")
      .def(
          "fold_into_filters",
          [](const Formula& affine, const Dims& patch) {
            const PatchFilters folded = fold_into_filters(affine, patch);
            return std::pair(folded.filters, folded.bias);
          },
          "affine"_a, "patch"_a, kWithoutGil,
          "The filters and the bias with which `conv2d` takes an affine formula of a patch at every place.")
      .def("orthonormality_error", orthonormality_error, "matrix"_a, kWithoutGil,
           "The largest element of |W.T @ W - I|.");

  nb::class_<Pca>(module, "Pca",
                  "The principal components of some rows, and the transformations that follow from them.")
      .def(
          "__init__",
          [](Pca* self, const Tensor& rows, bool remove_mean) { new (self) Pca(rows, {.remove_mean = remove_mean}); },
          "rows"_a, nb::kw_only(), "remove_mean"_a = true, kWithoutGil)
      .def_prop_ro("basis", &Pca::basis, "A column for each component.")
      .def_prop_ro("variances", &Pca::variances, "The variances of the components, the largest first.")
      .def_prop_ro("rank", &Pca::rank, "The number of directions in which the rows vary.")
      .def("components_for", &Pca::components_for, "share"_a,
           "The fewest components that hold this share of the variance.")
      .def("rotate", &Pca::rotate, "x"_a, "components"_a, "The coordinates of `x` along the first components.")
      .def("restore", &Pca::restore, "coordinates"_a, "The rows that have these coordinates.")
      .def("whiten", &Pca::whiten, "x"_a, "components"_a, "epsilon"_a,
           "The first coordinates, each divided by sqrt(variance + epsilon).")
      .def("zca", &Pca::zca, "x"_a, "epsilon"_a, "Whitens, and rotates back.");

  nb::class_<Orthonormalizer>(module, "Orthonormalizer",
                              "Finds the nearest matrix with orthonormal columns, for matrices of one size.")
      .def(
          "__init__",
          [](Orthonormalizer* self, int64_t rows, int64_t columns, Precision precision) {
            new (self) Orthonormalizer(rows, columns, {.precision = precision.dtype});
          },
          "rows"_a, "columns"_a, nb::kw_only(), "precision"_a = "float32")
      .def(
          "__call__",
          [](Orthonormalizer& self, const Tensor& matrix) {
            const Claim claim(&self);
            const Tensor nearest = matrix.clone();
            without_gil([&] { self(nearest); });
            return nearest;
          },
          "matrix"_a);
}

void bind_text(nb::module_& module) {
  const SamplingOptions sampling;
  module
      .def(
          "text_loss",
          [](const Model& model, const nb::str& words) {
            const std::string bytes = from_str(words);
            return without_gil([&] { return text_loss(model, bytes); });
          },
          "model"_a, "text"_a, "A language model's mean cross-entropy on the text, in nats for each byte.")
      .def(
          "continue_text",
          [](const Model& model, const nb::str& prompt, int64_t length, double temperature, uint64_t seed) {
            const std::string bytes = from_str(prompt);
            return to_str(without_gil([&] { return continue_text(model, bytes, {length, temperature, seed}); }));
          },
          "model"_a, "prompt"_a, nb::kw_only(), "length"_a = sampling.length, "temperature"_a = sampling.temperature,
          "seed"_a = sampling.seed, "Draws the `length` bytes that a language model lets follow the prompt.");
}

}  // namespace

void bind_models(nb::module_& module) {
  bind_composition(module);
  bind_preprocessing(module);
  bind_text(module);
}

}  // namespace plait::python
