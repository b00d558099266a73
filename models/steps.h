#pragma once

#include "plait/models/experiment/context.h"
#include "plait/models/experiment/problem.h"
#include "plait/models/score.h"

namespace plait {

// The steps that recipes share. A step that reads options has a function that declares them. Those that take a `stage`
// prefer the options "STAGE-decay" and "STAGE-iterations" to "decay" and "iterations".

// Data

/// "examples": the most training rows to use.
Option examples_option(std::optional<int64_t> preset = std::nullopt);

/// "digits": two classes.
Option digits_option(const std::string& preset);
Dataset two_classes(Context& context, const Dataset& data);

/// "labelled-classes": the first classes, of which there may be at most `most`.
Option labelled_classes_option();
std::vector<std::string> labelled_classes(Context& context, const Dataset& data, int64_t most);

/// "patch" and "patches".
Options patch_options(int64_t side, int64_t count);
/// Patches of `images`, as raw examples.
Split cut_patches(Context& context, const Tensor& images);

/// "clip", for `patch_clipper`.
Option clip_option();

/// "pool", whose default is `share` of a map's side: "half".
Option pool_option(int64_t preset, const std::string& share);
/// Sets that default so that `windows` fit across the maps of a `patch`, and refuses a pool that is too large.
void settle_pool(Context& context, const Split& images, int64_t patch, int64_t windows);

// Training

/// "iterations", or "STAGE-iterations".
Option iterations_option(int64_t preset, const std::string& stage = "");
/// "iterations" in a recipe of several stages, where it sets them all.
Option all_iterations_option();
/// "decay", or "STAGE-decay".
Option decay_option(double preset, const std::string& stage = "");

/// A model of the graph, trained by L-BFGS.
Model train_lbfgs(Context& context, const std::string& stage, const Graph& graph, const Split& data);

/// "hidden", "sparsity", "sparsity-weight", and the decay and the iterations, which are of `stage` if that is given.
Options autoencoder_options(const SparseAutoencoderOptions& presets, const std::string& stage = "");
/// What suits whole digits.
SparseAutoencoderOptions digit_autoencoder_presets(int64_t hidden);
/// A sparse autoencoder. One of a stack has its place in `layer`, from 1.
Model train_autoencoder(Context& context, const Split& data, Activation output = Activation::sigmoid,
                        int64_t layer = 0);
Problem autoencoder_problem(uint64_t seed, Activation output = Activation::sigmoid);

/// The stage "softmax".
Model train_softmax(Context& context, const Split& data);
/// Softmax regression on `features` of small examples.
Problem softmax_problem(uint64_t seed, const Dims& example, const Formula& features);

/// The stage "classifier": sigmoid layers and a softmax, with weight decay.
Model train_perceptron(Context& context, const Split& data, const Dims& hidden);
Problem perceptron_problem(uint64_t seed, const Dims& hidden, int64_t outputs);

// Results

/// Reports each part's rows and score, and a classifier's confusion matrix. Returns the last part's score.
Score report_scores(Context& context, const Model& model, const Split& data);

/// The picture "filters", if `example` is an image.
void show_filters(Context& context, const Tensor& weights, const Dims& example, const std::string& caption);

/// The picture "reconstructions", of an autoencoder's last part, if `example` is an image.
void show_reconstructions(Context& context, const Model& autoencoder, const Split& data, const Dims& example);

}  // namespace plait
