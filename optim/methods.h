#pragma once

#include <functional>
#include <variant>
#include <vector>

#include "plait/graph/ir/feeds.h"
#include "plait/optim/sampler.h"
#include "plait/optim/schedule.h"

namespace plait {

// Each struct names an optimizer and holds its settings.

/// Limited-memory BFGS on the whole batch. An iteration is one strong-Wolfe line search.
struct Lbfgs {
  int64_t iterations = 100;
  int64_t history = 20;  ///< How many past steps shape a direction. Each takes twice the parameters' memory.
  double tolerance = 0;  ///< The run ends when the gradient's norm is no more than this.
  /// It also ends when no element of the gradient is larger than this.
  double element_tolerance = 0;
};

/// Polak-Ribière conjugate gradients on the whole batch, with the same line search.
struct Cg {
  int64_t iterations = 100;
  double tolerance = 0;  ///< The run ends when the gradient's norm is no more than this.
};

/// Gradient descent on the whole batch, with a projection after each move. The step length is halved until the loss
/// falls, and grows by a fifth after each success.
struct ProjectedGradient {
  int64_t iterations = 100;
  /// Moves the point, in place, to the nearest allowed one. A model's point is its own weights, so this may as well
  /// write to `model[parameter]`.
  std::function<void(const Tensor& point)> project;
  double first_step = 0.1;  ///< The first step length to try.
};

/// Parameters that SGD or Adam trains at a rate of their own.
struct ParameterGroup {
  std::vector<Value> parameters;
  Rate rate;
};

/// Stochastic gradient descent with momentum: v ← momentum·v + rate·(gradient + weight_decay·W); W ← W − v.
struct Sgd {
  int64_t epochs = 10;
  int64_t batch = 100;
  Rate rate = "0.1,0.5@10";
  Momentum momentum = "0.5,0.95@20";
  double weight_decay = 0;  ///< It applies where `is_decayed` says so, and is not in the reported loss.
  Sampling sampling = Sampling::shuffled;
  double decoupled_decay = 0;  ///< Each step first multiplies the decayed weights by 1 − rate·decoupled_decay.
  double clip_norm = 0;        ///< Unless it is 0, a longer gradient is scaled down to this norm.
  std::vector<ParameterGroup> groups;
  /// Nesterov's momentum looks ahead: W moves by what the same gradient would make of v in one more step.
  bool nesterov = false;
  /// PyTorch's form, in which a new rate acts at once: v ← momentum·v + gradient + weight_decay·W; W ← W − rate·v.
  bool rate_outside = false;
};

struct Adam {
  int64_t epochs = 10;
  int64_t batch = 100;
  Rate rate = 1e-3;
  double weight_decay = 0;  ///< It is added to the gradient, as in Sgd.
  Sampling sampling = Sampling::shuffled;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  // These three mean what they do in Sgd. With `decoupled_decay`, the method is AdamW.
  double decoupled_decay = 0;
  double clip_norm = 0;
  std::vector<ParameterGroup> groups;
  /// Adds `epsilon` to the root mean square before its bias is corrected, as scikit-learn does, and not after.
  bool uncorrected_epsilon = false;
};

/// A few iterations of conjugate gradients on each batch.
struct MinibatchCg {
  int64_t epochs = 10;
  int64_t batch = 100;
  int64_t line_searches = 3;
  Sampling sampling = Sampling::shuffled;
};

/// Rounds of phases, each of which changes some parameters while the others stay.
struct Alternating {
  /// A short optimization of some parameters.
  struct Descend {
    std::vector<Value> parameters;
    std::variant<Cg, Lbfgs> method;
  };
  /// Sets parameters by itself, in closed form for example, given the round's rows of the feeds.
  using Solve = std::function<void(const Feeds& batch)>;

  int64_t rounds = 100;
  int64_t batch = 0;  ///< Each round draws this many different rows. With 0, it takes them all.
  std::vector<std::variant<Descend, Solve>> phases;
};

/// Any method that `minimize` can train a model with.
using Method = std::variant<Lbfgs, Cg, ProjectedGradient, Sgd, Adam, MinibatchCg, Alternating>;

/// The methods that need no rows, and so can minimize any Objective.
using FullBatchMethod = std::variant<Lbfgs, Cg, ProjectedGradient>;

/// Whether the method goes through the data in epochs.
inline bool has_epochs(const Method& method) {
  return std::visit([](const auto& chosen) { return requires { chosen.epochs; }; }, method);
}

}  // namespace plait
