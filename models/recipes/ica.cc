#include "plait/models/ica.h"

#include "plait/models/orthonormal.h"
#include "plait/models/pca.h"
#include "plait/models/steps.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

Graph ica_graph(const Value& x, int64_t features, double epsilon) {
  const Ica components = ica(x, features, epsilon);
  Graph graph = x.graph();
  graph.output("codes", components.codes);
  graph.loss(components.loss);
  return graph;
}

Model run_ica(Context& context) {
  const Split patches = cut_patches(context, context.data().train.x);
  const Pca pca = context.once("components", [&] { return Pca(patches.train.x, {true, context.session().execution}); });
  // This whitening is ZCA except for a rotation, which orthonormal filters absorb. It leaves out the directions in
  // which the patches do not vary, where a filter could hide at no loss.
  const double epsilon = context.real("whitening-epsilon");
  const Split data =
      context.prepare("whitening", patches, [=](const Value& x) { return pca.whiten(x, pca.rank(), epsilon); });

  context.prefer("features", std::min<int64_t>(121, pca.rank()));
  context.limit("features", pca.rank(), "the patches vary in only so many directions");
  const int64_t features = context.integer("features");
  const Model model(ica_graph(input_like(data.train.x), features, context.real("epsilon")), context.model_options());
  Orthonormalizer orthonormalize(pca.rank(), features, context.model_options());
  const ProjectedGradient method{.iterations = context.integer("iterations"),
                                 .project = [&](const Tensor& filters) { orthonormalize(filters); },
                                 .first_step = context.real("step")};
  context.fit("ica", model, data, method);

  context.report([&context, filters = model["filters"], pca, image = patches.image()] {
    context.metric("orthonormality_error", orthonormality_error(filters));
    const Formula in_pixels = [&](const Value& basis) {
      return matmul(slice(basis, 1, 0, pca.rank()), basis.graph().constant(filters));
    };
    show_filters(context, evaluate(in_pixels, pca.basis()), image, "The filters of ZCA-whitened patches");
  });
  report_scores(context, model, data);
  return data.for_raw_examples(model);
}

const RegisteredRecipe kIca({
    .name = "ica",
    .summary = "Independent component analysis finds orthonormal colour edges",
    .data = DataKind::images,
    .options = patch_options(8, 20'000) +
               unused_by({"components"}, {real_option("whitening-epsilon", 0, "Added to each variance in whitening")}) +
               unused_by({"components", "whitening"},
                         {count_option("features", 121,
                                       "The number of filters. Unless given, no more than the patches' rank"),
                          real_option("epsilon", 1e-6, "Smooths the absolute value", kPositive),
                          real_option("step", 0.1, "The first step's size", kPositive),
                          count_option("iterations", 2000, "Projected gradient steps")}),
    .run = run_ica,
    .problems = [](uint64_t seed) { return std::vector{random_problem(ica_graph(input_of({8}), 4, 1e-2), seed)}; },
    .spreads = true,
});

}  // namespace
}  // namespace plait
