// These recipes are layer signatures with their settings. Each could as well be given to `plait train`.

#include "plait/models/recipes/train/training_recipe.h"

namespace plait {
namespace {

const RegisteredRecipe kCnn(signature_recipe(
    "cnn", "One convolution with mean pooling, by SGD with momentum", DataKind::labelled_images,
    {{"model", "C:20@9x9 P:2x2 F"}, {"batch", "256"}, {"rate", "0.1,0.5@1"}, {"weight-decay", "0"}, {"epochs", "3"}}));

const RegisteredRecipe kSgdMlp(signature_recipe("sgd-mlp", "Two sigmoid layers, by SGD with momentum",
                                                DataKind::labelled_images,
                                                {{"model", "F:200 F:100 F"}, {"rate", "0.1,0.5@3"}, {"epochs", "15"}}));

const RegisteredRecipe kSgdCnn(
    signature_recipe("sgd-cnn", "One convolution with max pooling, by SGD with momentum", DataKind::labelled_images,
                     {{"model", "C:12@9x9 P:2x2,max F"}, {"rate", "0.1"}, {"weight-decay", "1e-05"}, {"epochs", "3"}}));

const RegisteredRecipe kSgdLenet(signature_recipe(
    "sgd-lenet", "A LeNet with sparsely connected maps, by SGD with momentum", DataKind::labelled_images,
    {{"model", "C:12@5x5,relu P:2x2 C:24@5x5,sc:6,relu P:2x2 F:30,relu F"},
     {"rate", "0.1,0.316@5"},
     {"momentum", "0.9,0.95@3001,0.99@6001"},
     {"epochs", "20"}}));

const RegisteredRecipe kSgdAutoencoder(signature_recipe("sgd-autoencoder",
                                                        "An autoencoder with a ReLU decoder, by SGD with momentum",
                                                        DataKind::images,
                                                        {{"model", "A:200"}, {"rate", "0.1,0.5@4"}, {"epochs", "10"}}));

const RegisteredRecipe kBestDigits(signature_recipe(
    "best-digits", "The most accurate here: two convolutions on shifted digits, by Adam", DataKind::labelled_images,
    {{"model", "C:16@5x5,relu P:2x2,max C:48@5x5,relu P:2x2,max F:128,relu,dropout:0.2 F"},
     {"optimizer", "adam"},
     {"rate", "0.004,cosine"},
     {"weight-decay", "0"},
     {"shift", "2"},
     {"epochs", "10"}}));

}  // namespace
}  // namespace plait
