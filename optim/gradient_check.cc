#include "plait/optim/gradient_check.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <ostream>

#include "plait/graph/autodiff.h"
#include "plait/ops/ops.h"
#include "plait/optim/loss/loss_graph.h"
#include "plait/optim/loss/numerical_derivative.h"
#include "plait/optim/range.h"
#include "plait/optim/vectors/vector_pass.h"

namespace plait {
namespace {

/// Sums of squares, scaled so that each estimates a squared norm.
struct Disagreement {
  double analytic = 0;
  double numerical = 0;
  double difference = 0;

  void add(const Disagreement& other) {
    analytic += other.analytic;
    numerical += other.numerical;
    difference += other.difference;
  }

  double relative() const {
    if (!std::isfinite(analytic + numerical + difference)) return std::numeric_limits<double>::infinity();
    return difference == 0 ? 0 : std::sqrt(difference / std::max(analytic, numerical));
  }
};

/// The elements have mean 0 and variance 1, so the expected square of a dot product with a vector is that vector's
/// squared norm.
Tensor random_direction(const Dims& dims, Random random) {
  Tensor direction = Tensor::uninitialized(dims, DType::float64);
  init::uniform(-std::numbers::sqrt3, std::numbers::sqrt3)(direction, random);
  return direction;
}

double dot_product(const Tensor& a, const Tensor& b) {
  double sums[4] = {};
  optim::add_products(a, a, b, b, 0, a.size(), sums);
  return sums[0];
}

/// A value as a function of some leaves of its graph, whose elements can be moved in place.
class CheckedFunction {
 public:
  /// This object changes the model and the graph of `result`, so both must be copies.
  CheckedFunction(Model model, Feeds feeds, Value result, const GradientCheckOptions& options)
      : model_(std::move(model)), feeds_(std::move(feeds)), result_(std::move(result)), options_(options) {}

  /// Replaces an inner value by an input that is fed the same numbers, and returns that input.
  Value cut_at(const Value& inner) {
    Graph graph;
    Value input = graph.input("check:inner", inner.shape());
    feeds_.emplace_back(input, compute({inner})[0]);
    result_ = copy_into(graph, {result_}, {{inner, input}})[0];
    return input;
  }

  void add_leaf(const Value& leaf, std::string name) {
    const Tensor elements = leaf.is(parameter_op()) ? model_[leaf] : own_feed(leaf);
    const Tensor noise = random_direction(elements.dims(), random("jitter").fork(name));
    for (int64_t i = 0; i < elements.size(); ++i) {
      double& element = elements.data<double>()[i];
      element += options_.jitter * noise.data<double>()[i] * (element == 0 ? 1 : element);
    }
    leaves_.push_back(leaf);
    names_.push_back(std::move(name));
    elements_.push_back(elements);
  }

  /// Adds an entry for each leaf and order to `check`, and adds to each order's total.
  void compare(GradientCheck& check, std::vector<Disagreement>& totals) {
    std::vector<Value> values = {result_};
    for (int order = 1; order <= options_.order; ++order) {
      const Value scalar = order == 1 && result_.rank() == 0 ? result_ : weighted_sum(values);
      values = grad(scalar, leaves_);
      const std::vector<Tensor> gradients = compute(values);
      Program program(model_, {scalar}, {.training = true});
      for (size_t leaf = 0; leaf < leaves_.size(); ++leaf) {
        const Disagreement found = compare_leaf(program, leaf, gradients[leaf], check.evaluations);
        check.entries.push_back({names_[leaf], order, std::sqrt(found.analytic), found.relative()});
        totals[order - 1].add(found);
      }
    }
  }

 private:
  Random random(std::string_view purpose) const { return Random(options_.seed).fork(purpose); }

  std::vector<Tensor> compute(const std::vector<Value>& values) const {
    Program program(model_, values, {.training = true});
    program.set_step(0);
    return program(feeds_);
  }

  Tensor own_feed(const Value& input) {
    const auto feed = std::ranges::find(feeds_, input.name(), &Feed::name);
    if (feed == feeds_.end()) fail("the input ", input, " is not fed");
    feed->tensor = feed->tensor.to_real(DType::float64).clone();
    return feed->tensor;
  }

  Value weighted_sum(const std::vector<Value>& values) {
    const std::vector<Tensor> tensors = compute(values);
    Graph graph = result_.graph();
    Value total = graph.constant(0);
    for (size_t i = 0; i < values.size(); ++i) {
      const Value weights = graph.input(text("check:weights", feeds_.size()), values[i].shape());
      feeds_.emplace_back(weights, random_direction(tensors[i].dims(), random(weights.name())));
      total = total + sum(weights * values[i]);
    }
    return total;
  }

  Disagreement compare_leaf(Program& program, size_t leaf, const Tensor& gradient, int64_t& evaluations) const {
    const Tensor& elements = elements_[leaf];
    const Tensor centre = elements.clone();
    const double size = std::sqrt(dot_product(centre, centre) / static_cast<double>(centre.size()));
    Disagreement found{.analytic = dot_product(gradient, gradient)};
    for (int i = 0; i < options_.directions; ++i) {
      const Tensor direction = random_direction(centre.dims(), random("direction").fork(names_[leaf]).fork(i));
      const auto along = [&](double length) {
        const optim::Term terms[] = {{1, &centre}, {length, &direction}};
        optim::combine(elements, terms, 0, elements.size());
        ++evaluations;
        program.set_step(0);  // Every evaluation must draw the dropout masks that the gradient had.
        return program(feeds_)[0].item();
      };
      // Values near zero, such as fresh biases, say nothing about how far they may move.
      constexpr double kMinScale = 0.25;
      const double numerical = optim::numerical_derivative(along, std::max(kMinScale, size));
      found.numerical += std::pow(numerical, 2) / options_.directions;
      found.difference += std::pow(numerical - dot_product(gradient, direction), 2) / options_.directions;
    }
    elements.copy_from(centre);
    return found;
  }

  Model model_;
  Feeds feeds_;
  Value result_;
  const GradientCheckOptions& options_;
  std::vector<Value> leaves_;
  std::vector<std::string> names_;
  std::vector<Tensor> elements_;
};

std::vector<Value> checked_values(const Value& result, const GradientCheckOptions& options) {
  std::vector<Value> values = options.with_respect_to.empty() ? optim::parameters_of(result) : options.with_respect_to;
  if (values.empty()) fail("there is no gradient to check: ", result, " depends on no parameter");
  if (result.type().kind != Kind::real) fail(result, " holds integers, so it has no gradient");
  for (const Value& value : values) {
    if (!value || value.graph() != result.graph()) fail("a value to check is not of the graph of ", result);
    if (value.type().kind != Kind::real) fail(value, " holds integers, so it has no gradient");
  }
  return values;
}

}  // namespace

GradientCheck check_gradient(const Model& model, const Feeds& feeds, const GradientCheckOptions& options) {
  kAtLeastOne.check(Setting{"directions"}, options.directions);
  kNotNegative.check(Setting{"jitter"}, options.jitter);
  const Value result = optim::loss_of(model, options.of);
  ModelOptions exact = model.options();
  exact.precision = DType::float64;

  GradientCheck check;
  std::vector<Disagreement> totals(kAtLeastOne.check(Setting{"order"}, options.order));
  std::vector<Value> values = checked_values(result, options);
  const auto leaves = std::ranges::stable_partition(
      values, [](const Value& value) { return !value.is(parameter_op()) && !value.is(input_op()); });
  if (!leaves.empty()) {
    const Value own = optim::in_own_graph(result);
    CheckedFunction function(model.clone(exact), feeds, own, options);
    for (const Value& leaf : leaves) function.add_leaf(own.graph().at(leaf.id()), text(leaf));
    function.compare(check, totals);
  }
  for (const Value& value : std::span(values.begin(), leaves.begin())) {
    CheckedFunction function(model.clone(exact), feeds, result, options);
    function.add_leaf(function.cut_at(value), text(value));
    function.compare(check, totals);
  }
  for (const Disagreement& total : totals) check.relative_error = std::max(check.relative_error, total.relative());
  return check;
}

std::ostream& operator<<(std::ostream& out, const GradientCheck& check) {
  for (const auto& [name, order, norm, relative_error] : check.entries) {
    out << name << (order > 1 ? text(", order ", order) : "") << ": norm " << norm << ", relative error "
        << relative_error << '\n';
  }
  return out << "relative error " << check.relative_error;
}

}  // namespace plait
