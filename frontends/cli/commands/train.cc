#include "plait/frontends/cli/commands/commands.h"
#include "plait/frontends/cli/experiment/experiment.h"

namespace plait::cli {
namespace {

constexpr const char* kTrainDetails =
    R"(What you name is obeyed, and plait chooses the rest: a network that suits the data, AdamW, and the best epoch on a
validation split. --rate or --momentum alone means sgd, and --epochs alone trains on all the training rows.

--model is a .plait, .txtpb or .onnx file to train further, or layers in quotes:
  F:100       100 fully connected units. Options: sigm (default), tanh, relu, softplus, bn, dropout:P
  F           The last layer, sized from the labels
  C:12@5x5    A convolution to 12 maps. Options: the activations, bn (batch norm), sc:N, stride:N, pad:N
  P:2x2       Pooling. Options: mean (default), max
  R:32        A residual block of 32 maps. Options: stride:N
  G           Pooling over a whole image or sequence. Options: mean (default), max
  LSTM:64     A recurrent layer, as is GRU:64. Options: bi (both directions), dropout:P
  A:200       An autoencoder, which needs no labels. Options: sparsity:P, dropout:P

Examples:
  plait train --data customers.csv --label churn
  plait train --data photos/ --model runs/pets --freeze body
  plait train --model 'C:12@9x9 P:2x2,max F' --epochs 3
  plait train --model 'F:32,relu F' --data flowers.csv --label species --optimizer lbfgs)";

void train_model(const Arguments& arguments) { run_experiment(training_recipe(), arguments); }

}  // namespace

Command train_command() {
  return {.syntax = {"train", {}, experiment_options(training_recipe())},
          .summary = "Train a network that suits the data, one of your own design, or a saved one further",
          .details = kTrainDetails,
          .action = train_model};
}

}  // namespace plait::cli
