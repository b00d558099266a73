#include "plait/models/recipes/shared/update_options.h"

#include <algorithm>
#include <iterator>

#include "plait/models/experiment/context.h"

namespace plait {
namespace {

struct NamedRate {
  std::vector<std::string> names;
  Rate rate;
};

std::vector<NamedRate> parse_group_rates(const std::string& form) {
  std::vector<NamedRate> groups;
  for (const std::string& group : split(form, ' ')) {
    if (group.empty()) continue;
    const size_t equals = group.rfind('=');
    if (equals == std::string::npos || equals == 0) fail(in_quotes(group), " is not written like c1,f1.bias=0.01");
    groups.push_back({split(group.substr(0, equals), ','), Rate(group.substr(equals + 1))});
  }
  return groups;
}

}  // namespace

Option rate_option(const std::string& default_value, const std::string& help) {
  return text_option("rate", default_value,
                     "The learning rate: R, or R,FACTOR@EPOCHS, or R,cosine; warmup:STEPS may follow R. " + help,
                     [](const std::string& value) { const Rate checked(value); });
}

Options update_options(double decoupled_decay, double clip_norm) {
  return {real_option("decoupled-decay", decoupled_decay,
                      "Each step shrinks the weights by the rate times this, as in AdamW"),
          real_option("clip-norm", clip_norm, "Scale a longer gradient down to this norm. 0 is no limit"),
          text_option("group-rates", "",
                      "Other rates for some layers or parameters, as in 'c1,c2=0.001 f1.bias=0.1,cosine'",
                      [](const std::string& value) { parse_group_rates(value); })};
}

std::vector<Value> parameters_named(const Model& model, const std::string& name, const char* option) {
  std::vector<Value> parameters = model.parameters();
  std::erase_if(parameters, [&](const Value& parameter) { return !(parameter.name() + ".").starts_with(name + "."); });
  if (parameters.empty()) fail(Setting{option}, ": the model has no layer or parameter ", in_quotes(name));
  return parameters;
}

std::vector<ParameterGroup> parameter_groups(Context& context, const Model& model) {
  std::vector<ParameterGroup> groups;
  if (context.values().at("group-rates").empty()) return groups;
  for (const auto& [names, rate] : parse_group_rates(context.word("group-rates"))) {
    std::vector<Value> members;
    for (const std::string& name : names) {
      std::ranges::copy(parameters_named(model, name, "group-rates"), std::back_inserter(members));
    }
    groups.push_back({std::move(members), rate});
  }
  return groups;
}

}  // namespace plait
