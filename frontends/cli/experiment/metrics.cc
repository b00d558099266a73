#include "plait/frontends/cli/experiment/metrics.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "plait/frontends/cli/arguments/shared_options.h"
#include "plait/frontends/cli/terminal/console.h"
#include "plait/models/experiment/figures.h"

namespace plait::cli {

std::string title_of(const Metric& metric) {
  std::string title = metric.name;
  std::ranges::replace(title, '_', ' ');
  return title;
}

std::string reading_of(const Metric& metric) {
  if (metric.name == kBeatsBaseline) return std::get<int64_t>(metric.value) == 1 ? "yes" : "no";
  const double* number = std::get_if<double>(&metric.value);
  if (number == nullptr) return std::visit([](const auto& value) { return text(value); }, metric.value);
  if (std::isnan(*number)) return "-";
  const std::string& name = metric.name;
  const bool is_share = name.find("accuracy") != std::string::npos || name.ends_with("precision") ||
                        name.ends_with("recall") || name.ends_with("f1");
  if (name.ends_with("auc") || name.ends_with("r2")) return fmt::format("{:.4f}", *number);
  if (is_share) return fmt::format("{:.2f}%", 100 * *number);
  return metric.name.ends_with("seconds") ? fmt::format("{:.2f}", *number) : fmt::format("{:.5g}", *number);
}

const Metric* find_metric(const Metrics& metrics, std::string_view name) {
  const auto found = std::ranges::find(metrics, name, &Metric::name);
  return found == metrics.end() ? nullptr : &*found;
}

Rows rows_of(const Metrics& metrics) {
  std::unordered_map<std::string_view, const Metric*> baselines;
  for (const Metric& metric : metrics) {
    if (metric.name.starts_with(baseline_name(""))) baselines[metric.name] = &metric;
  }
  Rows rows;
  for (const Metric& metric : metrics) {
    if (baselines.contains(metric.name)) continue;
    rows.push_back({title_of(metric), reading_of(metric)});
    const auto baseline = baselines.find(baseline_name(metric.name));
    if (baseline != baselines.end()) rows.back()[1] += "  (baseline " + reading_of(*baseline->second) + ")";
  }
  return rows;
}

std::string verdict_of(const Metrics& metrics) {
  const Metric* const beats = find_metric(metrics, kBeatsBaseline);
  if (beats == nullptr || std::get<int64_t>(beats->value) == 1) return "";
  const bool classifies =
      std::ranges::any_of(metrics, [](const Metric& metric) { return metric.name.ends_with("accuracy"); });
  return text("The model does not beat the baseline: it is no better than always guessing the ",
              classifies ? "commonest class." : "mean.");
}

std::string to_lines(const Metrics& metrics) { return tabulate(rows_of(metrics)); }

std::string to_json(const Metrics& metrics) {
  using Json = nlohmann::ordered_json;
  // There may be a key for each of 100,000 classes, and inserting by key would search all the earlier ones each time.
  Json::object_t entries;
  std::unordered_map<std::string_view, size_t> positions;
  entries.reserve(metrics.size());
  for (const Metric& metric : metrics) {
    const auto [position, is_new] = positions.emplace(metric.name, entries.size());
    if (is_new) entries.emplace_back(metric.name, nullptr);
    Json& entry = entries.data()[position->second].second;
    std::visit([&](const auto& value) { entry = value; }, metric.value);
    if (metric.name == kBeatsBaseline) entry = std::get<int64_t>(metric.value) == 1;
  }
  const Json object(std::move(entries));
  return object.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

void print_metrics(const Metrics& metrics, const std::string& details, const Arguments& arguments) {
  const std::string verdict = verdict_of(metrics);
  if (!arguments.has("json")) {
    return print(details + (details.empty() ? "" : "\n") + to_lines(metrics) +
                 (verdict.empty() ? "" : "\n" + verdict + "\n"));
  }
  print(to_json(metrics));
  if (!verdict.empty()) print_note(verdict, arguments);
}

}  // namespace plait::cli
