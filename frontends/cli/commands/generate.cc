#include <unistd.h>

#include "plait/frontends/cli/arguments/model_files.h"
#include "plait/frontends/cli/arguments/shared_options.h"
#include "plait/frontends/cli/commands/commands.h"
#include "plait/frontends/cli/terminal/console.h"
#include "plait/frontends/data/recipe_data.h"
#include "plait/models/experiment/options.h"
#include "plait/models/text/language_model.h"

namespace plait::cli {
namespace {

constexpr const char* kGenerateDetails =
    R"(The model is one that 'plait run char-gpt' saved. It prints the prompt, the new bytes and a line break.
The prompt may have any length. The model reads as much of its end as fits the context, and those
bytes must have occurred in the training text.)";

void generate_text(const Arguments& arguments) {
  if (arguments.has("prompt") && arguments.has("prompt-file")) fail_usage("give --prompt or --prompt-file, not both");
  const ModelOptions options = model_options_of(arguments);
  SamplingOptions sampling{.seed = options.seed};
  sampling.length = arguments.integer("length", 0, kMaxCount).value_or(sampling.length);
  sampling.temperature = arguments.amount("temperature").value_or(sampling.temperature);
  const Model model = open_model(arguments.operand(0), options);
  std::string whole =
      arguments.has("prompt-file") ? read_bytes(arguments.value("prompt-file")) : arguments.value("prompt");
  whole += continue_text(model, whole, sampling) + "\n";
  // A terminal would obey the control characters.
  print(isatty(STDOUT_FILENO) != 0 ? printable_lines(whole) : whole);
}

}  // namespace

Command generate_command() {
  const OptionGroup general = general_options({
      {"prompt", "TEXT", "The text to continue (default: none)"},
      {"prompt-file", "FILE", "A file that holds that text"},
      {"length", "N", "How many bytes to add (default: 500)"},
      {"temperature", "X", "Below 1, likely bytes are favoured; 0 always takes the likeliest (default: 1)"},
  });
  return {.syntax = {"generate", {"MODEL"}, {general}},
          .summary = "Continue a text with a language model",
          .details = kGenerateDetails,
          .action = generate_text};
}

}  // namespace plait::cli
