// These recipes train sparse autoencoders on patches of scenes and on whole digits.

#include "plait/models/preprocess.h"
#include "plait/models/steps.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

Model learn_and_show_autoencoder(Context& context, const Split& data, const Dims& example) {
  const Model model = train_autoencoder(context, data);
  show_filters(context, model["encoder.weights"], example, "The input that excites each hidden unit most");
  show_reconstructions(context, model, data, example);
  report_scores(context, model, data);
  return data.for_raw_examples(model);
}

Model run_sparse_autoencoder(Context& context) {
  const Split patches = cut_patches(context, context.data().train.x);
  const Formula clipped = patch_clipper(patches.train.x, context.real("clip"), context.session().execution);
  const Formula within_sigmoid = [=](const Value& x) { return 0.5 + 0.4 * clipped(x); };
  return learn_and_show_autoencoder(context, context.prepare("clipping", patches, within_sigmoid), patches.image());
}

Model run_digit_autoencoder(Context& context) {
  // A sigmoid decoder cannot give the negative numbers of a standardized array, so an array is scaled as pixels are.
  const Dataset all = context.data();
  const Split data = context.split(all, all.form == Form::array ? Form::images : all.form);
  return learn_and_show_autoencoder(context, data, data.example());
}

const RegisteredRecipe kSparseAutoencoder({
    .name = "sparse-autoencoder",
    .summary = "A sparse autoencoder learns edge filters from patches of natural scenes",
    .data = DataKind::scenes,
    .options = patch_options(8, 10'000) + Options{clip_option()} +
               unused_by({"clipping"},
                         autoencoder_options({.hidden = 25, .sparsity = 0.01, .decay = 1e-4, .sparsity_weight = 3})),
    .run = run_sparse_autoencoder,
    .problems = [](uint64_t seed) { return std::vector{autoencoder_problem(seed)}; },
    .spreads = true,
});

const RegisteredRecipe kDigitAutoencoder({
    .name = "digit-autoencoder",
    .summary = "A sparse autoencoder learns pen strokes from digits",
    .data = DataKind::images,
    .options = Options{examples_option(10'000)} + autoencoder_options(digit_autoencoder_defaults(196)),
    .run = run_digit_autoencoder,
    .problems = [](uint64_t seed) { return std::vector{autoencoder_problem(seed)}; },
    .spreads = true,
});

}  // namespace
}  // namespace plait
