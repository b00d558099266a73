#include "plait/models/experiment/findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "plait/models/experiment/figures.h"
#include "plait/models/experiment/importance.h"

namespace plait {
namespace {

constexpr size_t kMaxListedRows = 20;

std::string as_percent(double share) { return std::isnan(share) ? "-" : fmt::format("{:.1f}%", 100 * share); }

Listing class_listing(const Score& scored, const std::vector<std::string>& classes, const std::string& part) {
  constexpr size_t kMaxClasses = 40;
  Listing listing{.title = "Classes",
                  .caption = text("How each class fared on the ", part, " rows."),
                  .header = {"class", "rows", "precision", "recall", "F1"}};
  std::vector<size_t> labels;
  for (size_t label = 0; label < classes.size(); ++label) {
    if (!std::isnan(scored.class_f1[label])) labels.push_back(label);
  }
  if (labels.size() > kMaxClasses) {
    listing.caption += text(" These are the ", kMaxListedRows, " of ", labels.size(), " with the lowest F1.");
    std::ranges::stable_sort(labels, {}, [&](size_t label) { return scored.class_f1[label]; });
    labels.resize(kMaxListedRows);
  }
  for (const size_t label : labels) {
    listing.rows.push_back({classes[label], text(scored.class_rows[label]), as_percent(scored.class_precision[label]),
                            as_percent(scored.class_accuracy[label]), as_percent(scored.class_f1[label])});
  }
  return listing;
}

void report_each_class(Context& context, const Score& scored, const Schema& schema, const std::string& part) {
  const std::vector<std::string> classes = class_names_for(scored, schema.classes);
  for (Metric& metric : class_figures(part + "_", scored, classes)) context.detail(std::move(metric));
  if (std::string note = note_on_absent_classes(part, scored, classes); !note.empty()) context.note(std::move(note));
  context.listing(class_listing(scored, classes, part));
  if (!scored.confusion.defined()) {
    return context.note(text("There is no confusion matrix for more than ", kMaxConfusionClasses, " classes."));
  }
  context.picture({"confusion", text("What each class of the ", part, " rows was taken for"),
                   Confusion{classes, scored.confusion}});
}

/// The shortest text that reads back as this number of that type.
std::string number_text(double number, DType dtype) {
  return dtype == DType::float64 ? fmt::format("{}", number) : fmt::format("{}", static_cast<float>(number));
}

std::string time_text(double hours) {
  const int64_t minutes = std::llround(hours * 3600) / 60;
  return fmt::format("{:02}:{:02}", minutes / 60, minutes % 60);
}

std::string date_text(double days, double hours) {
  const std::chrono::year_month_day date{std::chrono::sys_days{std::chrono::days{static_cast<int>(std::floor(days))}}};
  return fmt::format("{:04}-{:02}-{:02}{}", int{date.year()}, unsigned{date.month()}, unsigned{date.day()},
                     hours > 0 ? " " + time_text(hours) : "");
}

/// A cell of an example, as the model read it. A gap is empty.
std::string cell_text(const Tensor& example, const FeatureColumn& column) {
  const double number = example.at(column.first);
  if (std::isnan(number)) return "";
  switch (column.described == nullptr ? ColumnKind::number : column.described->kind) {
    case ColumnKind::truth:
      return number == 0 ? "false" : "true";
    case ColumnKind::category:
      return number < 0 ? "(unseen)" : column.described->categories.at(static_cast<size_t>(number));
    case ColumnKind::date:
      return date_text(number, example.at(column.first + kHours));
    case ColumnKind::time:
      return time_text(number);
    default:
      return number_text(number, example.dtype());
  }
}

Listing importance_listing(const std::vector<Importance>& ranking, const std::vector<FeatureColumn>& columns,
                           bool classifies) {
  const std::string error = classifies ? "loss" : "RMSE";
  Listing listing{.title = "Which columns mattered",
                  .caption = text("How much the test ", error, " rises when a column is shuffled among the rows. ",
                                  "Columns that say the same stand in for each other, and so seem to matter less."),
                  .header = {"column", "rise in " + error}};
  for (const auto& [column, rise] : std::span(ranking).first(std::min(ranking.size(), kMaxListedRows))) {
    listing.rows.push_back({columns[column].name, fmt::format("{:.4g}", rise)});
    listing.bars.push_back(rise > 0 ? rise / ranking[0].rise : 0);
  }
  return listing;
}

/// The label and the answer of a mistake, and how far apart they are.
std::vector<std::string> mistake_cells(const Mistake& mistake, const std::vector<std::string>& classes,
                                       const Tensor& labels) {
  if (!classes.empty()) {
    return {classes.at(static_cast<size_t>(mistake.truth)), classes.at(static_cast<size_t>(mistake.answer)),
            fmt::format("{:.2g}%", 100 * std::exp(-mistake.error))};
  }
  return {number_text(mistake.truth, labels.dtype()), number_text(mistake.answer, labels.dtype()),
          fmt::format("{:+.4g}{}", mistake.answer - mistake.truth,
                      labels.row_size() > 1 ? text(" in target ", mistake.target + 1) : "")};
}

Listing mistake_listing(Context& context, const Score& scored, const TestRows& test, const Schema& schema,
                        const std::vector<FeatureColumn>& shown) {
  const std::vector<std::string> classes = class_names_for(scored, schema.classes);
  Listing listing{.title = "Worst mistakes",
                  .caption = "The test rows on which the model erred most. Check whether their labels are right.",
                  .header = {"where", "label", "answer", classes.empty() ? "error" : "chance given to the label"}};
  if (!shown.empty()) listing.caption += " The cells are those of the columns that mattered most, as they were read.";
  for (const FeatureColumn& column : shown) listing.header.push_back(column.name);
  std::vector<int64_t> rows;
  for (const Mistake& mistake : scored.mistakes) rows.push_back(mistake.row);
  const Tensor x = context.gathered(test.raw.x.take(rows));
  for (int64_t i = 0; i < x.rows(); ++i) {
    std::vector<std::string>& cells = listing.rows.emplace_back(mistake_cells(scored.mistakes[i], classes, test.raw.y));
    cells.insert(cells.begin(), test.places ? test.places(rows[i]) : text("test row ", rows[i] + 1));
    for (const FeatureColumn& column : shown) cells.push_back(cell_text(x.slice(i, i + 1), column));
  }
  if (x.rank() == 4 && (x.dim(3) == 1 || x.dim(3) == 3)) listing.images = x.to_real();
  return listing;
}

}  // namespace

std::vector<std::string> class_names_for(const Score& scored, std::vector<std::string> classes) {
  while (classes.size() < scored.class_rows.size()) classes.push_back(text("output ", classes.size()));
  classes.resize(scored.class_rows.size());
  return classes;
}

void report_part(Context& context, const std::string& part, const Score& scored, const Examples& rows,
                 const Schema& schema, bool in_full) {
  const std::optional<Score> baseline = baseline_for(scored, schema, rows, context.session().execution);
  const std::vector<Metric> main = main_figures(part + "_", scored, baseline);
  for (const auto& [name, value] : main) context.metric(name, value);
  if (in_full && baseline) {
    for (const auto& [name, value] : other_figures(part + "_", scored, baseline)) context.metric(name, value);
  }
  if (main.empty() || part != "train") context.metric(part + "_loss", scored.loss);
  if (!in_full || !baseline) return;
  context.metric(kBeatsBaseline, int64_t{beats(scored, *baseline) ? 1 : 0});
  if (scored.accuracy) report_each_class(context, scored, schema, part);
}

void report_causes(Context& context, const Model& model, const TestRows& test, const Score& scored, int64_t max_rows) {
  constexpr size_t kMaxShownColumns = 12;
  const Schema schema = schema_of(model);
  const std::vector<FeatureColumn> columns = feature_columns(schema);
  std::vector<FeatureColumn> shown;
  if (!columns.empty()) {
    const std::vector<Importance> ranking = column_importance(model, test.raw, columns, max_rows);
    for (const auto& [column, rise] : ranking) {
      context.detail({"importance[" + columns[column].name + "]", rise});
      if (shown.size() < kMaxShownColumns) shown.push_back(columns[column]);
    }
    std::ranges::sort(shown, {}, &FeatureColumn::first);
    context.listing(importance_listing(ranking, columns, scored.accuracy.has_value()));
  }
  if (!scored.mistakes.empty()) context.listing(mistake_listing(context, scored, test, schema, shown));
}

}  // namespace plait
