#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "plait/frontends/report/charts.h"
#include "plait/frontends/report/markup.h"
#include "plait/frontends/report/raster.h"
#include "plait/graph/base/error.h"
#include "plait/graph/base/printable.h"

namespace plait::report {
namespace {

constexpr int kMaxNamedClasses = 40;
constexpr size_t kMaxNameLength = 24;
constexpr int kCell = 38;
constexpr int kLetterWidth = 7;

std::string svg_image(int x, int y, int width, int height, const Tensor& pixels) {
  return fmt::format(
      "<image x='{0}' y='{1}' width='{2}' height='{3}' preserveAspectRatio='none' style='image-rendering:pixelated' "
      "href='{4}'/>\n<rect x='{0}' y='{1}' width='{2}' height='{3}' fill='none' stroke='#c9cfd8'/>\n",
      x, y, width, height, data_url("image/png", to_png(pixels)));
}

/// A heatmap's colours as a column, from the greatest value down to the least.
Tensor colour_scale() {
  constexpr int kLevelsEachWay = 64;
  std::vector<float> levels;
  for (int level = kLevelsEachWay; level >= -kLevelsEachWay; --level) levels.push_back(static_cast<float>(level));
  return render(Heatmap{Tensor::of<float>({std::ssize(levels), 1}, levels)}, kLevelsEachWay);
}

std::string shortened(const std::string& name) { return printable(name, kMaxNameLength); }

/// Right answers are blue and wrong ones red, the deeper the greater their share of the row.
std::string draw_count(int x, int y, int64_t count, int64_t row_total, bool right) {
  const double depth = count == 0 ? 0 : std::sqrt(static_cast<double>(count) / static_cast<double>(row_total));
  return fmt::format(
      "<rect x='{0}' y='{1}' width='{2}' height='{2}' fill='{3}' fill-opacity='{4:.2f}' stroke='#e6e9ee'/>"
      "<g font-size='11' fill='{5}'>{6}</g>",
      x, y, kCell, right ? "#2563c9" : "#c23a4b", depth, depth > 0.65 ? "white" : "#3b4453",
      count == 0 ? "" : svg_text(x + kCell / 2.0, y + kCell / 2.0, std::to_string(count)));
}

}  // namespace

std::string to_svg(const Heatmap& heatmap) {
  constexpr int kSide = 370;
  constexpr int kMargin = 14;
  constexpr int kScale = kSide + 2 * kMargin;
  const float limit = largest_magnitude(heatmap.values);
  std::string elements = svg_image(kMargin, kMargin, kSide, kSide, render(heatmap, limit));
  elements += svg_image(kScale, kMargin, 12, kSide, colour_scale());
  for (const double level : {1, 0, -1}) {
    elements += svg_text(kScale + 18, kMargin + (1 - level) * kSide / 2, fmt::format("{:.3g}", level * limit), "start");
  }
  return svg_file(kScale + 82, kScale, elements);
}

std::string to_svg(const Confusion& confusion) {
  const int classes = static_cast<int>(confusion.classes.size());
  if (confusion.counts.dims() != Dims{classes, classes}) {
    fail("a confusion matrix of ", classes, " classes cannot have the sizes ", to_string(confusion.counts.dims()));
  }
  if (classes > kMaxNamedClasses) return to_svg(Heatmap{confusion.counts.to(DType::float32)});

  int name_width = 0;
  for (const std::string& name : confusion.classes) {
    name_width = std::max(name_width, kLetterWidth * static_cast<int>(shortened(name).size()));
  }
  const bool turned = name_width > kCell;
  const int left = name_width + 42;
  const int top = (turned ? name_width : 12) + 38;
  const int side = classes * kCell;

  std::string elements =
      svg_text(left + side / 2.0, 14, "predicted") + svg_text(14, top + side / 2.0, "true", "middle", 90);
  for (int row = 0; row < classes; ++row) {
    const std::string name = shortened(confusion.classes[row]);
    const double centre = (row + 0.5) * kCell;
    elements += svg_text(left - 8, top + centre, name, "end");
    elements += turned ? svg_text(left + centre, top - 8, name, "start", 90) : svg_text(left + centre, top - 12, name);
    const std::span<const int64_t> counts = confusion.counts.slice(row, row + 1).span<int64_t>();
    const int64_t total = std::reduce(counts.begin(), counts.end());
    for (int column = 0; column < classes; ++column) {
      elements += draw_count(left + column * kCell, top + row * kCell, counts[column], total, row == column);
    }
  }
  return svg_file(left + side + 16, top + side + 16, elements);
}

}  // namespace plait::report
