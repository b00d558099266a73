#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "plait/models/experiment/picture.h"

namespace plait::report {

/// A picture as a file.
struct Drawing {
  std::string file_name;  ///< A name such as "filters.png" or "confusion.svg".
  std::string media_type;
  std::string caption;
  std::string bytes;
  bool wide = false;  ///< Whether it is a strip that needs the whole width of a page.
};

/// Draws a mosaic as PNG, a passage as plain text, and any other picture as SVG.
Drawing draw(const Picture& picture);

struct Table {
  std::vector<std::string> header;
  std::vector<std::vector<std::string>> rows;
  std::optional<size_t> marked_row;
};

using NamedTexts = std::vector<std::pair<std::string, std::string>>;

/// What a report says. All of it is plain text, and any part may be empty.
struct Page {
  std::string title;
  std::string summary;
  std::string command;
  NamedTexts headlines;  ///< The few figures that are shown large.
  Table sweep;
  std::vector<Drawing> drawings;
  NamedTexts figures;
  NamedTexts settings;
  std::vector<std::string> data;    ///< Lines about the data.
  std::vector<std::string> alerts;  ///< What the reader must know before trusting the figures.
  std::vector<Listing> listings;
  bool reloads = false;  ///< Whether a browser is to load the page again every few seconds.
};

/// Formats the page as one HTML file that needs no other, and runs no script.
std::string to_html(const Page& page);

/// The file names of the drawings in a page that `to_html` wrote. None of them has a folder.
std::vector<std::string> drawing_files(std::string_view html);

}  // namespace plait::report
