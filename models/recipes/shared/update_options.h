#pragma once

#include "plait/models/experiment/recipe.h"
#include "plait/optim/methods.h"

namespace plait {

/// Declares "rate", whose value is the text form of a Rate.
Option rate_option(const std::string& default_value, const std::string& help);

/// Declares "decoupled-decay", "clip-norm" and "group-rates", which shape the updates of SGD and Adam.
Options update_options(double decoupled_decay = 0, double clip_norm = 0);

/// The parameter of this name, or all whose names continue it after a dot, as those of a layer do. If there is none,
/// the error blames `option`.
std::vector<Value> parameters_named(const Model& model, const std::string& name, const char* option);

/// The groups that "group-rates" makes of the model's parameters.
std::vector<ParameterGroup> parameter_groups(Context& context, const Model& model);

/// Gives an Sgd or an Adam the settings of `update_options`.
template <class Stochastic>
Stochastic with_update_options(Context& context, const Model& model, Stochastic method) {
  method.decoupled_decay = context.real("decoupled-decay");
  method.clip_norm = context.real("clip-norm");
  method.groups = parameter_groups(context, model);
  return method;
}

}  // namespace plait
