#include "plait/frontends/cli/commands.h"
#include "plait/frontends/cli/experiment.h"
#include "plait/frontends/cli/model_files.h"
#include "plait/frontends/cli/shared_options.h"
#include "plait/models/signature.h"

namespace plait::cli {
namespace {

constexpr const char* kTrainDetails =
    R"(--model is a .plait, .txtpb or .onnx file to train further, or layers in quotes:
  F:100       100 fully connected units. Options: sigm (default), tanh, relu, softplus, dropout:P
  F           The last layer, sized from the labels
  C:12@5x5    A convolution to 12 maps. Options: the activations, sc:N, stride:N, pad:N
  P:2x2       Pooling. Options: mean (default), max
  A:200       An autoencoder, which needs no labels. Options: sparsity:P, dropout:P

Examples:
  plait train --model 'C:12@9x9 P:2x2,max F' --epochs 3
  plait train --model 'F:32,relu F' --data flowers.csv --label species --optimizer lbfgs)";

/// Returns whether the signature needs labels. One that lacks its quotes looks like a sweep over its layers.
bool check_signature_among(const std::string& word, size_t model_count) {
  try {
    check_signature(word);
  } catch (const UsageError& error) {
    const bool unquoted = model_count > 1 && word.find(' ') == std::string::npos;
    fail_usage(error.what(), unquoted ? "; a signature of several layers needs quotes around it" : "");
  }
  return Signature(word).supervised();
}

void train_model(const Arguments& arguments) {
  const Words models = arguments.values("model");
  if (models.empty()) fail_usage("train needs --model, such as --model 'F:100 F'; see 'plait train --help'");
  Experiment experiment{.recipe = training_recipe(), .label_use = LabelUse::ignored};
  bool supervised = false;
  for (const std::string& word : models) {
    if (names_model(word)) {
      const Model model = open_model(word, model_options_of(arguments));
      experiment.files.emplace(word, model);
      experiment.schema = schema_of(model);
      supervised = supervised || needs_labels(model);
    } else {
      supervised = check_signature_among(word, models.size()) || supervised;
    }
  }
  experiment.label_use = supervised ? LabelUse::required : LabelUse::ignored;
  conduct(experiment, arguments);
}

}  // namespace

Command train_command() {
  return {.syntax = {"train", {}, experiment_options(training_recipe())},
          .summary = "Train a network of your own design, or a saved one further",
          .details = kTrainDetails,
          .action = train_model};
}

}  // namespace plait::cli
