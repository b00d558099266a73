#include "plait/frontends/cli/experiment/metrics.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "plait/frontends/cli/terminal/console.h"

namespace plait::cli {

std::string title_of(const Metric& metric) {
  std::string title = metric.name;
  std::ranges::replace(title, '_', ' ');
  return title;
}

std::string reading_of(const Metric& metric) {
  const double* number = std::get_if<double>(&metric.value);
  if (number == nullptr) return std::visit([](const auto& value) { return text(value); }, metric.value);
  if (std::isnan(*number)) return "-";
  if (metric.name.find("accuracy") != std::string::npos) return fmt::format("{:.2f}%", 100 * *number);
  return metric.name.ends_with("seconds") ? fmt::format("{:.2f}", *number) : fmt::format("{:.5g}", *number);
}

std::string to_lines(const Metrics& metrics) {
  Rows rows;
  for (const Metric& metric : metrics) rows.push_back({title_of(metric), reading_of(metric)});
  return tabulate(rows);
}

std::string to_json(const Metrics& metrics) {
  using Json = nlohmann::ordered_json;
  // There may be a key for each of 100,000 classes, and inserting by key would search all the earlier ones each time.
  Json::object_t entries;
  std::unordered_map<std::string_view, size_t> positions;
  entries.reserve(metrics.size());
  for (const Metric& metric : metrics) {
    const auto [position, is_new] = positions.emplace(metric.name, entries.size());
    if (is_new) entries.emplace_back(metric.name, nullptr);
    std::visit([&](const auto& value) { entries.data()[position->second].second = value; }, metric.value);
  }
  const Json object(std::move(entries));
  return object.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

void print_metrics(const Metrics& metrics, const std::string& details, const Arguments& arguments) {
  print(arguments.has("json") ? to_json(metrics) : details + (details.empty() ? "" : "\n") + to_lines(metrics));
}

}  // namespace plait::cli
