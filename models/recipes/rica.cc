// These recipes train reconstruction ICA (RICA) on patches of digits, alone and as the features of a classifier.

#include "plait/models/features.h"
#include "plait/models/ica.h"
#include "plait/models/pca.h"
#include "plait/models/preprocess.h"
#include "plait/models/steps.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

Graph rica_graph(const Value& x, const RicaOptions& options) {
  const Ica components = rica(x, options);
  x.graph().name("unit_filters", components.filters);
  const Value reconstruction = matmul(components.codes, components.filters, {.transpose_b = true});
  return mark_autoencoder({components.codes, reconstruction, components.loss}, x);
}

struct TrainedRica {
  Formula whitening;
  Split patches;
  Model model;
  Tensor filters;
};

TrainedRica train_rica(Context& context, const Tensor& images) {
  const Split raw = cut_patches(context, images);
  const Pca pca = context.once("components", [&] {
    return Pca(evaluate([](const Value& x) { return centre(x); }, raw.train.x, context.model_options()),
               {false, context.session().execution});
  });
  const Formula whitening = [=, epsilon = context.real("whitening-epsilon")](const Value& x) {
    return pca.zca(centre(x), epsilon);
  };
  const Split patches = context.prepare("whitening", raw, [=](const Value& x) { return unit_length(whitening(x)); });
  const RicaOptions options{context.integer("features"), context.real("sparsity-weight"), context.real("epsilon")};
  const Model model = train_lbfgs(context, "rica", rica_graph(input_like(patches.train.x), options), patches);
  const Tensor filters = model.eval(model.graph()["unit_filters"]);
  show_filters(context, filters, raw.image(), "The filters of ZCA-whitened patches");
  return {whitening, patches, model, filters};
}

Model run_rica(Context& context) {
  const TrainedRica trained = train_rica(context, context.data().train.x);
  show_reconstructions(context, trained.model, trained.patches, trained.patches.schema.example);
  report_scores(context, trained.model, trained.patches);
  return trained.patches.for_raw_examples(trained.model);
}

/// Takes two blocks from the end of the training rows: the first trains the classifier, and the second tests it.
Dataset labelled_blocks(Context& context, Dataset data, int64_t block) {
  const int64_t rows = data.train.rows();
  data.test = data.train.slice(rows - block, rows);
  data.train = data.train.slice(rows - 2 * block, rows - block);
  data = select_classes(data, labelled_classes(context, data, std::ssize(data.classes)));
  context.note(text("Learns features from the first ", rows - block, " training rows. The classes ",
                    join(data.classes, ", "), " among the last ", block,
                    " of those train the classifier, and among the ", block, " after them test it."));
  return data;
}

Model run_rica_self_taught(Context& context) {
  const Dataset all = context.data();
  const int64_t rows = all.train.rows();
  context.prefer("labelled-rows", std::max<int64_t>(rows / 12, 1));
  context.limit("labelled-rows", rows / 2, "as many again are needed to test on");
  const int64_t block = context.integer("labelled-rows");
  const Split images = context.split(labelled_blocks(context, all, block));
  choose_pool(context, images, context.integer("patch"), 4);

  const TrainedRica trained = train_rica(context, all.train.x.slice(0, rows - block));
  const Formula encoder = [&](const Value& x) {
    return matmul(trained.whitening(x), x.graph().constant(trained.filters));
  };
  const Tensor filters =
      fold_into_filters(encoder, trained.patches.schema.example, context.session().execution).filters;
  const Formula energy = [=, pool = context.integer("pool"), epsilon = context.real("pool-epsilon")](const Value& x) {
    return pooled_energy(x, x.graph().constant(filters), pool, epsilon);
  };
  const Split features = context.prepare("features", images, energy);
  const Model classifier = train_softmax(context, features);
  report_scores(context, classifier, features);
  return features.for_raw_examples(classifier);
}

Problem rica_problem(uint64_t seed) {
  return random_problem(rica_graph(input_of({9}), {.features = 5, .sparsity_weight = 0.1}), seed);
}

Problem pooled_energy_problem(uint64_t seed) {
  return softmax_problem(seed, {6, 6, 1}, [](const Value& x) {
    return pooled_energy(x, x.graph().parameter("filters", {3, 3, 1, 4}, init::glorot), 2, 1e-2);
  });
}

Options rica_options(int64_t patches, int64_t features, const std::string& phase) {
  const RicaOptions usual;
  return patch_options(9, patches) +
         unused_by({"components"},
                   {real_option("whitening-epsilon", 1e-4, "Added to each variance in ZCA whitening")}) +
         unused_by({"components", "whitening"},
                   {count_option("features", features, "The number of filters"),
                    real_option("sparsity-weight", usual.sparsity_weight, "The weight of the sparsity penalty, lambda"),
                    real_option("epsilon", usual.epsilon, "Smooths the sparsity penalty", kPositive),
                    iterations_option(500, phase)});
}

const RegisteredRecipe kRica({
    .name = "rica",
    .summary = "Reconstruction ICA learns edges from patches of digits",
    .data = DataKind::images,
    .options = rica_options(10'000, 50, ""),
    .run = run_rica,
    .problems = [](uint64_t seed) { return std::vector{rica_problem(seed)}; },
    .spreads = true,
});

const RegisteredRecipe kRicaSelfTaught({
    .name = "rica-self-taught",
    .summary = "RICA's features, convolved and pooled, classify the digits 0-4 from few labels",
    .data = DataKind::labelled_images,
    .options =
        Options{
            examples_option(), labelled_classes_option(),
            count_option(
                "labelled-rows", 5000,
                "The rows among which the classifier trains, and as many for its test. Unless given, a twelfth of all"),
            all_iterations_option()} +
        rica_options(200'000, 32, "rica") +
        unused_by({"components", "whitening", "rica"},
                  Options{pool_option(5, "a quarter"),
                          real_option("pool-epsilon", 1e-2, "Added to a window's sum of squares", kPositive)} +
                      unused_by({"features"}, {decay_option(1e-4), iterations_option(300, "softmax")})),
    .run = run_rica_self_taught,
    .problems =
        [](uint64_t seed) {
          return std::vector{rica_problem(seed), pooled_energy_problem(seed)};
        },
    .spreads = true,
});

}  // namespace
}  // namespace plait
