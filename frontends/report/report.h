#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "plait/models/experiment/picture.h"

namespace plait::report {

/// A picture as a file.
struct Drawing {
  std::string file_name;  ///< "filters.png", "confusion.svg".
  std::string media_type;
  std::string caption;
  std::string bytes;
  bool wide = false;  ///< Whether it is a strip that needs the whole width of a page.
};

/// A mosaic as PNG, and any other picture as SVG.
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
  std::vector<std::string> data;  ///< Lines about the data.
};

/// One HTML file that needs no other, and runs no script.
std::string to_html(const Page& page);

}  // namespace plait::report
