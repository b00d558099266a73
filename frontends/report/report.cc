#include "plait/frontends/report/report.h"

#include <fmt/format.h>

#include "plait/frontends/report/charts.h"
#include "plait/frontends/report/markup.h"
#include "plait/frontends/report/raster.h"
#include "plait/graph/base/printable.h"

namespace plait::report {
namespace {

constexpr std::string_view kHead = R"(<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --ink: #1b2330; --faint: #5d6b7c; --rule: #e1e5eb;
  --accent: #2563c9; }
@media (prefers-color-scheme: dark) {
  :root { --page: #12161c; --card: #1b212a; --ink: #e6eaf0; --faint: #9aa6b5; --rule: #2d3643; --accent: #7fb0ff; }
}
body { max-width: 1080px; margin: 0 auto; padding: 40px 20px 64px; background: var(--page); color: var(--ink);
  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { margin: 0; font-size: 32px; line-height: 1.2; letter-spacing: -.02em; }
h2 { margin: 36px 0 12px; color: var(--faint); font-size: 13px; letter-spacing: .08em; text-transform: uppercase; }
header p { margin: 6px 0 14px; color: var(--faint); font-size: 17px; }
code { color: var(--faint); font: 13px/1.5 ui-monospace, monospace; white-space: pre-wrap; }
.card { margin: 0; padding: 16px 20px; border: 1px solid var(--rule); border-radius: 10px; background: var(--card); }
.headlines { display: flex; flex-wrap: wrap; gap: 16px; margin-top: 28px; color: var(--faint); }
.headlines .card { flex: 1 1 140px; }
.headlines b { display: block; color: var(--accent); font-size: 28px; font-weight: 600; }
.columns { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(400px, 100%), 1fr)); gap: 0 16px; }
.pictures { gap: 16px; grid-auto-flow: dense; }
.wide { grid-column: 1 / -1; }
figure { display: flex; flex-direction: column; }
figure img { max-width: 100%; margin: auto; border-radius: 4px; }
figure pre { margin: 0; font: 13px/1.5 ui-monospace, monospace; white-space: pre-wrap; }
figcaption { margin-top: 12px; color: var(--faint); font-size: 14px; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 6px 8px; text-align: left; }
th:last-child, td:last-child { text-align: right; }
tr + tr { border-top: 1px solid var(--rule); }
.sweep { width: fit-content; }
.sweep td, .sweep th { padding-inline: 16px; }
.marked { color: var(--accent); font-weight: 600; }
.card p { margin: 4px 0; }
.alert { margin-top: 20px; border-left: 6px solid #e0701a; font-weight: 600; }
.listing { overflow-x: auto; overflow-wrap: normal; }
.listing p { margin-bottom: 10px; color: var(--faint); font-size: 14px; }
.listing td, .listing th { text-align: left; }
.listing td { white-space: nowrap; }
.listing img { display: block; height: 72px; border-radius: 4px; }
.listing .bar { width: 50%; }
.bar div { height: 12px; border-radius: 3px; background: var(--accent); }
</style>
)";

/// The markup that comes right before a drawing's file name.
constexpr std::string_view kImageStart = "<img alt='";
constexpr std::string_view kPassageStart = "<pre title='";
constexpr std::string_view kPlainText = "text/plain";

constexpr int64_t kThumbnailSide = 144;

/// An HTML element that holds the text.
std::string text_element(std::string_view tag, std::string_view text) {
  return fmt::format("<{0}>{1}</{0}>", tag, escape(text));
}

/// A titled part of the page, or nothing if there is no `html`.
std::string html_section(std::string_view title, std::string_view style, const std::string& html) {
  if (html.empty()) return "";
  return fmt::format("<section><h2>{}</h2><div class='{}'>\n{}</div></section>\n", title, style, html);
}

std::string html_row(const std::vector<std::string>& cells, std::string_view tag, bool marked) {
  std::string html = marked ? "<tr class='marked'>" : "<tr>";
  for (const std::string& cell : cells) html += text_element(tag, cell);
  return html + "</tr>\n";
}

std::string html_table(const Table& table) {
  if (table.rows.empty()) return "";
  std::string html = table.header.empty() ? "" : html_row(table.header, "th", false);
  for (size_t i = 0; i < table.rows.size(); ++i) html += html_row(table.rows[i], "td", table.marked_row == i);
  return "<table>\n" + html + "</table>";
}

std::string html_table(const NamedTexts& texts) {
  Table table;
  for (const auto& [name, value] : texts) table.rows.push_back({name, value});
  return html_table(table);
}

std::string html_listing(const Listing& listing) {
  constexpr size_t kMaxCellLength = 200;
  const bool has_images = listing.images.defined();
  std::string html = text_element("p", listing.caption) + (has_images ? "<table>\n<tr><th></th>" : "<table>\n<tr>");
  for (const std::string& name : listing.header) html += text_element("th", printable(name, kMaxCellLength));
  for (int64_t row = 0; row < std::ssize(listing.rows); ++row) {
    html += "</tr>\n<tr>";
    if (has_images) {
      const Tensor pixels = render(Mosaic{listing.images.slice(row, row + 1), Mosaic::Scale::shared}, kThumbnailSide);
      html += fmt::format("<td><img src='{}' alt=''></td>", data_url("image/png", to_png(pixels)));
    }
    for (const std::string& cell : listing.rows[row]) html += text_element("td", printable(cell, kMaxCellLength));
    if (!listing.bars.empty()) {
      html += fmt::format("<td class='bar'><div style='width:{:.1f}%'></div></td>", 100 * listing.bars.at(row));
    }
  }
  return html_section(escape(listing.title), "card listing", html + "</tr>\n</table>");
}

std::string html_headlines(const NamedTexts& headlines) {
  std::string html;
  for (const auto& [name, value] : headlines) {
    html += fmt::format("<div class='card'>{}{}</div>\n", text_element("b", value), escape(name));
  }
  return "<div class='headlines'>\n" + html + "</div>\n";
}

std::string html_drawing(const Drawing& drawing) {
  const std::string name = escape(drawing.file_name);
  if (drawing.media_type != kPlainText) {
    return fmt::format("{}{}' src='{}'>", kImageStart, name, data_url(drawing.media_type, drawing.bytes));
  }
  std::string html = fmt::format("{}{}'>\n", kPassageStart, name);
  std::string_view rest = drawing.bytes;
  for (size_t end = rest.find_first_of("\t\n"); end != std::string_view::npos; end = rest.find_first_of("\t\n")) {
    html += escape(rest.substr(0, end)) + rest[end];
    rest.remove_prefix(end + 1);
  }
  return html + escape(rest) + "</pre>";
}

std::string html_figures(const std::vector<Drawing>& drawings) {
  std::string html;
  for (const Drawing& drawing : drawings) {
    html += fmt::format("<figure class='card{}'>{}{}</figure>\n", drawing.wide ? " wide" : "", html_drawing(drawing),
                        text_element("figcaption", drawing.caption));
  }
  return html;
}

}  // namespace

Drawing draw(const Picture& picture) {
  return std::visit(
      [&]<class Content>(const Content& content) -> Drawing {
        if constexpr (std::is_same_v<Content, Mosaic>) {
          const Tensor pixels = render(content);
          return {picture.name + ".png", "image/png", picture.caption, to_png(pixels),
                  pixels.dim(1) > 3 * pixels.dim(0)};
        } else if constexpr (std::is_same_v<Content, Passage>) {
          return {picture.name + ".txt", std::string(kPlainText), picture.caption, content.text};
        } else {
          return {picture.name + ".svg", "image/svg+xml", picture.caption, to_svg(content)};
        }
      },
      picture.content);
}

std::vector<std::string> drawing_files(std::string_view html) {
  std::vector<std::string> files;
  for (const std::string_view markup : {kImageStart, kPassageStart}) {
    for (size_t start = html.find(markup); start != std::string_view::npos; start = html.find(markup, start)) {
      start += markup.size();
      const std::string_view name = html.substr(start, html.find('\'', start) - start);
      const bool is_drawing =
          markup == kImageStart ? name.ends_with(".png") || name.ends_with(".svg") : name.ends_with(".txt");
      if (is_drawing && name.find('/') == std::string_view::npos) files.emplace_back(name);
    }
  }
  return files;
}

std::string to_html(const Page& page) {
  std::string data;
  for (const std::string& line : page.data) data += text_element("p", line);

  std::string html =
      fmt::format("<!DOCTYPE html>\n<html lang='en'>\n<head>\n{}{}{}\n</head>\n<body>\n", kHead,
                  page.reloads ? "<meta http-equiv='refresh' content='5'>\n" : "", text_element("title", page.title));
  html += fmt::format("<header>{}{}{}</header>\n", text_element("h1", page.title), text_element("p", page.summary),
                      text_element("code", page.command));
  for (const std::string& alert : page.alerts) html += fmt::format("<div class='card alert'>{}</div>\n", escape(alert));
  html += html_headlines(page.headlines);
  html += html_section("Sweep", "card sweep", html_table(page.sweep));
  html += html_section("Pictures", "columns pictures", html_figures(page.drawings));
  for (const Listing& listing : page.listings) html += html_listing(listing);
  html += fmt::format("<div class='columns'>\n{}{}</div>\n", html_section("Figures", "card", html_table(page.figures)),
                      html_section("Settings", "card", html_table(page.settings)));
  html += html_section("Data", "card", data);
  return html + "</body>\n</html>\n";
}

}  // namespace plait::report
