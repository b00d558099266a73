#include "plait/frontends/cli/arguments/data_source.h"
#include "plait/frontends/cli/arguments/model_files.h"
#include "plait/frontends/cli/arguments/shared_options.h"
#include "plait/frontends/cli/commands/commands.h"
#include "plait/frontends/cli/experiment/metrics.h"
#include "plait/frontends/cli/terminal/console.h"
#include "plait/frontends/data/recipe_data.h"
#include "plait/models/score.h"
#include "plait/models/text/language_model.h"

namespace plait::cli {
namespace {

constexpr size_t kMaxConfusionColumns = 40;

/// A row for each class: its size and accuracy, and how often it was taken for each class, if those are few enough.
std::string class_table(const Score& result, const Words& classes) {
  const bool with_confusion = classes.size() <= kMaxConfusionColumns;
  Rows rows = {{"class", "rows", "accuracy"}};
  if (with_confusion) {
    rows[0].emplace_back("  taken for");
    rows[0].insert(rows[0].end(), classes.begin(), classes.end());
  }
  for (int64_t index = 0; index < std::ssize(classes); ++index) {
    rows.push_back({classes[index], std::to_string(result.class_rows[index]),
                    reading_of({"accuracy", result.class_accuracy[index]}), ""});
    if (!with_confusion) continue;
    const Tensor counts = result.confusion.slice(index, index + 1);
    for (const int64_t count : counts.span<int64_t>()) rows.back().push_back(std::to_string(count));
  }
  return tabulate(rows, 1);
}

void add_figures(Metrics& metrics, const std::string& prefix, const Score& result) {
  metrics.push_back({prefix + "loss", result.loss});
  if (result.accuracy) metrics.push_back({prefix + "accuracy", *result.accuracy});
  if (result.rmse) metrics.push_back({prefix + "rmse", *result.rmse});
  metrics.push_back({prefix + "rows", result.rows});
}

void evaluate_on_text(const Model& model, const std::string& path, const Arguments& arguments) {
  if (path.empty()) fail_usage("a language model is scored on a text: plait eval MODEL FILE");
  if (arguments.has("part")) fail_usage("a text is scored whole, so --part does not apply");
  const Tensor bytes = read_text(path).train.x;
  const double loss = with_context(path, [&] { return text_loss(model, as_text(bytes)); });
  print_metrics({{"loss", loss}, {"data", path}}, "", arguments);
  print_profile(model.options().execution);
}

void evaluate_model(const Arguments& arguments) {
  const int64_t batch_rows = arguments.integer("batch", 1).value_or(0);
  const DataSource source(arguments, arguments.operand(1));
  const auto sizes = [&](const std::string& /*input*/, const Dims& declared) {
    return sizes_from_data(source, declared);
  };
  const Model model = open_model(arguments.operand(0), model_options_of(arguments), {.sizes = sizes});
  if (is_language_model(model)) return evaluate_on_text(model, source.path, arguments);
  const LabelUse label_use = needs_labels(model.graph()) ? LabelUse::required : LabelUse::ignored;
  const Dataset data = source.read_part(schema_of(model), label_use, arguments);

  const Score result = score(model, data.scored(), batch_rows);
  Metrics metrics;
  add_figures(metrics, "", result);
  if (data.held_out.count > 0) {
    print_note(
        "The model was trained on this data, so only the held_out figures say how it does on new rows; "
        "--part test scores just those rows.",
        arguments);
    add_figures(metrics, "held_out_", score(model, data.train.take(data.held_out.test_rows()), batch_rows));
  }
  metrics.push_back({"data", data.name});

  // A model that names no classes may have more outputs than the data has classes.
  Words classes = data.classes;
  while (classes.size() < result.class_accuracy.size()) classes.push_back(std::to_string(classes.size()));
  classes.resize(result.class_accuracy.size());
  for (size_t i = 0; i < classes.size() && arguments.has("json"); ++i) {
    metrics.push_back({"accuracy[" + classes[i] + "]", result.class_accuracy[i]});
  }
  print_metrics(metrics, classes.empty() ? "" : class_table(result, classes), arguments);
  print_profile(model.options().execution);
}

}  // namespace

Command eval_command() {
  const OptionGroup general = general_options({
      part_option(),
      {"batch", "N",
       "The rows to score at a time, which does not change the result (default: as many as fit a fixed amount of "
       "memory)"},
      json_option(),
      profile_option(),
  });
  return {.syntax = {"eval", {"MODEL", "[DATA]"}, {data_options(Parts::scored), general}},
          .summary = "Score a model: loss, accuracy and the confusion of classes",
          .details =
              "It scores the test part of the data if there is one, and else every row. On the model's own\n"
              "training data, it also gives the figures of the rows that were held out.",
          .action = evaluate_model};
}

}  // namespace plait::cli
