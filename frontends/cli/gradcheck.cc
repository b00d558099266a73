#include <algorithm>

#include "plait/frontends/cli/commands.h"
#include "plait/frontends/cli/console.h"
#include "plait/frontends/cli/data_source.h"
#include "plait/frontends/cli/metrics.h"
#include "plait/frontends/cli/model_files.h"
#include "plait/frontends/cli/shared_options.h"
#include "plait/frontends/cli/words.h"
#include "plait/optim/gradient_check.h"

namespace plait::cli {
namespace {

constexpr double kDefaultTolerance = 1e-6;

constexpr const char* kGradcheckDetails =
    R"(It runs in float64 on a few random rows. A smooth model gives a relative error under 1e-9; kinks, such as
those of relu and max pooling, can raise that to about 1e-7.)";

std::vector<Problem> problems_of(const std::string& word, const ModelOptions& options) {
  if (const Recipe* recipe = find_recipe(word)) return recipe->problems(options.seed);
  if (names_model(word)) return {model_problem(open_model(word, options), options.seed)};
  if (const auto hint = suggestion(word, recipe_names())) fail_usage("there is no recipe '", word, "'; ", *hint);
  check_signature(word);
  return signature_problems(word, options.seed);
}

void check_gradients(const Arguments& arguments) {
  if (!arguments.has("model")) fail_usage("gradcheck needs --model: a recipe, a layer signature or a model file");
  const double tolerance = arguments.amount("tolerance").value_or(kDefaultTolerance);
  const ModelOptions options = model_options_of(arguments);
  const std::vector<Problem> problems = problems_of(arguments.value("model"), options);
  if (arguments.has("data")) print_note("The check runs on random rows, so --data is not read.", arguments);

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
      {"data", "PATH", "Accepted as by the other commands, but not read"},
      json_option(),
  });
  return {.syntax = {"gradcheck", {}, {general}},
          .summary = "Compare a model's gradient with a numerical one",
          .details = kGradcheckDetails,
          .action = check_gradients};
}

}  // namespace plait::cli
