#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string_view>

namespace plait {

/// Writes a temporary file, flushes it to the disk and renames it to `path`. Whatever happens, `path`
/// holds all of its old contents or all of the new. A link is followed, and an old file's permissions are kept.
void replace_file(const std::filesystem::path& path, std::string_view contents);

/// Like the above, for contents that lie in several pieces.
void replace_file(const std::filesystem::path& path, std::span<const std::string_view> pieces);

/// Like the above, for contents that `write` passes on piece by piece, so that they need not all be in memory.
void replace_file_with(const std::filesystem::path& path,
                       const std::function<void(const std::function<void(std::string_view)>& append)>& write);

/// Throws what `replace_file` would if it could not even begin, and changes nothing. Call it before a long run.
void check_writable(const std::filesystem::path& path);

}  // namespace plait
