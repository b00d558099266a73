#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "plait/graph/tensor.h"

namespace plait {

/// Named tensors and named text, such as an optimizer's state. For an exact number, use a tensor of one element.
struct Archive {
  std::map<std::string, Tensor> tensors;
  std::map<std::string, std::string> texts;  ///< A text may hold any bytes.

  /// These throw if there is no such entry.
  const Tensor& tensor(const std::string& name) const;
  const std::string& text(const std::string& name) const;

  friend bool operator==(const Archive& a, const Archive& b) = default;
};

/// Replaces the file atomically. It is binary, with a checksum, unless its name ends in ".txtpb".
void save(const Archive& archive, const std::filesystem::path& path);

/// Gives back the very bits that were saved. Throws for a file that is cut off, altered or too new.
Archive load_archive(const std::filesystem::path& path);

}  // namespace plait
