#pragma once

#include <string>
#include <string_view>

namespace plait::report {

/// Escapes text for HTML or SVG. It also makes the text `printable`, since XML forbids control characters and bytes
/// that are not UTF-8.
std::string escape(std::string_view text);

/// A URL that holds the file itself.
std::string data_url(std::string_view media_type, std::string_view bytes);

/// Wraps the elements in an SVG file of this many pixels.
std::string svg_file(int width, int height, std::string_view elements);

/// An SVG text element. `anchor` is "start", "middle" or "end", and `turn` is in degrees, anticlockwise.
std::string svg_text(double x, double y, std::string_view text, std::string_view anchor = "middle", int turn = 0);

}  // namespace plait::report
