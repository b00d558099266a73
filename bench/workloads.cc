#include "workloads.h"

#include <algorithm>
#include <map>
#include <memory>
#include <regex>
#include <sstream>

#include "networks.h"

namespace plait::bench {
namespace {

constexpr double kDeviation = 0.05;

/// The data of today's networks holds so many batches, and one call goes through them once.
constexpr int64_t kBatches = 8;

/// A model with weights drawn as the peers of the classic workloads draw them.
Model classic_model(const Specification& spec, const Graph& graph, int64_t rows = 0) {
  Model made(graph, {.rows = rows, .execution = spec.execution});
  init::normal(kDeviation)(made.weights(), Random(1));
  return made;
}

Tensor noise(Dims dims, double deviation = kDeviation, double mean = 0) {
  Tensor tensor = Tensor::uninitialized(std::move(dims));
  init::normal(deviation, mean)(tensor, Random(2));
  return tensor;
}

Tensor random_integers(Dims dims, int64_t bound, const Random& random) {
  Tensor tensor(std::move(dims), DType::int64);
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.data<int64_t>()[i] = random.below(bound, i);
  return tensor;
}

double dense_flops(const std::vector<Value>& values, int64_t rows) {
  static const std::regex products("matmul|conv2d|attention|scan");
  double flops = 0;
  for (const Value& node : ancestors(values)) {
    if (std::regex_search(node.op().name(), products)) flops += node.op().flops(node, rows);
  }
  return flops;
}

double gradient_flops(const ModelObjective& objective, int64_t rows) {
  return dense_flops(grad(objective.model().graph().loss(), objective.trained()), rows);
}

/// One evaluation of the loss and its whole gradient, as L-BFGS and CG ask for it.
Job evaluation(const Model& model, const Feeds& feeds, const ObjectiveOptions& options = {}) {
  const auto objective = std::make_shared<ModelObjective>(model, options);
  objective->bind(feeds);
  return {.run = [objective, gradient = objective->point().clone()] { objective->evaluate_into(gradient); },
          .flops = gradient_flops(*objective, objective->rows())};
}

Job autoencoder_job(const Specification& spec) {
  const int64_t visible = spec["visible"];
  const bool digits = visible == spec.digits.x.row_size();
  const Tensor data = digits ? spec.digits.x.slice(0, spec["n"]) : noise({spec["n"], visible}, 0.1, 0.5);
  const Activation output = spec.flag("linear") ? Activation::linear : Activation::sigmoid;
  Graph g;
  const Value x = g.input("x", {batch, visible});
  g.loss(sparse_autoencoder(x, {.hidden = spec["hidden"], .sparsity = 0.1, .decay = 3e-3, .output = output}).loss);
  return evaluation(classic_model(spec, g), {{x, data}});
}

Value cross_entropy(Graph& g, const Specification& spec) {
  const Value logits = spec.signature().apply(g.input("x", Shape::batch_like(spec.digits.x)), kClasses);
  return softmax_cross_entropy(logits, g.labels("y"));
}

Job fullbatch_job(const Specification& spec) {
  Graph g;
  const Value error = cross_entropy(g, spec);
  g.loss(error + 1e-4 * l2(g[spec.signature().layers().back().name + ".weights"]));
  const Examples data = spec.digits.slice(0, spec["n"]);
  return evaluation(classic_model(spec, g), {{"x", data.x}, {"y", data.y}});
}

Job coding_job(const Specification& spec) {
  Graph g;
  const Value x = g.input("x", {batch, spec["visible"]});
  const SparseCoding coding = sparse_coding(x, {.bases = spec["side"] * spec["side"], .neighbourhood = 3});
  g.loss(coding.loss);
  return evaluation(classic_model(spec, g, spec["n"]), {{x, noise({spec["n"], spec["visible"]})}},
                    {.trained = {coding.codes}});
}

Job ica_job(const Specification& spec) {
  Graph g;
  const Value x = g.input("x", {batch, spec["visible"]});
  g.loss(ica(x, spec["features"]).loss);
  return evaluation(classic_model(spec, g), {{x, noise({spec["n"], spec["visible"]})}});
}

/// So many `steps` of a method. With `epochs`, it is a whole call of `minimize` instead, with its planning.
template <class Method>
Job training_steps(const Specification& spec, const Model& model, const Feeds& feeds, Method method, int64_t steps) {
  const auto objective = std::make_shared<ModelObjective>(model);
  objective->bind(feeds);
  const int64_t size = method.batch;
  if (spec.flag("epochs")) {
    method.epochs = spec["epochs"];
    return {[=] { minimize(model, feeds, method); }, method.epochs * Sampler(objective->rows(), size).steps_per_epoch(),
            gradient_flops(*objective, size)};
  }
  // Whole batches only, so that every step is of the size asked for.
  const auto sampler = std::make_shared<Sampler>(objective->rows() / std::max<int64_t>(size, 1) * size, size);
  const std::shared_ptr<Stepper> stepper = make_stepper(*objective, method, sampler->steps_per_epoch());
  const auto run = [=] {
    for (int64_t i = 0; i < steps; ++i) {
      objective->select(sampler->rows_of(stepper->summary().steps));
      if (!stepper->step()) fail("training diverged: ", stepper->summary().divergence);
    }
  };
  return {run, steps, gradient_flops(*objective, size)};
}

Job sgd_job(const Specification& spec) {
  Graph g;
  g.loss(cross_entropy(g, spec));
  return training_steps(spec, classic_model(spec, g), {{"x", spec.digits.x}, {"y", spec.digits.y}},
                        Sgd{.batch = spec["batch"], .rate = 0.01, .momentum = 0.9, .weight_decay = 1e-4},
                        spec["steps"]);
}

/// Plain SGD on a classifier of the mean of some random rows of a table.
Job embedding_job(const Specification& spec) {
  const int64_t rows = spec["rows"];
  if (rows == 0) fail("a table needs at least one row");
  Graph g;
  const Value table = g.parameter("table", {rows, spec["width"]}, init::zeros);
  const Value words = g.input("x", {batch, spec["lookups"]}, Kind::integer);
  g.loss(softmax_cross_entropy(dense(mean(gather(table, words), {1}), "classes", kClasses), g.labels("y")));
  const Feeds feeds{{"x", random_integers({spec.digits.rows(), spec["lookups"]}, rows, Random(2))},
                    {"y", spec.digits.y}};
  return training_steps(spec, classic_model(spec, g), feeds, Sgd{.batch = spec["batch"], .rate = 0.01, .momentum = 0},
                        spec["steps"]);
}

Job inference(const Model& model, const Value& output, const Tensor& data, int64_t calls) {
  const auto run = [=, feeds = Feeds{{"x", data}}] {
    for (int64_t i = 0; i < calls; ++i) model.eval(output, feeds);
  };
  return {run, calls, dense_flops({output}, data.rows())};
}

Job features_job(const Specification& spec) {
  const Dims dims{spec["n"], spec["side"], spec["side"], spec["channels"]};
  const bool digits = std::equal(dims.begin() + 1, dims.end(), spec.digits.x.dims().begin() + 1);
  const Tensor images = digits ? spec.digits.x.slice(0, spec["n"]) : noise(dims);
  Graph g;
  const Value filters =
      g.parameter("filters", {spec["kernel"], spec["kernel"], spec["channels"], spec["filters"]}, init::zeros);
  const Value bias = g.parameter("bias", {spec["filters"]}, init::zeros);
  const Value features = convolved_features(g.input("x", Shape::batch_like(images)), filters, bias, spec["pool"]);
  return inference(classic_model(spec, g), features, images, 1);
}

/// `Model::eval` of a classifier's logits, called `steps` times.
Job predict_job(const Specification& spec) {
  Graph g;
  const Value logits = spec.signature().apply(g.input("x", Shape::batch_like(spec.digits.x)), kClasses);
  return inference(classic_model(spec, g), logits, spec.digits.x.slice(0, spec["n"]), spec["steps"]);
}

/// Runs a classifier on every batch size from 1 to `n`, and stays on each for `repeats` calls. With `gradient` it runs
/// a training program, and otherwise `Model::eval`.
Job sizes_job(const Specification& spec) {
  Graph g;
  const Value logits = spec.signature().apply(g.input("x", Shape::batch_like(spec.digits.x)), kClasses);
  const std::vector<Value> gradients = grad(l2(logits), g.parameters());
  const Model model = classic_model(spec, g);
  const auto program = std::make_shared<Program>(model, gradients, ProgramOptions{.training = true});
  std::vector<Feeds> batches;
  for (int64_t rows = 1; rows <= spec["n"]; ++rows) batches.push_back({{"x", spec.digits.x.slice(0, rows)}});
  const auto run = [=, repeats = spec["repeats"], training = spec.flag("gradient")] {
    for (const Feeds& feeds : batches) {
      for (int64_t i = 0; i < repeats; ++i) training ? void((*program)(feeds)) : void(model.eval(logits, feeds));
    }
  };
  return {run, spec["n"] * spec["repeats"]};
}

/// The gradient of a recurrent net of `length` positions, as a scan or `unrolled` with slices. With `compile`, each
/// call builds and plans the net anew and does not run it.
Job recurrent_job(const Specification& spec) {
  const auto build = [length = spec["length"], width = spec["width"], unrolled = spec.flag("unrolled")] {
    Graph g;
    const Value x = matmul(g.input("x", {batch, length, 8}), g.parameter("in", {8, width}, init::glorot));
    const Value back = g.parameter("back", {width, width}, init::uniform(-0.1, 0.1));
    const Cell cell = [&](const std::vector<Value>& states, const std::vector<Value>& inputs) {
      return CellResult{{tanh(matmul(states[0], back) + inputs[0])}};
    };
    std::vector<Value> states{broadcast_to(g.constant(0), {batch, width})};
    for (int64_t t = 0; unrolled && t < length; ++t) states = cell(states, {flatten(slice(x, 1, t, t + 1))}).states;
    if (!unrolled) states = scan(cell, states, {x}).states;
    return std::make_shared<Program>(Model(g), grad(l2(states[0]), g.parameters()), ProgramOptions{.training = true});
  };
  if (spec.flag("compile")) return {[build, rows = spec["n"]] { build()->memory(rows); }};
  return {[program = build(), feeds = Feeds{{"x", noise({spec["n"], spec["length"], 8})}}] { (*program)(feeds); }};
}

/// Builds, differentiates, compiles and runs a recurrent net of about `nodes` nodes.
Job compile_job(const Specification& spec) {
  return {[nodes = spec["nodes"]] {
    Graph g;
    const Value x = g.input("x", {batch, 16});
    const Value weights = g.parameter("weights", {16, 16}, init::glorot);
    const Value bias = g.parameter("bias", {16}, init::zeros);
    Value state = x;
    while (g.size() < nodes) state = tanh(matmul(state, weights) + bias) + x;
    Program(Model(g), grad(l2(state), {weights, bias}))({{x, noise({8, 16})}});
  }};
}

/// An AdamW step on noise, in training mode. With `predict`, it is `Model::eval` on one batch instead.
Job network_job(const Specification& spec, Network (*build)(Graph&, const Specification&)) {
  Graph g;
  const Network network = build(g, spec);
  const int64_t rows = spec["batch"] * (spec.flag("predict") ? 1 : kBatches);
  Feeds feeds;
  for (const Value& input : g.inputs()) {
    const Dims dims = input.shape().at(rows);
    const bool integer = input.type().kind == Kind::integer;
    feeds.emplace_back(input, integer ? random_integers(dims, network.vocabulary, Random(2)) : noise(dims, 1));
  }
  if (spec.flag("predict")) {
    const Model model(g, {.execution = spec.execution});
    return {[=] { model.eval(network.output, feeds); }, 1, dense_flops({network.output}, rows)};
  }

  Dims dims = network.output.shape().at(rows);
  Tensor targets;
  if (network.regresses) {
    targets = noise(dims, 1);
    g.loss(mean(square(network.output - g.input("y", Shape::batch_like(targets)))));
  } else {
    const int64_t classes = dims.back();
    dims.pop_back();
    targets = random_integers(dims, classes, Random(3));
    g.loss(cross_entropy(network.output, g.input("y", Shape::batch_like(targets), Kind::integer)));
  }
  feeds.emplace_back("y", targets);
  return training_steps(spec, Model(g, {.execution = spec.execution}), feeds,
                        Adam{.batch = spec["batch"], .decoupled_decay = 0.01}, kBatches);
}

Job pinn_job(const Specification& spec) {
  const DType precision = spec["bits"] == 64 ? DType::float64 : DType::float32;
  Graph g;
  g.loss(burgers_residual(g.input("x", {batch, 2}), spec["layers"], spec["width"]));
  const Tensor points({spec["n"], 2}, precision);
  init::uniform(0, 1)(points, Random(2));
  return evaluation(Model(g, {.precision = precision, .execution = spec.execution}), {{"x", points}});
}

}  // namespace

const std::vector<std::pair<std::string, std::string>>& named_workloads() {
  static const std::vector<std::pair<std::string, std::string>> workloads{
      {"sae-patches", "autoencoder visible=64 hidden=25 n=10000"},
      {"sae-mnist", "autoencoder visible=784 hidden=196 n=10000"},
      {"linear-decoder", "autoencoder visible=192 hidden=400 n=100000 linear=1"},
      {"softmax", "fullbatch model=F n=60000"},
      {"finetune", "fullbatch model=F:200/F:200/F n=60000"},
      {"sparse-coding", "coding visible=256 side=18 n=2000"},
      {"ica", "ica visible=192 features=121 n=20000"},
      {"sgd-single", "sgd model=F:15/F batch=1 steps=5000"},
      {"sgd-mlp", "sgd model=F:200/F:100/F batch=100 steps=300"},
      {"sgd-cnn", "sgd model=C:12@9x9/P:2x2,max/F batch=100 steps=100"},
      {"sgd-ufldl-cnn", "sgd model=C:20@9x9/P:2x2/F batch=256 steps=50"},
      {"sgd-lenet", "sgd model=C:12@5x5,relu/P:2x2/C:24@5x5,relu/P:2x2/F:30,relu/F batch=100 steps=100"},
      {"sgd-embedding", "embedding rows=1000000 width=32 lookups=8 batch=256 steps=1024"},
      {"features-stl", "features filters=400 kernel=8 channels=3 side=64 pool=19 n=64"},
      {"features-mnist", "features filters=100 kernel=15 channels=1 side=28 pool=7 n=5000"},
      {"resnet", "resnet side=32 channels=3 widths=16/32/64 blocks=3 batch=64"},
      {"mobilenet", "mobilenet side=96 channels=3 stem=16 widths=24/24/32/32/64/64 expansion=4 batch=32"},
      {"unet", "unet side=64 channels=1 widths=16/32/64 batch=8"},
      {"signal", "signal length=128 channels=9 widths=64/128/64 windows=7/5/3 batch=64"},
      {"gpt", "gpt letters=65 length=64 width=128 layers=4 heads=4 batch=12"},
      {"vit", "vit side=28 channels=1 patch=4 width=64 layers=4 heads=4 batch=128"},
      {"lstm", "lstm length=28 channels=28 width=128 layers=2 batch=100"},
      {"gru", "gru length=200 channels=8 width=64 layers=1 batch=32"},
      {"tabular", "tabular tables=8 categories=40 embedding=8 numbers=6 widths=200/100 batch=256"},
      {"pinn", "pinn layers=8 width=20 n=10000 bits=32"},
      {"pinn64", "pinn layers=8 width=20 n=10000 bits=64"},
  };
  return workloads;
}

Job make_job(const std::string& workload, const Examples& digits, const Execution& execution) {
  static const std::map<std::string, Job (*)(const Specification&)> kinds{
      {"autoencoder", autoencoder_job},
      {"fullbatch", fullbatch_job},
      {"coding", coding_job},
      {"ica", ica_job},
      {"sgd", sgd_job},
      {"embedding", embedding_job},
      {"features", features_job},
      {"predict", predict_job},
      {"sizes", sizes_job},
      {"recurrent", recurrent_job},
      {"compile", compile_job},
      {"pinn", pinn_job},
  };
  // Settings after a name replace the named workload's own.
  const std::string name = workload.substr(0, workload.find(' '));
  const auto named = std::ranges::find(named_workloads(), name, &std::pair<std::string, std::string>::first);
  std::istringstream words(named != named_workloads().end() ? named->second + workload.substr(name.size()) : workload);
  std::string kind;
  words >> kind;
  const Specification spec(words, digits, execution);
  if (network_kinds().contains(kind)) return network_job(spec, network_kinds().at(kind));
  if (!kinds.contains(kind)) fail("'", kind, "' is neither a workload nor a kind of specification");
  return kinds.at(kind)(spec);
}

}  // namespace plait::bench
