#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "plait/frontends/report/charts.h"
#include "plait/frontends/report/markup.h"
#include "plait/graph/base/error.h"

namespace plait::report {
namespace {

constexpr int kPlotWidth = 480;
constexpr int kPlotHeight = 300;  ///< The height of the area inside the axes.
constexpr int kPlotLeft = 72;
constexpr int kPlotRight = kPlotWidth - 24;
constexpr int kLegendLine = 18;
constexpr size_t kMaxPoints = 4000;
constexpr std::array kSeriesColours = {"#2563c9", "#e0701a", "#1c9462", "#c23a4b", "#7b52c7", "#5d6b7c"};

/// The least and the greatest of some numbers.
struct Interval {
  double low = std::numeric_limits<double>::infinity();
  double high = -low;

  void include(double value) { *this = {std::min(low, value), std::max(high, value)}; }
  double span() const { return high - low; }
  Interval with_span(double wanted) const { return {(low + high - wanted) / 2, (low + high + wanted) / 2}; }

  /// Adds a margin, so that no point lies on the frame and the span is never 0.
  Interval padded() const {
    if (low > high) return {0, 1};
    const double size = std::max(std::abs(low), 1e-100);
    return with_span(span() > 1e-10 * size ? 1.08 * span() : (low == 0 ? 2 : size / 5));
  }
};

struct Axis {
  Interval range;  ///< On a logarithmic axis, this is the range of the logarithms.
  double start;
  double end;
  bool logarithmic = false;
  bool whole = false;  ///< Whether all values are whole numbers, such as epochs.

  double position(double value) const {
    return start + ((logarithmic ? std::log10(value) : value) - range.low) / range.span() * (end - start);
  }

  std::vector<double> ticks() const {
    std::vector<double> values;
    if (logarithmic && range.span() < 3) {
      for (int decade = static_cast<int>(std::floor(range.low)); decade < range.high; ++decade) {
        for (const double factor : {1, 2, 5}) values.push_back(factor * std::pow(10, decade));
      }
      std::erase_if(values,
                    [&](double value) { return std::log10(value) < range.low || std::log10(value) > range.high; });
      return values;
    }
    const double spacing = tick_spacing();
    const double first = std::ceil(range.low / spacing);
    for (int i = 0; (first + i) * spacing <= range.high; ++i) {
      const double value = (first + i) * spacing;
      values.push_back(logarithmic ? std::pow(10, value) : value);
    }
    return values;
  }

  /// The distance between ticks: 1, 2 or 5 times a power of ten, so that there are three to seven.
  double tick_spacing() const {
    const double least = std::max(range.span() / 7, logarithmic || whole ? 1.0 : 0.0);
    const double power = std::pow(10, std::floor(std::log10(least)));
    for (const double factor : {1, 2, 5}) {
      if (factor * power >= least) return factor * power;
    }
    return 10 * power;
  }
};

using Points = std::vector<std::array<double, 2>>;

/// The points that can be drawn, evenly thinned if they are many.
Points drawable_points(const Series& series) {
  if (series.x.size() != series.y.size()) {
    fail("the series '", series.name, "' has ", series.x.size(), " x but ", series.y.size(), " y");
  }
  constexpr double kMaxMagnitude = 1e300;
  const size_t stride = series.x.size() / kMaxPoints + 1;
  Points points;
  for (size_t i = 0; i < series.x.size(); ++i) {
    const bool chosen = i % stride == 0 || i + 1 == series.x.size();
    if (chosen && std::abs(series.x[i]) < kMaxMagnitude && std::abs(series.y[i]) < kMaxMagnitude) {
      points.push_back({series.x[i], series.y[i]});
    }
  }
  return points;
}

std::array<Axis, 2> fit_axes(const std::vector<Points>& all_points, bool equal, double top) {
  Interval x;
  Interval y;
  bool whole = true;
  for (const Points& points : all_points) {
    for (const auto& point : points) {
      x.include(point[0]);
      y.include(point[1]);
      whole = whole && point[0] == std::round(point[0]);
    }
  }
  const bool logarithmic = !equal && y.low > 0 && y.high > 10 * y.low;
  if (logarithmic) y = {std::log10(y.low), std::log10(y.high)};
  x = x.padded();
  y = y.padded();
  if (equal) {
    const double units_per_pixel = std::max(x.span() / (kPlotRight - kPlotLeft), y.span() / kPlotHeight);
    x = x.with_span(units_per_pixel * (kPlotRight - kPlotLeft));
    y = y.with_span(units_per_pixel * kPlotHeight);
  }
  return {Axis{x, kPlotLeft, kPlotRight, false, whole}, Axis{y, top + kPlotHeight, top, logarithmic}};
}

std::string draw_axes(const Plot& plot, const Axis& x, const Axis& y) {
  std::string labels;
  std::string grid;
  for (const double tick : x.ticks()) {
    grid += fmt::format("M{:.1f} {}V{}", x.position(tick), y.start, y.end);
    labels += svg_text(x.position(tick), y.start + 14, fmt::format("{:.12g}", tick));
  }
  for (const double tick : y.ticks()) {
    grid += fmt::format("M{} {:.1f}H{}", x.start, y.position(tick), x.end);
    labels += svg_text(x.start - 7, y.position(tick), fmt::format("{:.12g}", tick), "end");
  }
  labels += svg_text((x.start + x.end) / 2, y.start + 36, plot.x_label);
  labels += svg_text(13, (y.start + y.end) / 2, plot.y_label + (y.logarithmic ? " (log scale)" : ""), "middle", 90);
  return fmt::format("<path d='{}' stroke='#e6e9ee'/>\n<path d='M{} {}V{}H{}' fill='none' stroke='#8b95a3'/>\n{}", grid,
                     x.start, y.end, y.start, x.end, labels);
}

std::string draw_points(const Points& points, bool joined, std::string_view colour, const Axis& x, const Axis& y) {
  const bool dots = !joined || points.size() == 1;
  std::string path;
  for (const auto& point : points) {
    // A dot is a stroke of no length with round ends.
    path += fmt::format("{}{:.1f} {:.1f}{}", dots || path.empty() ? 'M' : 'L', x.position(point[0]),
                        y.position(point[1]), dots ? "h0" : "");
  }
  return fmt::format(
      "<path d='{}' fill='none' stroke='{}' stroke-width='{}' stroke-linecap='round' stroke-linejoin='round'/>\n", path,
      colour, dots ? 6 : 1.8);
}

}  // namespace

std::string to_svg(const Plot& plot) {
  std::vector<Points> all_points;
  std::string legend;
  int top = 14;
  const auto colour = [](size_t index) { return kSeriesColours[index % kSeriesColours.size()]; };
  for (const Series& series : plot.series) {
    if (!series.name.empty() && series.name != plot.y_label) {
      legend += fmt::format("<circle cx='{}' cy='{}' r='4' fill='{}'/>", kPlotLeft + 4, top, colour(all_points.size()));
      legend += svg_text(kPlotLeft + 14, top, series.name, "start");
      top += kLegendLine;
    }
    all_points.push_back(drawable_points(series));
  }
  const auto [x, y] = fit_axes(all_points, plot.equal_axes, top);
  std::string elements = legend + draw_axes(plot, x, y);
  for (size_t i = 0; i < all_points.size(); ++i) {
    elements += draw_points(all_points[i], plot.series[i].joined, colour(i), x, y);
  }
  return svg_file(kPlotWidth, top + kPlotHeight + 52, elements);
}

}  // namespace plait::report
