// A variational autoencoder (Kingma and Welling, 2014), with normal codes and Bernoulli pixels.

#include <cmath>

#include "plait/models/layers.h"
#include "plait/models/recipes/shared/adamw.h"
#include "plait/models/steps.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

struct VaeSizes {
  int64_t pixels;
  int64_t hidden;
  int64_t codes;
};

/// The logit of each pixel.
Value vae_decoder(const Value& codes, const VaeSizes& sizes) {
  return linear(relu(linear(codes, "decoder1", sizes.hidden)), "decoder2", sizes.pixels);
}

Graph vae_graph(const Value& images, const VaeSizes& sizes) {
  const Value x = flatten(images);
  const Value encoded = linear(relu(linear(x, "encoder1", sizes.hidden)), "encoder2", 2 * sizes.codes);
  const Value centre = slice(encoded, 1, 0, sizes.codes);
  const Value log_variance = slice(encoded, 1, sizes.codes);
  const auto decode = shared_layer([&](const Value& codes) { return vae_decoder(codes, sizes); });
  const Value logits = decode(centre + random_normal_like(centre) * exp(log_variance / 2));
  const Value divergence = sum(square(centre) + exp(log_variance) - log_variance - 1, {1}) / 2;

  Graph graph = images.graph();
  graph.output("codes", centre);
  graph.output("reconstruction", sigmoid(decode(centre)));
  // A pixel outside [0, 1] would let the loss fall without bound.
  graph.loss(binary_cross_entropy(logits, clip(x, 0, 1)) + mean(divergence));
  return graph;
}

Tensor decoded_pixels(const Model& vae, const VaeSizes& sizes, const Tensor& codes) {
  const Value input = input_like(codes);
  const Value pixels = sigmoid(vae_decoder(input, sizes));
  const Model decoder(input.graph(), vae.options());
  copy_shared_weights(vae, decoder);
  return decoder.eval(pixels, {{input, codes}});
}

/// Reports the pictures "samples" and "walk".
void show_decoded(Context& context, const Model& vae, const VaeSizes& sizes, const Split& data) {
  if (data.example().size() != 3) return;
  context.report([&context, model = vae.clone(), sizes, all = data.parts().back().second.x, image = data.image()] {
    constexpr int64_t kSamples = 64;
    constexpr int64_t kWalkLength = 12;
    const Tensor drawn({kSamples, sizes.codes});
    init::normal(1)(drawn, context.random("samples"));
    context.picture({"samples", "What the decoder makes of codes drawn from the prior",
                     mosaic_of_rows(decoded_pixels(model, sizes, drawn), image)});

    const Tensor pair = context.gathered(all.take(std::vector<int64_t>{0, all.rows() - 1}));
    const Tensor ends = model.eval(model.graph()["codes"], {{"x", pair}});
    const Tensor walk({kWalkLength, sizes.codes});
    for (int64_t i = 0; i < walk.size(); ++i) {
      const int64_t place = i / sizes.codes;
      const int64_t code = i % sizes.codes;
      walk.set(i,
               std::lerp(ends.at(code), ends.at(sizes.codes + code), static_cast<double>(place) / (kWalkLength - 1)));
    }
    context.picture({"walk", "A straight walk from one image's code to another's",
                     mosaic_of_versions({decoded_pixels(model, sizes, walk)}, image)});
  });
}

Model run_vae(Context& context) {
  const Split data = context.split(context.data(), Form::images);
  const VaeSizes sizes{data.train.x.row_size(), context.integer("hidden"), context.integer("codes")};
  const Model model = train_adamw(context, vae_graph(input_like(data.train.x), sizes), data);
  show_decoded(context, model, sizes, data);
  show_reconstructions(context, model, data, data.example());
  report_scores(context, model, data);
  return data.for_raw_examples(model);
}

const RegisteredRecipe kVae({
    .name = "vae",
    .summary = "A variational autoencoder that draws new images, by Adam",
    .data = DataKind::images,
    .options = Options{count_option("hidden", 400, "ReLU units in the encoder, and in the decoder"),
                       count_option("codes", 20, "The size of a code")} +
               epoch_options(10) + adamw_options(128, 3e-3, 0),
    .run = run_vae,
    .problems =
        [](uint64_t seed) {
          return std::vector{random_problem(vae_graph(input_of({3, 3, 1}), {9, 5, 2}), seed)};
        },
    .spreads = true,
});

}  // namespace
}  // namespace plait
