#include "plait/models/features.h"
#include "plait/models/preprocess.h"
#include "plait/models/recipes/shared/update_options.h"
#include "plait/models/steps.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

struct NorbNetwork {
  int64_t maps = 6;
  int64_t second_maps = 16;
  int64_t reads = 4;
  int64_t window = 5;
  int64_t pool = 2;
  double deviation = 0.01;
  bool bias = false;
};

Graph norb_graph(const Value& x, int64_t classes, const NorbNetwork& net, Random random) {
  ConvLayerOptions options{.bias = net.bias, .weights = init::normal(net.deviation)};
  const Value first = subsample(tanh(conv(x, "c1", net.maps, net.window, options)), "s2", net.pool);
  options.sliding.connections = random_connections(net.maps, net.second_maps, net.reads, random);
  const Value second = subsample(tanh(conv(first, "c3", net.second_maps, net.window, options)), "s4", net.pool);
  const Value logits = dense(second, "softmax", classes, {.weights = options.weights});
  return mark_classifier({logits, softmax_cross_entropy(logits, labels_for(x))});
}

NorbNetwork chosen_network(Context& context, const Dims& image) {
  context.prefer("reads", std::min(NorbNetwork().reads, context.integer("maps")));
  context.limit("reads", context.integer("maps"), "the first layer has so many maps");
  const NorbNetwork net{context.integer("maps"),   context.integer("second-maps"), context.integer("reads"),
                        context.integer("window"), context.integer("pool"),        context.real("deviation"),
                        context.flag("bias")};
  const auto after_layer = [&](int64_t side) { return (side - net.window + 1) / net.pool; };
  if (after_layer(after_layer(std::min(image[0], image[1]))) < 1) {
    fail("normalized images of ", image[0], "x", image[1], " are too small for this ", Setting{"window"}, " and ",
         Setting{"pool"});
  }
  return net;
}

void train_norb(Context& context, const Model& model, const Split& data) {
  const int64_t epochs = context.integer("epochs");
  const int64_t rows = context.integer("batch");
  if (context.word("optimizer") == "adam") {
    context.fit("training", model, data, with_update_options(context, model, Adam{epochs, rows, context.word("rate")}));
    return;
  }
  const int64_t searches = context.integer("iterations");
  const int64_t first_epochs = std::min(epochs, context.integer("softmax-epochs"));
  const std::vector<Value> softmax{model.graph()["softmax.weights"], model.graph()["softmax.bias"]};
  if (first_epochs > 0)
    context.fit("softmax", model, data, MinibatchCg{first_epochs, rows, searches}, {.trained = softmax});
  if (epochs > first_epochs) context.fit("training", model, data, MinibatchCg{epochs - first_epochs, rows, searches});
}

Model run_norb(Context& context) {
  const Split images = context.split();
  const Formula normalized = [side = context.integer("contrast-window"), sigma = context.real("contrast-sigma")](
                                 const Value& x) { return normalize_contrast(standardize_each(x), side, sigma); };
  const int64_t channels = images.image()[2];
  const Split data = context.prepare("normalization", images, normalized);
  const NorbNetwork net = chosen_network(context, data.image());
  const Model model(norb_graph(input_like(data.train.x), data.classes(), net, context.random("connections")),
                    context.model_options());
  train_norb(context, model, data);

  context.report([=, &context] {
    const Tensor shown = context.gathered(data.train.x.slice(0, std::min<int64_t>(36, data.train.rows())));
    context.picture({"normalized", "Images after contrast normalization", mosaic_of_rows(shown, data.image())});
  });
  show_filters(context, model["c1.weights"], {net.window, net.window, channels}, "The first layer's filters");
  report_scores(context, model, data);
  return data.for_raw_examples(model);
}

std::vector<Problem> norb_problems(uint64_t seed) {
  const NorbNetwork net{.maps = 3, .second_maps = 4, .reads = 2, .window = 3, .deviation = 0.2, .bias = true};
  return {random_problem(norb_graph(input_of({10, 10, 1}), kCheckedClasses, net, Random(seed)), seed)};
}

const RegisteredRecipe kNorb({
    .name = "norb",
    .summary = "A convolutional net on contrast-normalized toys, by CG on minibatches",
    .data = DataKind::labelled_images,
    .options = Options{examples_option(),
                       count_option("contrast-window", 5, "The side of the Gaussian in contrast normalization; odd"),
                       real_option("contrast-sigma", 1.59, "That Gaussian's deviation", kPositive)} +
               unused_by({"normalization"},
                         {count_option("maps", NorbNetwork().maps, "The first layer's maps"),
                          count_option("second-maps", NorbNetwork().second_maps, "The second layer's maps"),
                          count_option("reads", NorbNetwork().reads, "The first-layer maps that each of those reads"),
                          count_option("window", NorbNetwork().window, "The side of a filter"),
                          count_option("pool", NorbNetwork().pool, "The side of a subsampling window"),
                          real_option("deviation", NorbNetwork().deviation, "Of the first weights", kPositive),
                          flag_option("bias", "Give the convolutions biases"),
                          choice_option("optimizer", "cg", "adam trains all layers from the start, and does better",
                                        {"cg", "adam"}),
                          count_option("epochs", 20, "Passes over the rows"),
                          count_option("softmax-epochs", 6, "How many of those train the softmax alone, for cg", 0),
                          count_option("batch", 100, "Rows in a batch"),
                          count_option("iterations", 3, "CG line searches on each batch"),
                          rate_option("0.004,cosine", "For adam")}) +
               unused_by({"normalization"}, update_options()),
    .run = run_norb,
    .problems = norb_problems,
    .spreads = true,
});

}  // namespace
}  // namespace plait
