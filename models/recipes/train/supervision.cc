#include "plait/models/recipes/train/supervision.h"

#include <algorithm>
#include <set>

#include "plait/models/steps.h"
#include "plait/models/support/words.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

constexpr const char* kBalanced = "balanced";

std::map<std::string, double> parse_class_weights(const std::string& form) {
  std::map<std::string, double> weights;
  if (form == kBalanced) return weights;
  std::string entry;
  for (const std::string& part : split(form, ',')) {
    // A class's name may hold commas and equals signs, so an entry ends only where a number follows the last of those.
    entry += part;
    const size_t equals = part.rfind('=');
    if (equals == std::string::npos || part.find_first_of("0123456789.-", equals) != equals + 1) {
      entry += ',';
      continue;
    }
    const std::string name = entry.substr(0, entry.rfind('='));
    if (!weights.emplace(name, parse_real(part.substr(equals + 1), kNotNegative)).second) {
      fail(in_quotes(name), " has two weights");
    }
    entry.clear();
  }
  if (!entry.empty()) fail(in_quotes(form), " is neither ", kBalanced, " nor written like yes=5,no=1");
  return weights;
}

/// The position of the class with this very name, or else of the only one that differs from it in letter case.
size_t weighted_class(const std::vector<std::string>& classes, const std::string& name) {
  const auto small = [](char letter) { return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter; };
  const auto is_alike = [&](const std::string& other) { return std::ranges::equal(name, other, {}, small, small); };
  auto found = std::ranges::find(classes, name);
  if (found == classes.end() && std::ranges::count_if(classes, is_alike) == 1)
    found = std::ranges::find_if(classes, is_alike);
  if (found == classes.end()) {
    fail(Setting{"class-weights"}, ": the data has no class ", in_quotes(name), "; its classes are ", listed(classes));
  }
  return found - classes.begin();
}

}  // namespace

Option class_weights_option() {
  return text_option("class-weights", "",
                     "How much each class counts in training: balanced, or as in yes=5,no=1. Those not named count 1",
                     [](const std::string& value) { parse_class_weights(value); });
}

std::vector<double> class_weights_for(Context& context, const Split& data) {
  if (!context.given("class-weights")) return {};
  const std::vector<std::string>& classes = data.schema.classes;
  if (classes.empty()) fail(Setting{"class-weights"}, " needs classes, and the labels are amounts");
  std::vector<double> rows(classes.size());
  for (const int64_t label : data.train.y.span<int64_t>()) ++rows.at(label);

  std::vector<double> weights(classes.size(), 1);
  const std::string& form = context.word("class-weights");
  for (size_t label = 0; form == kBalanced && label < classes.size(); ++label) {
    weights[label] =
        static_cast<double>(data.train.rows()) / (static_cast<double>(classes.size()) * std::max(rows[label], 1.0));
  }
  std::set<size_t> named;
  for (const auto& [name, weight] : parse_class_weights(form)) {
    const size_t label = weighted_class(classes, name);
    if (!named.insert(label).second)
      fail(Setting{"class-weights"}, ": ", in_quotes(classes[label]), " has two weights");
    weights[label] = weight;
  }
  if (std::ranges::max(weights) == 0) fail(Setting{"class-weights"}, " leaves no class that counts");
  return weights;
}

int64_t outputs_for(const Split& data) {
  if (!data.train.labelled()) fail("the model needs labels, and the data has none");
  if (data.classes() == 1) fail("the data has only one class, ", in_quotes(data.schema.classes[0]));
  return data.classes() > 0 ? data.classes() : data.train.y.row_size();
}

Graph supervised_graph(const Value& outputs, const Split& data, const Execution& execution) {
  if (data.classes() == 0) return regression_graph(outputs, data.train.y, execution);
  return mark_classifier({outputs, softmax_cross_entropy(outputs, labels_for(outputs))});
}

Value weighted_loss(const Graph& classifier, const std::vector<double>& class_weights) {
  if (class_weights.empty()) return {};
  const Graph graph = classifier.clone();
  const Value logits = logits_of(graph);
  std::vector<Value> labels = graph.inputs();
  std::erase(labels, examples_input(graph));
  if (labels.empty()) fail(Setting{"class-weights"}, " needs a model that learns from labels");
  const Value weighted = cross_entropy(logits, labels[0], {.class_weights = class_weights});
  if (!has_weight_penalty(graph)) return weighted;
  return graph.loss() - cross_entropy(logits, labels[0]) + weighted;
}

}  // namespace plait
