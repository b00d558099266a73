#include "plait/models/recipes/train/regime.h"

#include <algorithm>
#include <set>

#include "plait/graph/base/machine.h"
#include "plait/models/experiment/validation.h"
#include "plait/models/layers.h"
#include "plait/models/recipes/shared/update_options.h"
#include "plait/models/transfer.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

/// SGD with a momentum of 0.9 and clipped gradients does well at this multiple of Adam's rate.
constexpr double kSgdRateFactor = 10;

std::string safe_schedule(double adam_peak, bool is_adam) {
  return text(is_adam ? adam_peak : kSgdRateFactor * adam_peak, ",warmup:5%,cosine");
}

}  // namespace

const Choices::Values& classic_settings() {
  static const Choices::Values kSettings{
      {"optimizer", "sgd"},       {"batch", "100"},         {"rate", "0.1,0.5@10"}, {"momentum", "0.5,0.95@20"},
      {"weight-decay", "0.0001"}, {"decoupled-decay", "0"}, {"clip-norm", "0"},     {"shift", "0"}};
  return kSettings;
}

void slow_wide_layers(Course& course, const Value& output) {
  constexpr double kMaxRateTimesFanIn = 1.28;
  for (const WeightedLayer& layer : weighted_layers(output)) {
    const std::string& name = layer.weights.name();
    const double limit = kMaxRateTimesFanIn / static_cast<double>(std::max<int64_t>(layer.fan_in(), 1));
    if (limit < (course.own_rates.contains(name) ? course.own_rates[name] : course.rate))
      course.own_rates[name] = limit;
  }
}

Course usual_course(const Model& model, const Split& data, double rate) {
  constexpr int64_t kWantedSteps = 4000;
  constexpr int64_t kAmpleSteps = 60'000;
  Course course{.rate = rate};
  const int64_t steps = ceil_div(data.train.rows(), course.batch);
  const int64_t min_epochs = std::clamp<int64_t>(kAmpleSteps / steps, 2, 10);
  course.epochs = std::clamp<int64_t>(kWantedSteps / steps, min_epochs, data.schema.form == Form::images ? 100 : 500);
  course.patience = std::max<int64_t>(course.epochs / 4, 5);
  slow_wide_layers(course, model.graph().loss());
  return course;
}

Regime::Regime(Context& context, bool chooses) : context_(context), chooses_(chooses) {
  if (chooses) {
    for (const auto& [name, value] : classic_settings()) context.prefer(name, value);
    if (!context.given("rate") && !context.given("momentum")) context.prefer("optimizer", "adam");
  }
  const std::string& optimizer = context.word("optimizer");
  is_full_batch_ = optimizer == "lbfgs" || optimizer == "cg";
  is_adam_ = optimizer == "adam";
}

bool Regime::chooses_length() const {
  return chooses_ && !is_full_batch_ && !context_.given("epochs") && !context_.given("iterations");
}

bool Regime::is_free() const {
  return chooses_rate() && chooses_length() && is_adam_ && !context_.given("validation") && !context_.in_sweep();
}

std::optional<int64_t> Regime::named_steps(const Split& data, int64_t batch) const {
  if (context_.given("iterations")) return context_.integer("iterations");
  if (!context_.given("epochs")) return {};
  if (context_.given("batch")) batch = context_.integer("batch");
  return context_.integer("epochs") * ceil_div(data.train.rows(), batch);
}

bool Regime::validates() const {
  return context_.given("validation") ? context_.real("validation") > 0
                                      : chooses_length() || context_.given("patience");
}

Split Regime::with_validation(const Split& data, double share) const {
  // Fewer rows than the first say nothing about a model, and more than the second say nothing new.
  constexpr int64_t kMinTrainingRows = 20;
  constexpr double kMaxValidationRows = 10'000;
  if (!validates() || !data.validation.empty()) return data;
  const int64_t rows = data.train.rows();
  const bool is_asked = context_.given("validation") || context_.given("patience");
  if (!is_asked && rows < kMinTrainingRows) return data;
  share = context_.given("validation") ? context_.real("validation")
                                       : std::min(share, kMaxValidationRows / static_cast<double>(rows));
  Split cut = with_validation_rows(data, share, context_.random("validation"));
  if (cut.validation.empty()) {
    if (is_asked) fail("no class has a row to spare for ", Setting{"validation"});
    return data;
  }
  context_.note(text("Set aside ", cut.validation.rows(), " of the ", rows, " training rows for validation."));
  return cut;
}

void Regime::prefer_updates(const Course& course) const {
  if (chooses_) context_.prefer("batch", course.batch);
  if (chooses_rate()) {
    context_.prefer("rate", safe_schedule(course.rate, is_adam_));
    context_.prefer("momentum", "0.9");
    context_.prefer("clip-norm", "1");
    if (is_adam_ && !context_.given("weight-decay") && context_.real("weight-decay") > 0) {
      context_.prefer("decoupled-decay", text(course.decoupled_decay));
    }
  }
  if (context_.real("decoupled-decay") > 0) context_.prefer("weight-decay", "0");
}

int64_t Regime::epochs_for(const Split& data, const Course& course) const {
  if (course.is_refit) return course.epochs;
  const int64_t steps = ceil_div(data.train.rows(), context_.integer("batch"));
  if (chooses_) {
    const std::optional<int64_t> all_steps = context_.optional_integer("iterations");
    context_.prefer("epochs", all_steps ? ceil_div(*all_steps, steps) : course.epochs);
  } else if (!context_.optional_integer("epochs")) {
    context_.prefer("epochs", std::clamp<int64_t>(2000 / steps, 10, 100));
  }
  return context_.integer("epochs");
}

std::vector<ParameterGroup> Regime::groups_for(const Model& whole, const Model& model, const Course& course) const {
  std::vector<ParameterGroup> groups = parameter_groups(context_, whole);
  std::set<std::string> named;
  for (ParameterGroup& group : groups) {
    std::erase_if(group.parameters, [&](const Value& parameter) { return !model.graph().find(parameter.name()); });
    for (const Value& parameter : group.parameters) named.insert(parameter.name());
  }
  for (const auto& [name, peak] : course.own_rates) {
    if (chooses_rate() && !named.contains(name))
      groups.push_back({{model.graph()[name]}, safe_schedule(peak, is_adam_)});
  }
  return groups;
}

Summary Regime::fit(const std::string& phase, const Model& whole, const Model& model, const Split& data,
                    const Course& course) const {
  FitOptions options{.loss = course.loss, .frozen = course.frozen, .validation_loss = course.validation_loss};
  if (!course.is_refit && !data.validation.empty() && validates()) {
    if (chooses_length()) context_.prefer("patience", course.patience);
    options.patience = context_.optional_integer("patience").value_or(0);
  }
  if (is_full_batch_) {
    context_.prefer("iterations", 100);
    const int64_t iterations = context_.integer("iterations");
    if (const double decay = context_.real("weight-decay"); decay > 0) {
      const Value loss = course.loss ? course.loss : model.graph().clone().loss();
      options.loss = loss + weight_decay(loss, decay);
    }
    const bool is_cg = context_.word("optimizer") == "cg";
    return context_.fit(phase, model, data, is_cg ? Method(Cg{iterations}) : Method(Lbfgs{iterations}), options);
  }

  prefer_updates(course);
  const auto with_settings = [&](auto method) -> Method {
    method.batch = context_.integer("batch");
    method.epochs = epochs_for(data, course);
    method.rate = context_.word("rate");
    method.weight_decay = context_.real("weight-decay");
    method.decoupled_decay = context_.real("decoupled-decay");
    method.clip_norm = context_.real("clip-norm");
    method.groups = groups_for(whole, model, course);
    // A score costs more than an epoch of a small table, and hundreds of them would bury the run's other output.
    constexpr int64_t kMaxScores = 20;
    if (chooses_length()) options.score_every = ceil_div(method.epochs, kMaxScores);
    return method;
  };
  const Method method = is_adam_ ? with_settings(Adam{.beta2 = chooses_rate() ? course.beta2 : Adam().beta2})
                                 : with_settings(Sgd{.momentum = context_.word("momentum")});
  options.max_steps = context_.optional_integer("iterations");
  return context_.fit(phase, model, data, method, options);
}

}  // namespace plait
