// These recipes find the principal components of, and whiten, points in the plane and patches.

#include "plait/models/pca.h"

#include <cmath>

#include "plait/models/preprocess.h"
#include "plait/models/steps.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

Model pca_model(Context& context, const Pca& pca, const Split& data, int64_t components) {
  const double epsilon = context.real("epsilon");
  const Value x = input_like(data.train.x);
  const int64_t size = data.train.x.row_size();
  const Value codes = pca.rotate(x, components);
  Graph graph = mark_autoencoder({codes, pca.restore(codes)}, x);
  graph.output("rotated", pca.rotate(x, size));
  graph.output("pca_whitened", pca.whiten(x, size, epsilon));
  graph.output("zca_whitened", pca.zca(x, epsilon));
  return Model(graph, context.model_options());
}

Plot scatter_plot(std::vector<Series> series) {
  return {
      .x_label = "first coordinate", .y_label = "second coordinate", .series = std::move(series), .equal_axes = true};
}

/// A line from the mean along a component, two deviations long.
Series component_line(const Pca& pca, int64_t component) {
  const Tensor coordinates({2, 2});
  coordinates.set(2 + component, 2 * std::sqrt(pca.variances().at(component)));
  Series line =
      dots(text("component ", component + 1), evaluate([&](const Value& z) { return pca.restore(z); }, coordinates));
  line.joined = true;
  return line;
}

void show_points(Context& context, const Pca& pca, const Model& model, const Split& data) {
  const Series points = dots("points", context.gathered(data.train.x));
  const auto output = [&](const std::string& name) {
    return dots(name, context.gathered(model.eval(model.graph()[name], {{"x", data.train.x}})));
  };
  context.picture({"basis", "The points and their principal components",
                   scatter_plot({points, component_line(pca, 0), component_line(pca, 1)})});
  context.picture({"rotated", "The points in the basis of their components", scatter_plot({output("rotated")})});
  context.picture(
      {"reduced", "The points restored from their first components", scatter_plot({points, output("reconstruction")})});
  context.picture({"pca-whitened", "PCA-whitened", scatter_plot({output("pca_whitened")})});
  context.picture({"zca-whitened", "ZCA-whitened", scatter_plot({output("zca_whitened")})});
}

Model run_pca_2d(Context& context) {
  const Split data = context.split_without_test(context.data());
  const Pca pca(data.train.x, {.execution = context.session().execution});
  context.limit("components", 2, "the points have two coordinates");
  const Model model = pca_model(context, pca, data, context.integer("components"));
  context.metric("first_eigenvalue", pca.variances().at(0));
  context.metric("second_eigenvalue", pca.variances().at(1));
  context.report([=, &context] { show_points(context, pca, model, data); });
  report_scores(context, model, data);
  return data.for_raw_examples(model);
}

void show_patch_components(Context& context, const Pca& pca, const Model& model, const Split& data, const Dims& image) {
  const Graph graph = model.graph().clone();
  const Tensor shown = context.gathered(data.train.x.slice(0, std::min<int64_t>(12, data.train.rows())));
  const auto show_versions = [&](const std::string& name, const std::string& caption, const Value& version) {
    context.picture({name, caption, mosaic_of_versions({shown, model.eval(version, {{"x", shown}})}, image)});
  };
  const auto show_covariance = [&](const std::string& name, const std::string& caption, const Value& rows) {
    context.picture({name, caption, Heatmap{model.eval(second_moment(rows), {{"x", data.train.x}})}});
  };
  const Value x = graph["x"];
  show_filters(context, pca.basis(), image, "The principal components, the strongest first");
  show_versions("reconstructions", "Patches, above what the retained components keep of them", graph["reconstruction"]);
  show_versions("reconstructions-90", "Patches, above what 90% of the variance keeps of them",
                pca.restore(pca.rotate(x, pca.components_for(0.9))));
  show_versions("zca-whitened", "Patches, above the same after ZCA whitening", graph["zca_whitened"]);
  show_covariance("covariance", "The covariance of the pixels", x);
  show_covariance("covariance-rotated", "The covariance of the components, which is diagonal", graph["rotated"]);
  show_covariance("covariance-whitened", "After PCA whitening; epsilon damps the weak components",
                  graph["pca_whitened"]);
}

Model run_pca(Context& context) {
  const Split patches = cut_patches(context, context.data().train.x);
  // At a pixel deviation of 1, epsilon means the same whatever scale the file has.
  const double deviation =
      column_statistics(patches.train.x.reshaped({-1, 1}), context.session().execution).deviation.item();
  const Split data = context.prepare("centring", patches, [=](const Value& x) { return centre(x) / deviation; });
  const Pca pca = context.once("components", [&] { return Pca(data.train.x, {false, context.session().execution}); });
  const int64_t retained = pca.components_for(context.real("variance"));
  const Model model = pca_model(context, pca, data, retained);
  context.metric("components_99", pca.components_for(0.99));
  context.metric("components_90", pca.components_for(0.9));
  context.metric("components_retained", retained);
  context.report([=, &context, image = patches.image()] { show_patch_components(context, pca, model, data, image); });
  report_scores(context, model, data);
  return data.for_raw_examples(model);
}

/// PCA is solved in closed form, so the gradient check uses the loss that this solution minimizes.
std::vector<Problem> pca_problems(uint64_t seed) {
  const Value x = input_of({6});
  Graph graph = x.graph();
  const Value basis = graph.parameter("basis", {6, 2}, init::glorot);
  graph.loss(squared_error(matmul(matmul(x, basis), basis, {.transpose_b = true}), x));
  return {random_problem(graph, seed)};
}

const RegisteredRecipe kPca2d({
    .name = "pca-2d",
    .summary = "Principal components and whitening of points in the plane",
    .data = DataKind::points,
    .options = {count_option("components", 1, "The components to reduce the points to"),
                real_option("epsilon", 1e-5, "Added to each variance in whitening")},
    .run = run_pca_2d,
    .problems = pca_problems,
    .spreads = true,
});

const RegisteredRecipe kPca({
    .name = "pca",
    .summary = "Principal components and whitening of patches of natural scenes",
    .data = DataKind::scenes,
    .options = patch_options(12, 10'000) +
               unused_by({"centring", "components"},
                         {real_option("variance", 0.99, "The share of the variance that the model retains", kShare),
                          real_option("epsilon", 0.1, "Added to each variance in whitening")}),
    .run = run_pca,
    .problems = pca_problems,
    .spreads = true,
});

}  // namespace
}  // namespace plait
