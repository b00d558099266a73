#include "plait/models/steps.h"

namespace plait {
namespace {

Model run_self_taught(Context& context) {
  Dataset all = context.data();
  all.test = {};
  const int64_t classes = std::ssize(all.classes);
  const std::vector<std::string> labelled = labelled_classes(context, all, classes - 1);
  const std::vector<std::string> others(all.classes.begin() + std::ssize(labelled), all.classes.end());

  Dataset halves = select_classes(all, labelled);
  const int64_t rows = halves.train.rows();
  if (rows < 2) fail("the labelled classes have too few rows");
  halves.test = halves.train.slice(rows / 2, rows);
  halves.train = halves.train.slice(0, rows / 2);
  context.note(text("Learns features from the classes ", join(others, ", "), ". Of the training rows of ",
                    join(labelled, ", "), ", the first half trains the classifier and the second tests it."));

  const Split data = context.split(halves);
  Split unlabelled{.train = {select_classes(all, others).train.x}, .schema = data.schema, .raw = data.raw};
  if (data.preparation) unlabelled = context.prepare("unlabelled", unlabelled, data.preparation);
  const Model autoencoder = train_autoencoder(context, unlabelled);
  show_filters(context, autoencoder["encoder.weights"], data.example(), "The features of the unlabelled classes");

  const Split codes = context.prepare("features", data, trained_formula(autoencoder, autoencoder.graph()["codes"]));
  const Model classifier = train_softmax(context, codes);
  report_scores(context, classifier, codes);
  return codes.for_raw_examples(classifier);
}

const RegisteredRecipe kSelfTaught({
    .name = "self-taught",
    .summary = "Features learned from unlabelled digits 5-9 classify the digits 0-4",
    .data = DataKind::labelled_images,
    .options = Options{examples_option(), labelled_classes_option(), all_iterations_option()} +
               autoencoder_options(digit_autoencoder_defaults(200), "autoencoder") +
               unused_by({"unlabelled", "autoencoder", "features"},
                         {decay_option(1e-4), iterations_option(100, "softmax")}),
    .run = run_self_taught,
    .problems =
        [](uint64_t seed) {
          return std::vector{autoencoder_problem(seed), softmax_problem(seed, {5}, std::identity())};
        },
    .spreads = true,
});

}  // namespace
}  // namespace plait
