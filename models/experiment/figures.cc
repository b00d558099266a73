#include "plait/models/experiment/figures.h"

#include <algorithm>
#include <cmath>

#include "plait/models/support/words.h"

namespace plait {
namespace {

using NamedFigure = std::pair<const char*, std::optional<double> Score::*>;

std::vector<Metric> figures_named(std::initializer_list<NamedFigure> wanted, const std::string& prefix,
                                  const Score& scored, const std::optional<Score>& baseline) {
  std::vector<Metric> metrics;
  for (const auto& [name, member] : wanted) {
    const std::optional<double>& figure = scored.*member;
    if (!figure) continue;
    metrics.push_back({prefix + name, *figure});
    if (baseline) metrics.push_back({baseline_name(prefix + name), ((*baseline).*member).value()});
  }
  return metrics;
}

/// Whether the means over the classes leave one out, because it is neither a label nor an answer.
bool means_hide_a_class(const Score& scored) {
  return std::ranges::any_of(scored.class_f1, [](double f1) { return std::isnan(f1); });
}

}  // namespace

std::string baseline_name(std::string_view metric) {
  constexpr std::string_view kTest = "test_";
  return text("baseline_", metric.starts_with(kTest) ? metric.substr(kTest.size()) : metric);
}

std::optional<Score> baseline_for(const Score& scored, const Schema& schema, const Examples& rows,
                                  const Execution& execution) {
  if (!scored.accuracy && !scored.mae) return std::nullopt;
  return baseline_score(schema, gathered(rows.y, execution));
}

std::vector<Metric> main_figures(const std::string& prefix, const Score& scored, const std::optional<Score>& baseline) {
  return figures_named({{"accuracy", &Score::accuracy}, {"rmse", &Score::rmse}}, prefix, scored, baseline);
}

std::vector<Metric> other_figures(const std::string& prefix, const Score& scored,
                                  const std::optional<Score>& baseline) {
  if (means_hide_a_class(scored)) return {};
  return figures_named({{"auc", &Score::auc},
                        {"f1", &Score::f1},
                        {"precision", &Score::precision},
                        {"recall", &Score::recall},
                        {"r2", &Score::r2},
                        {"mae", &Score::mae}},
                       prefix, scored, baseline);
}

std::string note_on_absent_classes(const std::string& part, const Score& scored,
                                   const std::vector<std::string>& classes) {
  std::vector<std::string> absent;
  for (size_t label = 0; label < scored.class_rows.size(); ++label) {
    if (scored.class_rows[label] == 0) absent.push_back(classes.at(label));
  }
  if (absent.empty()) return "";
  return text("No ", part, " row has the class", absent.size() > 1 ? "es " : " ", listed(absent),
              ", so the figures do not say whether the model finds ", absent.size() > 1 ? "them" : "it",
              means_hide_a_class(scored) ? ", and there is no mean F1, precision or recall." : ".");
}

std::vector<Metric> class_figures(const std::string& prefix, const Score& scored,
                                  const std::vector<std::string>& classes) {
  std::vector<Metric> metrics;
  for (size_t label = 0; label < scored.class_f1.size(); ++label) {
    if (std::isnan(scored.class_f1[label])) continue;
    const std::string index = "[" + classes.at(label) + "]";
    metrics.push_back({text(prefix, "precision", index), scored.class_precision[label]});
    metrics.push_back({text(prefix, "recall", index), scored.class_accuracy[label]});
    metrics.push_back({text(prefix, "f1", index), scored.class_f1[label]});
  }
  return metrics;
}

}  // namespace plait
