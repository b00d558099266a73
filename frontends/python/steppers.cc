#include <nanobind/stl/function.h>

#include <algorithm>
#include <cmath>

#include "plait/frontends/python/optimizers.h"
#include "plait/optim/range.h"

namespace plait::python {
namespace {

using Names = std::vector<Named>;
using Number = std::optional<double>;

/// A stepper with its objective, which it claims for each call.
struct BoundStepper {
  ModelObjective& model_objective() const {
    auto* const found = dynamic_cast<ModelObjective*>(objective);
    if (found == nullptr) fail("only the stepper of a ModelObjective has feeds and parameters");
    return *found;
  }

  nb::object owner;  ///< It keeps the objective alive for as long as the stepper.
  Objective* objective;
  std::unique_ptr<Stepper> stepper;
};

/// A trained parameter's part of a tensor that is laid out like the point.
Tensor part_of(const ModelObjective& objective, const Tensor& whole, const Named& parameter) {
  const Model& model = objective.model();
  const Value value = look_up(model, parameter);
  if (!objective.output_of(value)) fail(value, " is not trained");
  const int64_t begin = model.offset(value) - model.offset(objective.trained().front());
  return whole.slice(begin, begin + model[value].size()).reshaped(model[value].dims());
}

double run_epoch(const BoundStepper& self, const Tensor& listed, int64_t batch_size) {
  ModelObjective& objective = self.model_objective();
  const Claim claim(self.objective);
  const Tensor order = to_rows(listed);
  const std::span<const int64_t> rows = order.span<int64_t>();
  const auto batch = static_cast<size_t>(kAtLeastOne.check(Setting{"batch"}, batch_size));
  Watch watch(false);
  const WithoutGil released;
  double loss_sum = 0;
  for (size_t first = 0; first < rows.size(); first += batch) {
    const std::span<const int64_t> chosen = rows.subspan(first, std::min(batch, rows.size() - first));
    objective.select(chosen);
    if (!self.stepper->step()) return NAN;
    loss_sum += self.stepper->summary().loss * static_cast<double>(chosen.size());
    watch.after_step("", 0, 0, 0);
  }
  return loss_sum / static_cast<double>(rows.size());
}

void bind_objectives(nb::module_& module) {
  nb::class_<Objective>(module, "Objective",
                        "What an optimizer sees: a flat point, and the loss and its gradient there.")
      .def_prop_ro("point", &Objective::point, "The array that optimizers move.")
      .def(
          "evaluate",
          [](Objective& self) {
            const Claim claim(&self);
            const Tensor gradient(self.point().dims(), self.point().dtype());
            return std::pair(without_gil([&] { return self.evaluate_into(gradient); }), gradient);
          },
          "The loss at the point, and its gradient, which is laid out like the point.")
      .def(
          "commit",
          [](Objective& self) {
            const Claim claim(&self);
            self.commit();
          },
          "Accepts the last evaluation as a step, and updates the states from it.")
      .def(
          "diagnose",
          [](Objective& self) {
            const Claim claim(&self);
            return to_str(without_gil([&] { return self.diagnose(); }));
          },
          "Says what is not finite at the point, if anything.");
  nb::class_<ModelObjective, Objective>(module, "ModelObjective",
                                        "A model's loss and its gradient. The point is the model's own weights.")
      .def(
          "__init__",
          [](ModelObjective* self, const Model& model, const std::optional<Named>& loss, const Names& trained,
             const Names& frozen, bool cache_frozen) {
            new (self) ModelObjective(model, {loss ? look_up(model, *loss) : Value(), look_up(model, trained),
                                              look_up(model, frozen), cache_frozen});
          },
          "model"_a, nb::kw_only(), "loss"_a = nb::none(), "trained"_a = nb::tuple(), "frozen"_a = nb::tuple(),
          "cache_frozen"_a = false)
      .def(
          "bind",
          [](ModelObjective& self, const Feeds& feeds) {
            const Claim claim(static_cast<Objective*>(&self));
            self.bind(feeds);
          },
          "feeds"_a, "Keeps the feeds for the next evaluations, and selects all their rows.")
      .def(
          "select",
          [](ModelObjective& self, const Tensor& rows) {
            const Claim claim(static_cast<Objective*>(&self));
            self.select(to_rows(rows).span<int64_t>());
          },
          "rows"_a, "Limits the next evaluations to these rows of the bound feeds.")
      .def_prop_ro("rows", &ModelObjective::rows, "The rows of the bound feeds.")
      .def_prop_ro("model", [](const ModelObjective& self) { return self.model(); })
      .def_prop_ro(
          "trained", [](const ModelObjective& self) { return self.trained(); },
          "The parameters that are trained, in the order of the point.");
  nb::class_<FunctionObjective, Objective>(module, "FunctionObjective", "An objective from a plain function.")
      .def(
          "__init__",
          [](FunctionObjective* self, const FunctionObjective::Function& function, const Tensor& start, int threads) {
            const Tensor reals = is_real(start.dtype()) ? start : start.to_real(DType::float64);
            new (self) FunctionObjective(function, reals.clone().reshaped({reals.size()}), threads);
          },
          nb::sig(
              "def __init__(self, function: collections.abc.Callable[[numpy.typing.NDArray[typing.Any], "
              "numpy.typing.NDArray[typing.Any]], float], start: numpy.typing.ArrayLike, threads: int = 1) -> None"),
          "function"_a, "start"_a, "threads"_a = 1,
          "`function(point, gradient)` returns the loss, and fills `gradient`. The point is a flat copy of `start`.");
}

void bind_stepper(nb::module_& module) {
  using Self = const BoundStepper&;
  nb::class_<BoundStepper>(module, "Stepper", "An optimizer taken one step at a time. `make_stepper` makes one.")
      .def(
          "step",
          [](Self self, const Feeds& feeds) {
            const Claim claim(self.objective);
            if (!feeds.empty()) self.model_objective().bind(feeds);
            return without_gil([&] { return self.stepper->step(); });
          },
          "feeds"_a = nb::none(),
          "Takes one step, after binding the feeds if there are any. If it cannot, it returns False and `summary` says "
          "why.")
      .def("run_epoch", run_epoch, "rows"_a, "batch"_a,
           "Takes a step on each `batch` of the listed rows of the bound feeds, and returns the mean loss over the "
           "rows.\n"
           "If a step fails, it returns NaN at once and `summary` says why.")
      .def(
          "adjust",
          [](Self self, const Names& parameters, Number rate, Number weight_decay, Number decoupled_decay,
             Number momentum, Number dampening, std::optional<bool> nesterov, Number beta2, Number epsilon,
             std::optional<int64_t> updates) {
            const Claim claim(self.objective);
            self.stepper->adjust(
                {rate, weight_decay, decoupled_decay, momentum, dampening, nesterov, beta2, epsilon, updates},
                parameters.empty() ? std::vector<Value>() : look_up(self.model_objective().model(), parameters));
          },
          "parameters"_a = nb::tuple(), nb::kw_only(), "rate"_a = nb::none(), "weight_decay"_a = nb::none(),
          "decoupled_decay"_a = nb::none(), "momentum"_a = nb::none(), "dampening"_a = nb::none(),
          "nesterov"_a = nb::none(), "beta2"_a = nb::none(), "epsilon"_a = nb::none(), "updates"_a = nb::none(),
          "Changes settings of SGD or Adam from the next step on, for some parameters or by default for all.\n"
          "`momentum` is Adam's beta1, and `updates` is how many its moments have had so far.")
      .def(
          "moments",
          [](Self self, const std::optional<Named>& parameter) {
            std::vector<Tensor> moments;
            for (const Tensor& whole : self.stepper->moments())
              moments.push_back(parameter ? part_of(self.model_objective(), whole, *parameter) : whole);
            return moments;
          },
          "parameter"_a = nb::none(),
          "Views of SGD's velocity, or of Adam's mean and mean square: for one parameter, or laid out like the point.")
      .def(
          "restart",
          [](Self self) {
            const Claim claim(self.objective);
            self.stepper->restart();
          },
          "Forgets the momentum and the curvature, but not the counts.")
      .def(
          "state",
          [](Self self) {
            const Claim claim(self.objective);
            return self.stepper->state();
          },
          "A copy of the point and of all that the next steps depend on.")
      .def(
          "restore",
          [](Self self, const Archive& state) {
            const Claim claim(self.objective);
            self.stepper->restore(state);
          },
          "state"_a, "Goes back to a `state` of the same method and settings.")
      .def_prop_ro(
          "loss", [](Self self) { return self.stepper->summary().loss; },
          "The loss after the last line search, or before the last update.")
      .def_prop_ro(
          "summary",
          [](Self self) {
            const Claim claim(self.objective);
            return self.stepper->summary();
          },
          "The counts, and how the last step ended.");
  module.def(
      "make_stepper",
      [](Objective& objective, const std::variant<Lbfgs, Cg, ProjectedGradient, Sgd, Adam>& method,
         int64_t steps_per_epoch) {
        const Claim claim(&objective);
        const auto make = [&](const auto& chosen) {
          if constexpr (requires { chosen.epochs; }) {
            return make_stepper(objective, chosen, steps_per_epoch);
          } else {
            return make_stepper(objective, chosen);
          }
        };
        return BoundStepper{nb::find(objective), &objective, std::visit(make, method)};
      },
      "objective"_a, "method"_a, "steps_per_epoch"_a = 1,
      "A stepper that moves the objective's point. A rate's schedule needs `steps_per_epoch`.");
}

}  // namespace

void bind_steppers(nb::module_& module) {
  bind_objectives(module);
  bind_stepper(module);
  nb::class_<Sampler>(module, "Sampler", "Cuts epochs into batches, which follow from the seed and the step alone.")
      .def(nb::init<int64_t, int64_t, uint64_t, Sampling>(), "rows"_a, "batch"_a, "seed"_a = 1,
           "sampling"_a = Sampling::shuffled)
      .def_prop_ro("steps_per_epoch", &Sampler::steps_per_epoch)
      .def(
          "rows_of",
          [](Sampler& self, int64_t step) {
            const std::span<const int64_t> rows = self.rows_of(step);
            return Tensor::view(rows, {std::ssize(rows)}).clone();
          },
          "step"_a, "The rows of a step's batch, where steps count from 0 across epochs.");
}

}  // namespace plait::python
