#include "plait/models/recipes/train/training_recipe.h"

#include "plait/models/recipes/shared/update_options.h"
#include "plait/models/recipes/train/supervision.h"
#include "plait/models/recipes/train/trainers.h"
#include "plait/models/steps.h"

namespace plait {
namespace {

constexpr const char* kClassicAdamRate = "0.001";

/// The options of `training_recipe`, where those that it chooses have no default.
Options training_options() {
  Option decay = real_option(
      "weight-decay", 0,
      "Weight decay, lambda. Unless given, none with a decoupled decay or a model file whose loss has its own");
  decay.alias = "decay";
  Option validation =
      real_option("validation", 0, "The share of the training rows that picks the best epoch. 0 is none", kProbability);
  validation.default_value.clear();
  const Options own{
      text_option("model", "", "A layer signature, such as 'C:12@9x9 P:2x2,max F', or a model file to train further",
                  [](const std::string& value) { const Signature checked(value); }),
      examples_option(),
      choice_option("optimizer", "", "lbfgs and cg take all rows at once", {"sgd", "adam", "lbfgs", "cg"}),
      count_option("epochs", std::nullopt, "Passes over the rows, for sgd and adam"),
      count_option("iterations", std::nullopt,
                   "For lbfgs and cg, line searches: 100 unless given. Otherwise the most steps"),
      validation,
      count_option("patience", std::nullopt, "Stop after so many epochs without a lower validation loss. 0 is never",
                   0),
      count_option("folds", std::nullopt, "Also cross-validate, on so many parts of the training rows", 2),
      class_weights_option(),
      count_option("batch", std::nullopt, "Rows in a step"),
      rate_option("", "Without an optimizer, it is sgd's"),
      text_option("momentum", "", "For sgd: a number, then any later ones, each with its first step",
                  [](const std::string& value) { const Momentum checked(value); }),
      decay,
      text_option("freeze", "",
                  "Layers or parameters of a model file that are not to be trained, as in c1,f2.bias; body is all but "
                  "the last layer",
                  {}),
      count_option("shift", std::nullopt, "Move each training image at random by up to so many pixels", 0),
      real_option("sparsity-weight", RectifiedAutoencoderOptions().sparsity_weight,
                  "The weight of an A layer's sparsity penalty"),
  };
  Options options = own + update_options();
  for (Option& option : options) {
    if (classic_settings().contains(option.name)) option.default_value.clear();
  }
  return options;
}

/// The model file that the option "model" names, or null.
const Model* saved_model_of(const Context& context) {
  const auto file = context.session().files.find(context.values().at("model"));
  if (file == context.session().files.end()) return nullptr;
  if (!std::holds_alternative<Model>(file->second)) fail(file->first, " is not a model");
  return &std::get<Model>(file->second);
}

Model train_chosen_model(const Regime& regime, const Split& raw) {
  Context& context = regime.context();
  if (context.values().at("model").empty()) {
    return suits_conv_net(raw) ? train_conv_net(regime, raw) : train_table_net(regime, raw);
  }
  const std::string name = context.word("model");
  const Model* const saved = saved_model_of(context);
  return saved != nullptr ? train_further(regime, raw, *saved) : train_signature(regime, raw, Signature(name));
}

Model train_with_folds(Context& context, bool chooses) {
  const auto train = [chooses](Context& own, const Split& rows) {
    return train_chosen_model(Regime(own, chooses), rows);
  };
  Split raw = context.raw_split(context.data());
  if (const Model* const saved = saved_model_of(context)) raw = with_classes_of(*saved, raw);
  if (const std::optional<int64_t> folds = context.optional_integer("folds"))
    context.cross_validate(raw, *folds, train);
  return train(context, raw);
}

}  // namespace

Recipe signature_recipe(std::string name, std::string summary, DataKind data, const Choices::Values& defaults) {
  Choices::Values usual = defaults;
  usual.insert(classic_settings().begin(), classic_settings().end());
  Options options = training_options();
  for (Option& option : options) {
    if (usual.contains(option.name)) option.default_value = usual.at(option.name);
  }
  const auto train = [usual_optimizer = usual["optimizer"]](Context& context) {
    if (const std::string optimizer = context.word("optimizer"); optimizer != usual_optimizer) {
      context.prefer("rate", optimizer == "adam" ? kClassicAdamRate : classic_settings().at("rate"));
    }
    return train_with_folds(context, false);
  };
  return {.name = std::move(name),
          .summary = std::move(summary),
          .data = data,
          .options = options,
          .run = train,
          .problems = [model = usual["model"]](uint64_t seed) { return signature_problems(model, seed); },
          .spreads = true};
}

const Recipe& training_recipe() {
  constexpr const char* kSummary = "Train a network that suits the data, a layer signature or a saved model";
  static const Recipe kClassic = signature_recipe("train", kSummary, DataKind::any, {});
  static const Recipe kRecipe{.name = "train",
                              .summary = kSummary,
                              .options = training_options(),
                              .run = [](Context& context) { return train_with_folds(context, true); },
                              .spreads = true,
                              .predecessor = &kClassic};
  return kRecipe;
}

}  // namespace plait
