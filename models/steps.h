#pragma once

#include "plait/models/experiment/context.h"
#include "plait/models/experiment/problem.h"
#include "plait/models/score.h"

namespace plait {

// The building blocks that recipes share. A block that reads options comes with a function that declares them. Those
// that take a `phase` prefer the options "PHASE-decay" and "PHASE-iterations" to "decay" and "iterations".

// Data

/// Declares "examples", the most training rows to use.
Option examples_option(std::optional<int64_t> default_value = std::nullopt);

/// Declares "digits", the two classes that `two_classes` selects.
Option digits_option(const std::string& default_value);
Dataset two_classes(Context& context, const Dataset& data);

/// Declares "labelled-classes", which says how many of the first classes `labelled_classes` returns, up to `max`.
Option labelled_classes_option();
std::vector<std::string> labelled_classes(Context& context, const Dataset& data, int64_t max);

/// Declares "patch" and "patches", the side and the number of the patches.
Options patch_options(int64_t side, int64_t count);
/// Samples patches of `images`, to serve as raw examples.
Split cut_patches(Context& context, const Tensor& images);

/// Declares "clip", for `patch_clipper`.
Option clip_option();

/// Declares "pool". `share` says in words what part of a map's side the default is, such as "half".
Option pool_option(int64_t default_value, const std::string& share);
/// Sets that default so that `windows` fit across the maps of a `patch`, and refuses a pool that is too large.
void choose_pool(Context& context, const Split& images, int64_t patch, int64_t windows);

// Training

/// Declares "iterations", or "PHASE-iterations".
Option iterations_option(int64_t default_value, const std::string& phase = "");
/// Declares "iterations" for a recipe of several phases, where it sets them all.
Option all_iterations_option();
/// Declares "decay", or "PHASE-decay".
Option decay_option(double default_value, const std::string& phase = "");

/// The value of an option that counts layers or blocks, of which there may be 1,000.
int64_t depth_of(Context& context, const std::string& option);

/// Marks a regression whose loss standardizes the targets, so that one learning rate suits targets of any size and
/// offset. The graph's "prediction" is `standard_prediction` brought back to the units of `targets`.
Graph regression_graph(const Value& standard_prediction, const Tensor& targets, const Execution& execution);

/// Makes a model of the graph, and trains it by L-BFGS.
Model train_lbfgs(Context& context, const std::string& phase, const Graph& graph, const Split& data);

/// Declares "hidden", "sparsity" and "sparsity-weight", and the decay and the iterations of `phase`.
Options autoencoder_options(const SparseAutoencoderOptions& defaults, const std::string& phase = "");
/// An autoencoder's defaults for whole digits.
SparseAutoencoderOptions digit_autoencoder_defaults(int64_t hidden);
/// Trains a sparse autoencoder. In a stack of them, `layer` is its position, from 1.
Model train_autoencoder(Context& context, const Split& data, Activation output = Activation::sigmoid,
                        int64_t layer = 0);
Problem autoencoder_problem(uint64_t seed, Activation output = Activation::sigmoid);

/// Trains softmax regression, as the phase "softmax".
Model train_softmax(Context& context, const Split& data);
/// A gradient check of softmax regression on `features` of small examples.
Problem softmax_problem(uint64_t seed, const Dims& example, const Formula& features);

/// Trains sigmoid layers and a softmax with weight decay, as the phase "classifier".
Model train_perceptron(Context& context, const Split& data, const Dims& hidden);
Problem perceptron_problem(uint64_t seed, const Dims& hidden, int64_t outputs);

// Results. These describe the weights as they are at the call, but do their work through `Context::report`.

/// Reports each part's rows, and its score beside the baseline. For the last part it adds the other figures, a
/// classifier's confusion matrix, the worst mistakes and the columns that mattered. With `each_class`, the accuracy on
/// each class of that part is a metric too.
void report_scores(Context& context, const Model& model, const Split& data, bool each_class = false);
/// The same for a model that was trained on the validation rows too. Those score `validated`, which was not.
void report_scores(Context& context, const Model& model, const Split& data, const Model& validated,
                   bool each_class = false);

/// Reports the picture "filters", if `example` is the size of an image.
void show_filters(Context& context, const Tensor& weights, const Dims& example, const std::string& caption);

/// Reports the picture "reconstructions" for the last part of `data`, if `example` is the size of an image.
void show_reconstructions(Context& context, const Model& autoencoder, const Split& data, const Dims& example);

}  // namespace plait
