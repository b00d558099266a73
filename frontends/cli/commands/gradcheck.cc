#include <algorithm>

#include "plait/frontends/cli/arguments/data_source.h"
#include "plait/frontends/cli/arguments/model_files.h"
#include "plait/frontends/cli/arguments/recipe_inputs.h"
#include "plait/frontends/cli/arguments/shared_options.h"
#include "plait/frontends/cli/commands/commands.h"
#include "plait/frontends/cli/experiment/metrics.h"
#include "plait/frontends/cli/terminal/console.h"
#include "plait/frontends/cli/terminal/words.h"
#include "plait/optim/gradient_check.h"

namespace plait::cli {
namespace {

constexpr double kDefaultTolerance = 1e-6;

constexpr const char* kGradcheckDetails =
    R"(It runs in float64 on a few rows. A smooth model gives a relative error under 1e-9; kinks, such as
those of relu and max pooling, can raise that to about 1e-7.)";

std::vector<Problem> problems_of(const std::string& word, const ModelOptions& options, const Arguments& arguments) {
  DataSource source(arguments);
  const Recipe* recipe = find_recipe(word);
  if (recipe != nullptr || names_model(word)) {
    if (!source.path.empty())
      print_note("A recipe or a saved model is checked on random rows, not on --data.", arguments);
    return recipe != nullptr ? recipe->problems(options.seed)
                             : std::vector{model_problem(open_model(word, options), options.seed)};
  }
  if (const auto hint = suggestion(word, recipe_names()); hint && word.find(':') == std::string::npos) {
    fail_usage("there is no recipe '", word, "'; ", *hint);
  }
  source.options.label_use = check_signature(word);
  if (source.path.empty()) return signature_problems(word, options.seed);
  source.options.parts = Parts::scored;
  const Dataset data = source.read();
  print_data_notes(data, arguments);
  return signature_problems(word, options.seed, &data);
}

void check_gradients(const Arguments& arguments) {
  if (!arguments.has("model")) fail_usage("gradcheck needs --model: a recipe, a layer signature or a model file");
  const double tolerance = arguments.amount("tolerance").value_or(kDefaultTolerance);
  const ModelOptions options = model_options_of(arguments);
  const std::vector<Problem> problems = problems_of(arguments.value("model"), options, arguments);

  Rows rows = {{"loss", "parameter", "gradient norm", "relative error"}};
  double worst = 0;
  for (size_t index = 0; index < problems.size(); ++index) {
    const GradientCheck check = check_gradient(problems[index].model, problems[index].feeds, {.seed = options.seed});
    for (const GradientCheck::Entry& entry : check.entries) {
      rows.push_back(
          {text(index + 1), entry.name, reading_of({"", entry.norm}), reading_of({"", entry.relative_error})});
    }
    worst = std::max(worst, check.relative_error);
  }
  print_metrics({{"relative_error", worst}}, tabulate(rows, 2), arguments);
  if (worst > tolerance) fail("the gradients differ by ", worst, ", which is above the tolerance of ", tolerance);
}

}  // namespace

Command gradcheck_command() {
  const OptionGroup general = general_options({
      {"model", "MODEL", "A recipe, a layer signature, or a .plait, .txtpb or .onnx file"},
      {"tolerance", "X", "The relative error above which the check fails (default: 1e-6)"},
      json_option(),
  });
  return {.syntax = {"gradcheck", {}, {general, data_options(Parts::scored, "random rows")}},
          .summary = "Compare a model's gradient with a numerical one",
          .details = kGradcheckDetails,
          .action = check_gradients};
}

}  // namespace plait::cli
