#include <nanobind/stl/function.h>
#include <nanobind/stl/shared_ptr.h>

#include "plait/frontends/python/optimizers.h"

PLAIT_RECORD(GradientCheck, it.relative_error, it.evaluations, plait::text(it));

namespace plait::python {
namespace {

/// A callback may keep its argument, which must not reach the run once the call has returned.
struct LentProgress {
  Progress& get() const {
    if (progress == nullptr) fail("a Progress can be used only during the callback that it was given to");
    return *progress;
  }

  Progress* progress;
};

using Callback = std::optional<std::function<void(std::shared_ptr<LentProgress>)>>;
using Names = std::vector<Named>;

void call_back(const Callback& callback, Progress& progress) {
  const nb::gil_scoped_acquire held;
  const auto lent = std::make_shared<LentProgress>(LentProgress{&progress});
  const std::unique_ptr<LentProgress, decltype([](LentProgress* loan) { loan->progress = nullptr; })> ends_loan(
      lent.get());
  (*callback)(lent);
}

Summary minimize_model(const Model& model, const Feeds& feeds, const Method& method, const std::optional<Named>& loss,
                       const Names& trained, const Names& frozen, const Callback& on_step, const Callback& on_epoch,
                       const Archive& resume, OnDivergence on_divergence, bool compare_on_resume,
                       bool callbacks_only_read, const std::optional<EarlyStopping>& early_stopping,
                       std::optional<bool> shows_bar) {
  Watch watch(shows_bar);
  TrainOptions options{.loss = loss ? look_up(model, *loss) : Value(),
                       .trained = look_up(model, trained),
                       .frozen = look_up(model, frozen),
                       .on_divergence = on_divergence,
                       .compare_on_resume = compare_on_resume,
                       .callbacks_only_read = callbacks_only_read || (!on_step && !on_epoch),
                       .early_stopping = early_stopping};
  if (resume != Archive()) options.resume = resume;
  if (on_epoch) options.on_epoch = [&](Progress& progress) { call_back(on_epoch, progress); };
  options.on_step = [&](Progress& progress) {
    if (on_step) call_back(on_step, progress);
    watch.after_step("", progress.summary().steps, progress.total_steps(), progress.summary().loss);
  };
  return without_gil([&] { return minimize(model, feeds, method, options); });
}

}  // namespace

void bind_minimize(nb::module_& module) {
  nb::class_<EarlyStopping>(module, "EarlyStopping", "Ends a run with the weights whose loss on other rows was lowest.")
      .def(
          "__init__",
          [](EarlyStopping* self, const Feeds& validation, int64_t patience, const MaybeValue& loss) {
            new (self) EarlyStopping{validation, patience, or_empty(loss)};
          },
          "validation"_a, nb::kw_only(), "patience"_a = 0, "loss"_a = nb::none(),
          "The run stops after `patience` epochs without a new lowest loss, or with 0 goes on to its end.");
  nb::class_<LentProgress>(module, "Progress", "A callback's view of the run.")
      .def_prop_ro(
          "summary", [](const LentProgress& self) { return self.get().summary(); }, "The run so far.")
      .def_prop_ro(
          "total_steps", [](const LentProgress& self) { return self.get().total_steps(); },
          "The steps that the run makes if nothing stops it.")
      .def(
          "checkpoint", [](const LentProgress& self) { return self.get().checkpoint(); },
          "Copies the weights and the optimizer's state, for `resume`.")
      .def(
          "stop", [](const LentProgress& self) { self.get().stop(); }, "Ends the run after this step.");
  module
      .def("minimize", minimize_model, "model"_a, "feeds"_a.none(), "method"_a, nb::kw_only(), "loss"_a = nb::none(),
           "trained"_a = nb::tuple(), "frozen"_a = nb::tuple(), "on_step"_a = nb::none(), "on_epoch"_a = nb::none(),
           "resume"_a = nb::none(), "on_divergence"_a = OnDivergence::fail, "compare_on_resume"_a = true,
           "callbacks_only_read"_a = false, "early_stopping"_a = nb::none(), "progress"_a = nb::none(),
           "Trains the model in place, by default on its graph's loss and all the parameters that it depends on.\n"
           "Ctrl-C leaves the weights of the last step. By default, a terminal or a notebook shows a `progress` bar.")
      .def(
          "minimize",
          [](FunctionObjective& objective, const FullBatchMethod& method, OnDivergence on_divergence) {
            const Claim claim(static_cast<Objective*>(&objective));
            return without_gil([&] { return minimize(objective, method, on_divergence); });
          },
          "objective"_a, "method"_a, nb::kw_only(), "on_divergence"_a = OnDivergence::fail,
          "Moves the point of a plain function.")
      .def(
          "check_gradient",
          [](const Model& model, const Feeds& feeds, const MaybeValue& of, const Names& with_respect_to, int order,
             int directions, uint64_t seed, double jitter) {
            return check_gradient(model, feeds,
                                  {or_empty(of), look_up(model, with_respect_to), order, directions, seed, jitter});
          },
          "model"_a, "feeds"_a.none(), nb::kw_only(), "of"_a = nb::none(), "with_respect_to"_a = nb::tuple(),
          "order"_a = 1, "directions"_a = GradientCheckOptions{}.directions, "seed"_a = 1,
          "jitter"_a = GradientCheckOptions{}.jitter, kWithoutGil,
          "Compares `grad` with finite differences in float64, by default for the loss and all its parameters.");
}

}  // namespace plait::python
