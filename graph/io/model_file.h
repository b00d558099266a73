#pragma once

#include <filesystem>
#include <span>

#include "plait/graph/model.h"

namespace plait {

/// Writes the graph, weights, seed, precision and metadata to one file, which is replaced atomically. The name ends in
/// ".plait" for binary, which holds weights of any size, or in ".txtpb" for text that can be read and edited.
void save(const Model& model, const std::filesystem::path& path);

/// The bytes that `save` would write to a binary file.
std::string to_bytes(const Model& model);

/// Loads the saved model bit for bit, ready to predict or to train further. Throws for a file that is cut off, altered
/// or too new, or whose graph is not valid. A program must itself define any op of its own that the file uses.
Model load(const std::filesystem::path& path, const Execution& execution = {});

/// Loads a model from the bytes of a file of either form. The buffer is not needed afterwards.
Model load(std::span<const std::byte> buffer, const Execution& execution = {});

}  // namespace plait
