#include "plait/frontends/cli/arguments/recipe_inputs.h"

#include "plait/frontends/cli/arguments/model_files.h"
#include "plait/frontends/cli/arguments/shared_options.h"
#include "plait/frontends/data/arrays.h"
#include "plait/models/roles.h"
#include "plait/models/signature.h"
#include "plait/models/text/language_model.h"

namespace plait::cli {
namespace {

std::variant<Model, Archive> read_model_or_arrays(const std::string& path, const ModelOptions& options) {
  if (names_model(path)) return open_model(path, options);
  Archive archive;
  for (const NamedArray& array : read_arrays(path)) archive.tensors[array.name] = array.tensor;
  return archive;
}

/// Adds advice to `check_signature`, since a signature without its quotes arrives as a sweep over its layers.
LabelUse check_signature_among(const std::string& word, size_t model_count) {
  try {
    return check_signature(word);
  } catch (const UsageError& error) {
    const bool unquoted = model_count > 1 && word.find(' ') == std::string::npos;
    fail_usage(error.what(), unquoted ? "; a signature of several layers needs quotes around it" : "");
  }
}

}  // namespace

RecipeInputs read_recipe_inputs(const Recipe& recipe, const Arguments& arguments) {
  const ModelOptions options = model_options_of(arguments);
  RecipeInputs inputs;
  for (const Option& option : recipe.options) {
    if (option.type != Option::Type::file) continue;
    for (const std::string& path : arguments.values(option.name)) {
      inputs.files.emplace(path, read_model_or_arrays(path, options));
    }
  }
  bool labelled = recipe.data == DataKind::labelled_images || recipe.data == DataKind::regression;
  const Words models = arguments.values("model");
  if (&recipe == &training_recipe() && models.empty()) labelled = true;
  for (const std::string& word : models) {
    if (names_model(word)) {
      const auto sizes = [&](const std::string& /*input*/, const Dims& declared) {
        return sizes_from_data(DataSource(arguments), declared);
      };
      const Model model = open_model(word, options, {.sizes = sizes});
      if (is_language_model(model)) fail(word, " is a language model, which only 'plait run char-gpt' trains");
      inputs.files.emplace(word, model);
      inputs.schema = schema_of(model);
      inputs.schema->takes_other_labels = true;
      // Names that the user gives to the model's own outputs are no reason for a new head.
      const Words classes = stated_meaning(arguments).classes;
      if (!classes.empty() && classes.size() == inputs.schema->classes.size()) {
        inputs.schema->classes = classes;
        set_schema(model, *inputs.schema);
      }
      labelled |= needs_labels(model.graph());
    } else {
      labelled |= check_signature_among(word, models.size()) == LabelUse::required;
    }
  }
  if (labelled) inputs.label_use = LabelUse::required;
  return inputs;
}

LabelUse check_signature(const std::string& word) {
  try {
    return Signature(word).supervised() ? LabelUse::required : LabelUse::ignored;
  } catch (const Error& error) {
    std::error_code ignored;
    if (word.find('/') != std::string::npos || std::filesystem::exists(word, ignored)) refuse_as_model(word);
    fail_usage("--model: ", error.what());
  }
}

}  // namespace plait::cli
