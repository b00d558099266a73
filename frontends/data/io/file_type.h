// Recognizes pictures, and files that plait does not read, by their first bytes.

#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace plait::reading {

/// "PNG", "JPEG", "BMP", "GIF", "PNM", "TIFF" or "WebP"; empty if the bytes start none of these.
std::string_view picture_format(std::string_view head);

/// Whether the bytes start a picture, even one in a format that plait does not read.
bool starts_like_picture(std::string_view head);

/// Whether the extension is that of a picture, even of one in a format that plait does not read.
bool named_as_picture(const std::filesystem::path& file);

/// If the bytes start a well-known kind of file that plait does not read as data, throws an error that names it and
/// says how to convert it.
void refuse_foreign_format(std::string_view head);

/// Throws such an error for a zip archive that has these members and no arrays.
[[noreturn]] void refuse_foreign_archive(const std::vector<std::string>& members);

/// The file's name in lower case, without a final ".gz".
std::string plain_name(const std::filesystem::path& file);

}  // namespace plait::reading
