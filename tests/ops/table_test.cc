#include "tests/ops/table.h"

#include <unistd.h>

#include <filesystem>
#include <limits>
#include <set>

#include "plait/graph/io/model_file.h"
#include "plait/graph/program.h"
#include "plait/optim/gradient_check.h"
#include "tests/checks.h"

namespace plait {
namespace {

const Table& whole_table() {
  static const Table table = [] {
    Table rows;
    for (auto* add :
         {add_elementwise_rows, add_integer_rows, add_layout_rows, add_reduction_rows, add_loss_rows, add_matmul_rows,
          add_attention_rows, add_conv_rows, add_pool_rows, add_norm_rows, add_sampling_rows, add_scan_rows}) {
      add(rows);
    }
    return rows;
  }();
  return table;
}

Tensor draw_sample(const Sample& sample, int64_t rows, Random random) {
  const Dims dims = sample.shape.at(rows);
  if (sample.kind == Kind::integer) {
    return integer_tensor(dims, random, static_cast<int64_t>(sample.low), static_cast<int64_t>(sample.high));
  }
  Tensor tensor = uniform_tensor(dims, random, sample.low, sample.high);
  const Random holes = random.fork("zeros");
  for (int64_t i = 0; sample.zeros > 0 && i < tensor.size(); ++i) {
    if (holes.uniform(i) < sample.zeros) tensor.data<double>()[i] = 0;
  }
  return tensor;
}

Value sum_of_squares(const Values& values) {
  Value total = l2(values.front());
  for (size_t i = 1; i < values.size(); ++i) total = total + l2(values[i]);
  return total;
}

std::vector<Tensor> run_for_training(const Model& model, const Values& outputs, const Feeds& feeds) {
  Program program(model, outputs, {.training = true});
  return program(feeds);
}

/// A row's graph, with first and second gradients, and its data.
class OpTable : public testing::TestWithParam<size_t> {
 protected:
  OpTable() {
    Values operands;
    for (const Sample& sample : row.operands) {
      const std::string name = text("x", operands.size());
      const Tensor data = draw_sample(sample, row.rows, Random(1).fork(name));
      const bool fed = sample.shape.batched() || sample.kind == Kind::integer;
      operands.push_back(fed ? graph.input(name, sample.shape, sample.kind)
                             : graph.parameter(name, sample.shape, init::from(data)));
      if (fed) feeds.emplace_back(name, data);
      if (sample.kind == Kind::real) variables.push_back(operands.back());
      arrays.emplace_back(data);
    }
    result = row.build(operands);
    outputs = {result};
    if (result.type().kind == Kind::integer) variables.clear();
    if (variables.empty()) return;
    const Values first = grad(l2(result), variables);
    const Values second = grad(sum_of_squares(first), variables);
    outputs.insert(outputs.end(), first.begin(), first.end());
    outputs.insert(outputs.end(), second.begin(), second.end());
  }

  Model model(DType precision, const Execution& execution = {}) const {
    return Model(graph, {.precision = precision, .execution = execution});
  }

  std::vector<Tensor> run(DType precision, const Execution& execution) const {
    return run_for_training(model(precision, execution), outputs, feeds);
  }

  const Row& row = whole_table()[GetParam()];
  Graph graph;
  Feeds feeds;
  Arrays arrays;
  Values variables;
  Value result;
  Values outputs;
};

TEST_P(OpTable, GivesWhatPlainLoopsGive) {
  const Tensor expected = row.expect(arrays).tensor();
  for (const DType precision : {DType::float32, DType::float64}) {
    for (const bool plain : {false, true}) {
      const Tensor actual = model(precision, {.plain = plain}).eval(result, feeds);
      EXPECT_EQ(actual.dtype(), result.type().dtype(precision));
      EXPECT_TRUE(agree(actual, expected, rounding_of(precision))) << precision << (plain ? ", plain" : "");
    }
  }
}

TEST_P(OpTable, HasFirstAndSecondGradientsThatMatchItsSlopes) {
  if (variables.empty() || !row.smooth) return;
  const GradientCheck check = check_gradient(model(DType::float64), feeds,
                                             {.of = result, .with_respect_to = variables, .order = 2, .directions = 1});
  EXPECT_LT(check.relative_error, 1e-7) << check;
}

/// The names of the kernel candidates for all nodes that a row's values and gradients need.
std::set<std::string> candidates_for(const Values& outputs, int64_t rows) {
  std::set<std::string> names;
  for (const Value& node : ancestors(outputs)) {
    for (const KernelCandidate& candidate : node.op().candidates({.node = node, .rows = rows}, {.batch = rows}))
      names.insert(candidate.name);
  }
  return names;
}

TEST_P(OpTable, GivesTheSameInEitherPrecisionAndAnyTilesOrKernels) {
  const std::vector<Tensor> exact = run(DType::float64, {.plain = true});
  EXPECT_TRUE(agree(run(DType::float64, {.threads = 3, .tile_rows = 2}), exact, rounding_of(DType::float64)));
  std::vector<Execution> executions{{.plain = true}, {.threads = 1}, {.threads = 2}, {.threads = 2, .tile_rows = 3}};
  // Each candidate gets its turn, whatever its cost, when all the others are disabled.
  const std::set<std::string> candidates = candidates_for(outputs, row.rows);
  for (const std::string& name : candidates) {
    executions.push_back({.threads = 2, .tile_rows = 2, .disabled = {candidates.begin(), candidates.end()}});
    std::erase(executions.back().disabled, name);
  }
  for (const Execution& execution : executions) {
    EXPECT_TRUE(agree(run(DType::float32, execution), exact, rounding_of(DType::float32)))
        << execution.threads << " threads, tiles of " << execution.tile_rows << ", without "
        << testing::PrintToString(execution.disabled);
  }
}

TEST_P(OpTable, NeedsTheWholeBatchOnlyIfItMust) {
  const auto is_whole = [](const Value& node) { return batch_rule_of(node) == BatchRule::whole; };
  EXPECT_EQ(std::ranges::none_of(ancestors(outputs), is_whole), row.tiles);
}

TEST_P(OpTable, SurvivesSavingAndLoading) {
  for (size_t i = 0; i < outputs.size(); ++i) graph.output(text("y", i), outputs[i]);
  const Model original = model(DType::float32);
  const std::filesystem::path path =
      text(testing::TempDir(), "plait-op-", getpid(), GetParam() % 2 == 0 ? ".plait" : ".txtpb");
  save(original, path);
  const Model loaded = load(path);
  std::filesystem::remove(path);

  Values copies;
  for (const auto& [name, value] : loaded.graph().outputs()) copies.push_back(value);
  EXPECT_EQ(run_for_training(loaded, copies, feeds), run_for_training(original, outputs, feeds));
}

TEST_P(OpTable, UsesTheOpThatItNames) {
  const std::set<std::string> composites{"batch_norm",
                                         "binary_cross_entropy",
                                         "clip",
                                         "conv1d",
                                         "cross_entropy",
                                         "flatten",
                                         "gelu_by_tanh",
                                         "global_max_pool",
                                         "global_mean_pool",
                                         "greater",
                                         "greater_equal",
                                         "group_norm",
                                         "huber_loss",
                                         "kl_sparsity",
                                         "l1",
                                         "l2",
                                         "leaky_relu",
                                         "logsumexp",
                                         "mean",
                                         "min",
                                         "not_equal",
                                         "silu",
                                         "smooth_l1",
                                         "softmax_cross_entropy",
                                         "split",
                                         "squared_error",
                                         "stack",
                                         "standardize",
                                         "sum",
                                         "upsample"};
  const Op* op = find_op(row.op);
  const bool used = std::ranges::any_of(ancestors(outputs), [op](const Value& node) { return &node.op() == op; });
  EXPECT_TRUE(op != nullptr ? used : composites.contains(row.op));
}

std::string name_of_row(const testing::TestParamInfo<size_t>& instance) {
  const Row& row = whole_table()[instance.param];
  return row.variant.empty() ? row.op : row.op + "_" + row.variant;
}

INSTANTIATE_TEST_SUITE_P(, OpTable, testing::Range<size_t>(0, whole_table().size()), name_of_row);

/// The first row of each registered op that has inputs.
std::vector<size_t> first_rows() {
  std::set<std::string> seen{"batch_size", "constant", "input", "parameter"};
  std::vector<size_t> rows;
  for (size_t i = 0; i < whole_table().size(); ++i) {
    if (find_op(whole_table()[i].op) != nullptr && seen.insert(whole_table()[i].op).second) rows.push_back(i);
  }
  return rows;
}

using DamagedNode = OpTable;

/// What a damaged file might hold in place of an attribute.
std::vector<Attribute> damaged(const Attribute& attribute) {
  std::vector<Attribute> versions = {"a word", std::numeric_limits<double>::quiet_NaN()};
  for (const int64_t number : {int64_t{-1}, int64_t{0}, int64_t{5}, int64_t{1} << 40, INT64_MAX, INT64_MIN}) {
    if (std::holds_alternative<int64_t>(attribute)) versions.emplace_back(number);
    if (const auto* dims = std::get_if<Dims>(&attribute)) {
      versions.insert(versions.end(), {Dims(dims->size(), number), Dims(dims->size() + 1, number), Dims()});
    }
    if (const auto* shape = std::get_if<Shape>(&attribute)) versions.emplace_back(Shape(Dims(shape->size(), number)));
  }
  return versions;
}

TEST_P(DamagedNode, IsRefusedOrRunsSafely) {
  const Values nodes = ancestors(outputs);
  const auto node = std::ranges::find(nodes, row.op, [](const Value& value) { return value.op().name(); });
  ASSERT_NE(node, nodes.end());

  // Any exception but an Error, a crash or a sanitizer's report fails the test.
  const auto attempt = [&](const Values& inputs, const Attributes& attributes) {
    return refuses(
        [&] {
          const Value value = graph.apply(node->op(), inputs, attributes);
          run_for_training(model(DType::float32), {value.type().results.empty() ? value : result_of(value, 0)}, feeds);
        },
        "");
  };
  EXPECT_FALSE(attempt(node->inputs(), node->attributes()));
  EXPECT_TRUE(attempt({}, node->attributes()));
  for (const auto& [name, attribute] : node->attributes()) {
    Attributes attributes = node->attributes();
    for (const Attribute& version : damaged(attribute)) {
      attributes[name] = version;
      attempt(node->inputs(), attributes);
    }
  }
  for (size_t i = 0; i < node->input_count(); ++i) {
    Values inputs = node->inputs();
    const Value input = inputs[i].type().results.empty() ? inputs[i] : result_of(inputs[i], 0);
    for (const Value& wrong :
         {sum(to_real(input)), to_integer(to_real(input)), transpose(input), reshape(input, {-1})}) {
      inputs[i] = wrong;
      attempt(inputs, node->attributes());
    }
  }
  for (const size_t count : {1, 2, 3, 4}) attempt(Values(count, nodes.front()), node->attributes());
}

INSTANTIATE_TEST_SUITE_P(, DamagedNode, testing::ValuesIn(first_rows()), name_of_row);

TEST(OpRegistry, HasNoOpWithoutARow) {
  for (const Op* op : registered_ops()) {
    if (op->name() == "cell_argument") continue;  // It only stands for a value while a cell is traced, and never runs.
    EXPECT_GT(std::ranges::count(whole_table(), op->name(), &Row::op), 0) << "add a row for " << op->name();
  }
}

}  // namespace
}  // namespace plait
