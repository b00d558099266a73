// These recipes train autoencoders on patches, and classifiers on their features at every place in an image.

#include <cmath>

#include "plait/models/features.h"
#include "plait/models/pca.h"
#include "plait/models/preprocess.h"
#include "plait/models/steps.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

/// The encoder of an autoencoder of raw patches, with its preprocessing folded in.
PatchFilters encoder_filters(const Model& autoencoder) {
  const Value codes = autoencoder.graph().find("codes");
  const Value x = examples_input(autoencoder.graph());
  if (!codes || !codes.is(sigmoid_op()) || x.rank() != 4) fail("the model is no autoencoder of patches");
  const Dims patch{x.shape().fixed(1), x.shape().fixed(2), x.shape().fixed(3)};
  return fold_into_filters(trained_formula(autoencoder, codes.input(0)), patch, autoencoder.options().execution);
}

/// Reads the encoder from the UFLDL tutorial's STL10Features.mat. MATLAB stores a patch with its axes in the reverse of
/// our order.
PatchFilters tutorial_filters(const Archive& file, int64_t channels) {
  const Tensor theta = file.tensor("optTheta").reshaped({-1});
  const Tensor mean_patch = file.tensor("meanPatch").reshaped({-1});
  const int64_t inputs = mean_patch.size();
  const int64_t hidden = (theta.size() - inputs) / (2 * inputs + 1);
  const int64_t side = std::llround(std::sqrt(static_cast<double>(inputs) / static_cast<double>(channels)));
  if (hidden < 1 || theta.size() != hidden * (2 * inputs + 1) + inputs) fail("optTheta does not fit meanPatch");
  if (side * side * channels != inputs)
    fail("its patches of ", inputs, " numbers are not squares of ", channels, " channels");
  const Formula encoder = [&](const Value& x) {
    Graph graph = x.graph();
    const Value centred = flatten(transpose(x, {0, 3, 2, 1})) - graph.constant(mean_patch);
    const Value whitened = matmul(centred, graph.constant(file.tensor("ZCAWhite")), {.transpose_b = true});
    return matmul(whitened, graph.constant(theta.slice(0, inputs * hidden).reshaped({inputs, hidden}))) +
           graph.constant(theta.slice(2 * inputs * hidden, (2 * inputs + 1) * hidden));
  };
  return fold_into_filters(encoder, {side, side, channels});
}

PatchFilters filters_from_file(Context& context, const Dims& image) {
  const std::string path = context.word("features");
  return with_context(path, [&] {
    const auto file = context.session().files.find(path);
    if (file == context.session().files.end()) fail("the file has not been read into the session");
    const Model* model = std::get_if<Model>(&file->second);
    PatchFilters found =
        model != nullptr ? encoder_filters(*model) : tutorial_filters(std::get<Archive>(file->second), image[2]);
    const Tensor& filters = found.filters;
    if (filters.dim(0) > image[0] || filters.dim(1) > image[1] || filters.dim(2) != image[2]) {
      fail("its filters, ", to_string(filters.dims()), ", do not fit images of ", to_string(image));
    }
    return found;
  });
}

void show_patch_filters(Context& context, const Tensor& filters) {
  show_filters(context, filters, {filters.dim(0), filters.dim(1), filters.dim(2)},
               "The features, as filters of raw pixels");
}

Split whitened_patches(Context& context, const Tensor& images) {
  const Split patches = cut_patches(context, images);
  const Pca pca = context.once("components", [&] { return Pca(patches.train.x, {true, context.session().execution}); });
  const double epsilon = context.real("epsilon");
  return context.prepare("whitening", patches, [=](const Value& x) { return pca.zca(x, epsilon); });
}

Model run_linear_decoder(Context& context) {
  const Split patches = whitened_patches(context, context.data().train.x);
  const Model autoencoder = train_autoencoder(context, patches, Activation::linear);
  const Model whole = patches.for_raw_examples(autoencoder);
  context.report([=, &context] { show_patch_filters(context, encoder_filters(whole).filters); });
  show_reconstructions(context, autoencoder, patches, patches.schema.example);
  report_scores(context, autoencoder, patches);
  return whole;
}

Split pooled_features(Context& context, const Split& images, const PatchFilters& encoder) {
  show_patch_filters(context, encoder.filters);
  const int64_t pool = context.integer("pool");
  return context.prepare("features", images, [=](const Value& x) {
    return convolved_features(x, x.graph().constant(encoder.filters), x.graph().constant(encoder.bias), pool);
  });
}

PatchFilters colour_filters(Context& context, const Split& images) {
  if (context.given("features")) {
    PatchFilters found = filters_from_file(context, images.image());
    choose_pool(context, images, found.filters.dim(0), 3);
    return found;
  }
  choose_pool(context, images, context.integer("patch"), 3);
  const Split patches = whitened_patches(context, images.train.x);
  return encoder_filters(patches.for_raw_examples(train_autoencoder(context, patches, Activation::linear)));
}

Model run_conv_pool(Context& context) {
  const Split images = context.split();
  const Split features = pooled_features(context, images, colour_filters(context, images));
  const Model classifier = train_softmax(context, features);
  report_scores(context, classifier, features);
  return features.for_raw_examples(classifier);
}

Model run_digit_conv_pool(Context& context) {
  const Split images = context.split();
  choose_pool(context, images, context.integer("patch"), 2);
  const Model autoencoder = train_autoencoder(context, cut_patches(context, images.train.x));
  const Split features = pooled_features(context, images, encoder_filters(autoencoder));
  const Model classifier = train_perceptron(context, features, {context.integer("classifier-hidden")});
  report_scores(context, classifier, features, /*each_class=*/true);
  return features.for_raw_examples(classifier);
}

Problem pooled_features_problem(uint64_t seed) {
  return softmax_problem(seed, {7, 7, 3}, [](const Value& x) {
    const Value filters = x.graph().parameter("filters", {2, 2, 3, 4}, init::glorot);
    return convolved_features(x, filters, x.graph().parameter("bias", {4}, init::zeros), 3);
  });
}

Options linear_decoder_options(const std::string& phase) {
  const SparseAutoencoderOptions defaults{.hidden = 400, .sparsity = 0.035, .decay = 3e-3, .sparsity_weight = 5};
  return patch_options(8, 100'000) +
         unused_by({"components"}, {real_option("epsilon", 0.1, "Added to each variance in ZCA whitening")}) +
         unused_by({"components", "whitening"}, autoencoder_options(defaults, phase));
}

const RegisteredRecipe kLinearDecoder({
    .name = "linear-decoder",
    .summary = "A sparse autoencoder with a linear output learns colour edges from whitened patches",
    .data = DataKind::images,
    .options = linear_decoder_options(""),
    .run = run_linear_decoder,
    .problems = [](uint64_t seed) { return std::vector{autoencoder_problem(seed, Activation::linear)}; },
    .spreads = true,
});

const RegisteredRecipe kConvPool({
    .name = "conv-pool",
    .summary = "The linear decoder's features, convolved and pooled, classify photographs",
    .data = DataKind::labelled_images,
    .options =
        Options{examples_option(),
                all_iterations_option(),
                {.name = "features",
                 .type = Option::Type::file,
                 .help = "A saved linear-decoder, or the tutorial's STL10Features.mat, in place of training one"}} +
        linear_decoder_options("autoencoder") +
        unused_by({"components", "whitening", "autoencoder"},
                  Options{pool_option(19, "a third")} +
                      unused_by({"features"}, {decay_option(1e-4), iterations_option(200, "softmax")})),
    .run = run_conv_pool,
    .problems =
        [](uint64_t seed) {
          return std::vector{autoencoder_problem(seed, Activation::linear), pooled_features_problem(seed)};
        },
    .spreads = true,
});

const RegisteredRecipe kDigitConvPool({
    .name = "digit-conv-pool",
    .summary = "An autoencoder's features, convolved and pooled, feed a network with one hidden layer",
    .data = DataKind::labelled_images,
    .options =
        Options{examples_option(), all_iterations_option()} + patch_options(15, 10'000) +
        autoencoder_options({.hidden = 100, .sparsity = 0.05, .decay = 1e-3, .sparsity_weight = 0.5}, "autoencoder") +
        unused_by({"autoencoder"}, {pool_option(7, "half")}) +
        unused_by({"autoencoder", "features"}, {count_option("classifier-hidden", 100, "The classifier's hidden units"),
                                                decay_option(1e-5), iterations_option(400, "classifier")}),
    .run = run_digit_conv_pool,
    .problems =
        [](uint64_t seed) {
          return std::vector{autoencoder_problem(seed), pooled_features_problem(seed),
                             perceptron_problem(seed, {5}, kCheckedClasses)};
        },
    .spreads = true,
});

}  // namespace
}  // namespace plait
