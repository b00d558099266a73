#include <nanobind/stl/function.h>

#include "plait/frontends/python/optimizers.h"

namespace plait::python {
namespace {

/// A number, or the text of a schedule.
using Schedule = std::variant<double, std::string>;
using Groups = std::vector<ParameterGroup>;

template <class Parsed>
Parsed parsed(const Schedule& schedule) {
  return std::visit([](const auto& given) { return Parsed(given); }, schedule);
}

void bind_full_batch_methods(nb::module_& module) {
  const Lbfgs lbfgs;
  nb::class_<Lbfgs>(module, "Lbfgs", "Limited-memory BFGS on the whole batch.")
      .def(nb::init<int64_t, int64_t, double, double>(), "iterations"_a = lbfgs.iterations, nb::kw_only(),
           "history"_a = lbfgs.history, "tolerance"_a = lbfgs.tolerance,
           "element_tolerance"_a = lbfgs.element_tolerance,
           "It ends early when the gradient's norm is within `tolerance`, or each element within `element_tolerance`.");
  nb::class_<Cg>(module, "Cg", "Conjugate gradients on the whole batch.")
      .def(nb::init<int64_t, double>(), "iterations"_a = Cg{}.iterations, nb::kw_only(),
           "tolerance"_a = Cg{}.tolerance);
  const ProjectedGradient projected;
  nb::class_<ProjectedGradient>(module, "ProjectedGradient",
                                "Gradient descent on the whole batch, with a projection after each move.")
      .def(nb::init<int64_t, std::function<void(const Tensor&)>, double>(), "iterations"_a = projected.iterations,
           nb::kw_only(), "project"_a, "first_step"_a = projected.first_step,
           nb::sig("def __init__(self, iterations: int = 100, *, project: "
                   "collections.abc.Callable[[numpy.typing.NDArray[typing.Any]], None], "
                   "first_step: float = 0.1) -> None"),
           "`project(point)` moves the flat weights, in place, to the nearest allowed ones.");
}

void bind_minibatch_methods(nb::module_& module) {
  nb::class_<ParameterGroup>(module, "ParameterGroup", "Parameters that SGD or Adam trains at a rate of their own.")
      .def(
          "__init__",
          [](ParameterGroup* self, const std::vector<Value>& parameters, const Schedule& rate) {
            new (self) ParameterGroup{parameters, parsed<Rate>(rate)};
          },
          "parameters"_a, "rate"_a);
  const Sgd sgd;
  nb::class_<Sgd>(module, "Sgd", "Stochastic gradient descent with momentum.")
      .def(
          "__init__",
          [](Sgd* self, int64_t epochs, int64_t batch, const Schedule& rate, const Schedule& momentum,
             double weight_decay, Sampling sampling, double decoupled_decay, double clip_norm, const Groups& groups,
             bool nesterov, bool rate_outside) {
            new (self) Sgd{epochs,       batch,    parsed<Rate>(rate), parsed<Momentum>(momentum),
                           weight_decay, sampling, decoupled_decay,    clip_norm,
                           groups,       nesterov, rate_outside};
          },
          "epochs"_a = sgd.epochs, nb::kw_only(), "batch"_a = sgd.batch, "rate"_a = to_string(sgd.rate),
          "momentum"_a = to_string(sgd.momentum), "weight_decay"_a = sgd.weight_decay, "sampling"_a = sgd.sampling,
          "decoupled_decay"_a = sgd.decoupled_decay, "clip_norm"_a = sgd.clip_norm, "groups"_a = nb::tuple(),
          "nesterov"_a = sgd.nesterov, "rate_outside"_a = sgd.rate_outside,
          "The rate and the momentum are numbers, or schedules such as '0.1,warmup:100,cosine' and '0.5,0.95@20'.\n"
          "With `rate_outside`, the velocity adds up gradients and not moves, as in PyTorch.");
  const Adam adam;
  nb::class_<Adam>(module, "Adam", "Adam, or with `decoupled_decay` AdamW.")
      .def(
          "__init__",
          [](Adam* self, int64_t epochs, int64_t batch, const Schedule& rate, double weight_decay, Sampling sampling,
             double beta1, double beta2, double epsilon, double decoupled_decay, double clip_norm, const Groups& groups,
             bool uncorrected_epsilon) {
            new (self) Adam{epochs, batch,   parsed<Rate>(rate), weight_decay, sampling, beta1,
                            beta2,  epsilon, decoupled_decay,    clip_norm,    groups,   uncorrected_epsilon};
          },
          "epochs"_a = adam.epochs, nb::kw_only(), "batch"_a = adam.batch, "rate"_a = to_string(adam.rate),
          "weight_decay"_a = adam.weight_decay, "sampling"_a = adam.sampling, "beta1"_a = adam.beta1,
          "beta2"_a = adam.beta2, "epsilon"_a = adam.epsilon, "decoupled_decay"_a = adam.decoupled_decay,
          "clip_norm"_a = adam.clip_norm, "groups"_a = nb::tuple(), "uncorrected_epsilon"_a = adam.uncorrected_epsilon,
          "The rate is a number, or a schedule such as '0.002,warmup:100,cosine'.");
  const MinibatchCg cg;
  nb::class_<MinibatchCg>(module, "MinibatchCg", "A few iterations of conjugate gradients on each batch.")
      .def(nb::init<int64_t, int64_t, int64_t, Sampling>(), "epochs"_a = cg.epochs, nb::kw_only(), "batch"_a = cg.batch,
           "line_searches"_a = cg.line_searches, "sampling"_a = cg.sampling);
}

void bind_alternating(nb::module_& module) {
  using Descend = Alternating::Descend;
  nb::class_<Descend>(module, "Descend", "A phase of `Alternating`: a short optimization of some parameters.")
      .def(nb::init<std::vector<Value>, std::variant<Cg, Lbfgs>>(), "parameters"_a, "method"_a);
  nb::class_<Alternating>(module, "Alternating",
                          "Rounds of phases, each of which changes some parameters while the others stay.")
      .def(
          nb::init<int64_t, int64_t, decltype(Alternating::phases)>(), "rounds"_a = Alternating{}.rounds, nb::kw_only(),
          "batch"_a = Alternating{}.batch, "phases"_a,
          nb::sig("def __init__(self, rounds: int = 100, *, batch: int = 0, phases: collections.abc.Sequence[Descend | "
                  "collections.abc.Callable[[dict[str, numpy.typing.NDArray[typing.Any]]], None]]) -> None"),
          "A phase is a `Descend`, or a function that gets the round's feeds and sets parameters itself.");
}

}  // namespace

void bind_methods(nb::module_& module) {
  bind_full_batch_methods(module);
  bind_minibatch_methods(module);
  bind_alternating(module);
}

}  // namespace plait::python
