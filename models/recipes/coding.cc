// These recipes learn a basis by sparse coding, plain or topographic.

#include "plait/models/preprocess.h"
#include "plait/models/sparse_coding.h"
#include "plait/models/steps.h"
#include "plait/models/support/linear_algebra.h"
#include "plait/ops/ops.h"
#include "plait/optim/minimize.h"

namespace plait {
namespace {

/// A model with room for the codes of so many rows.
Model coding_model(const Value& x, const SparseCodingOptions& options, ModelOptions model_options, int64_t rows) {
  const SparseCoding coding = sparse_coding(x, options);
  Graph graph = x.graph();
  graph.loss(coding.loss);
  graph.name("guess", projected_codes(x, coding.basis));
  graph.name("decoded", coding.reconstruction);
  graph.name("code_products", matmul(coding.codes, coding.codes, {.transpose_a = true}));
  graph.name("code_input_products", matmul(coding.codes, x, {.transpose_a = true}));
  model_options.rows = rows;
  return Model(graph, model_options);
}

/// The part of a round that finds the codes for the present basis.
Alternating code_search(const Model& model, int64_t line_searches) {
  const Graph graph = model.graph();
  const Alternating::Solve guess = [=](const Feeds& rows) {
    model["codes"].copy_from(model.eval(graph["guess"], rows));
  };
  return {.rounds = 1, .phases = {guess, Alternating::Descend{{graph["codes"]}, Cg{line_searches}}}};
}

/// Solves for the basis in closed form: A = (sᵀs + γ·m·I)⁻¹·sᵀx.
Alternating::Solve basis_solver(const Model& model, double decay) {
  return [=](const Feeds& rows) {
    const auto sums = model.eval({model.graph()["code_products"], model.graph()["code_input_products"]}, rows);
    model["basis"].copy_from(solve_ridge(sums[0], decay * static_cast<double>(model.options().rows), sums[1]));
  };
}

struct CodedRows {
  Tensor rows;
  Tensor decoded;
  double rmse = 0;
};

/// Finds codes for one batch of `all_rows` with the trained basis, and rebuilds the rows from them.
CodedRows code_rows(const Model& trained, const SparseCodingOptions& options, const Tensor& all_rows,
                    int64_t line_searches) {
  const Tensor rows = all_rows.slice(0, std::min(all_rows.rows(), trained.options().rows));
  const Model model = coding_model(input_like(rows), options, trained.options(), rows.rows());
  model["basis"].copy_from(trained["basis"]);
  minimize(model, {{"x", rows}}, code_search(model, line_searches));
  const Graph graph = model.graph().clone();
  const auto results = model.eval({graph["decoded"], sqrt(mean(square(graph["decoded"] - graph["x"])))}, {{"x", rows}});
  return {rows, results[0], results[1].item()};
}

void report_coding(Context& context, const Model& trained, const SparseCodingOptions& options, const Split& data,
                   int64_t line_searches) {
  if (!data.validation.empty()) {
    context.set_validation_score(
        {"validation_rmse", code_rows(trained, options, data.validation.x, line_searches).rmse});
  }
  context.report([=, &context] {
    const auto [part, examples] = data.parts().back();
    const CodedRows coded = code_rows(trained, options, examples.x, line_searches);
    context.metric(part + "_rmse", coded.rmse);
    context.metric("train_rows", data.train.rows());
    const Dims& image = data.schema.example;
    const int64_t shown = std::min<int64_t>(12, coded.rows.rows());
    context.picture({"filters", "The basis", mosaic_of_rows(trained["basis"], image, Mosaic::Scale::each)});
    context.picture({"reconstructions", "Patches, above what their codes give back",
                     mosaic_of_versions({coded.rows.slice(0, shown), coded.decoded.slice(0, shown)}, image)});
  });
}

/// Exact codes take a search for each row, which a graph cannot express. So the saved model has the basis, and gives
/// the first guess at the codes.
Model basis_model(const Model& trained, const Split& data) {
  const Value x = input_like(data.train.x);
  x.graph().output("codes", trained_formula(trained, trained.graph()["guess"])(x));
  return data.for_raw_examples(
      Model(x.graph(), {.seed = trained.options().seed, .execution = trained.options().execution}));
}

Model run_coding(Context& context) {
  const Split patches = cut_patches(context, context.data().train.x);
  const Split data = context.prepare("clipping", patches,
                                     patch_clipper(patches.train.x, context.real("clip"), context.session().execution));
  const SparseCodingOptions options{.bases = context.integer("bases"),
                                    .sparsity_weight = context.real("sparsity-weight"),
                                    .epsilon = context.real("epsilon"),
                                    .decay = context.real("decay"),
                                    .neighbourhood = context.integer("neighbourhood")};
  const int64_t rows = std::min(context.integer("batch"), data.train.rows());
  const Model model = coding_model(input_like(data.train.x), options, context.model_options(), rows);
  Alternating method = code_search(model, context.integer("line-searches"));
  method.rounds = context.integer("iterations");
  method.batch = rows;
  method.phases.emplace_back(basis_solver(model, options.decay));
  context.fit("coding", model, data, method);
  report_coding(context, model, options, data, context.integer("line-searches"));
  return basis_model(model, data);
}

Recipe coding_recipe(std::string name, std::string summary, int64_t neighbourhood, int64_t line_searches) {
  const auto problems = [=](uint64_t seed) {
    const Value x = input_of({8});
    x.graph().loss(sparse_coding(x, {.bases = 16, .sparsity_weight = 0.1, .neighbourhood = neighbourhood}).loss);
    const Problem problem = random_problem(x.graph(), seed);
    init::normal(1)(problem.model["codes"], Random(seed));
    return std::vector{problem};
  };
  const SparseCodingOptions usual;
  const Options options{
      clip_option(),
      count_option("bases", usual.bases, "The number of basis vectors; on a torus, a square number"),
      count_option("neighbourhood", neighbourhood,
                   "The side of the squares of the torus that share a penalty; 1 for no torus"),
      real_option("sparsity-weight", usual.sparsity_weight, "The weight of the sparsity penalty, lambda"),
      real_option("epsilon", usual.epsilon, "Smooths the sparsity penalty", kPositive),
      real_option("decay", usual.decay, "The weight of the basis's squared norm, gamma"),
      count_option("batch", 2000, "The patches drawn for each round"),
      count_option("line-searches", line_searches, "CG line searches on the codes in each round"),
      count_option("iterations", 200, "Rounds of finding the codes and then the basis")};
  return {std::move(name), std::move(summary), DataKind::scenes, patch_options(16, 20'000) + options, run_coding,
          problems};
}

const RegisteredRecipe kSparseCoding(coding_recipe("sparse-coding",
                                                   "Sparse coding learns an overcomplete basis of edges", 1, 20));

// With as many searches as plain sparse coding makes, most bases die.
const RegisteredRecipe kTopographicCoding(coding_recipe("topographic-coding",
                                                        "Sparse coding on a torus puts similar edges side by side", 3,
                                                        5));

}  // namespace
}  // namespace plait
