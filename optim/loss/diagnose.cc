#include "plait/optim/loss/diagnose.h"

#include <algorithm>
#include <limits>

#include "plait/ops/ops.h"
#include "plait/optim/loss/loss_graph.h"

namespace plait::optim {
namespace {

/// Marks each node that holds a non-finite element. The program outputs counts, not the elements themselves, so it
/// still runs tile by tile, in little memory.
std::vector<bool> mark_non_finite(const Model& model, const std::vector<Value>& results, const Feeds& feeds,
                                  int64_t step) {
  std::vector<bool> marks(results[0].graph().size());
  std::vector<Value> values = live_ancestors(results, true);
  std::erase_if(values, [](const Value& value) { return value.type().kind != Kind::real; });
  std::vector<Value> counts;
  counts.reserve(values.size());
  for (const Value& value : values) counts.push_back(sum(1 - (abs(value) < std::numeric_limits<double>::infinity())));

  Program program(model, counts, {.training = true});
  program.set_step(step);
  const std::vector<Tensor>& found = program(feeds);
  for (size_t i = 0; i < values.size(); ++i) marks[values[i].id()] = found[i].item() != 0;
  return marks;
}

/// Walks back from a result along non-finite values. That skips harmless ones, such as those that a `where` drops.
Value first_cause(Value value, const std::vector<bool>& marks) {
  while (true) {
    int earliest = value.id();
    for (const int input : value.node().inputs) {
      if (marks[input]) earliest = std::min(earliest, input);
    }
    if (earliest == value.id()) return value;
    value = value.graph().at(earliest);
  }
}

}  // namespace

std::string find_non_finite(const Model& model, const Value& loss, const std::vector<Value>& parameters,
                            const Feeds& feeds, int64_t step) {
  const std::vector<Value> results = with_gradients(loss, parameters);
  const std::vector<bool> marks = mark_non_finite(model, results, feeds, step);
  const auto result = std::ranges::find_if(results, [&](const Value& value) { return marks[value.id()]; });
  if (result == results.end()) return {};

  const Value cause = first_cause(*result, marks);
  const std::string start = message_prefix(cause.node().site) + cause.op().name();
  if (is_leaf(cause)) return text(start, " ", cause, " holds a non-finite value");
  const std::string line = text(start, " gave a non-finite value");
  if (result == results.begin()) return line;
  return text(line, " in the gradient for ", parameters[result - results.begin() - 1]);
}

}  // namespace plait::optim
