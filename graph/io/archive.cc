#include "plait/graph/io/archive.h"

#include "plait/graph/io/container.h"
#include "plait/graph/io/input_file.h"

namespace plait {
namespace {

template <class T>
const T& archived(const std::map<std::string, T>& entries, const std::string& name) {
  const auto found = entries.find(name);
  if (found == entries.end()) fail("the archive has no '", name, "'");
  return found->second;
}

}  // namespace

const Tensor& Archive::tensor(const std::string& name) const { return archived(tensors, name); }

const std::string& Archive::text(const std::string& name) const { return archived(texts, name); }

void save(const Archive& archive, const std::filesystem::path& path) {
  ContainerWriter writer(path);
  proto::Archive& message = *writer.file().mutable_archive();
  for (const auto& [name, contents] : archive.texts) {
    auto& entry = *message.add_texts();
    entry.set_name(name);
    entry.set_text(contents);
  }
  for (const auto& [name, tensor] : archive.tensors) {
    auto& entry = *message.add_tensors();
    entry.set_name(name);
    if (tensor.defined()) writer.encode(tensor, *entry.mutable_tensor());
  }
  writer.write();
}

Archive load_archive(const std::filesystem::path& path) {
  return naming_file(path, [&] {
    ContainerReader reader(path);
    if (!reader.file().has_archive()) fail("not a checkpoint or another archive");
    Archive archive;
    for (const auto& entry : reader.file().archive().texts()) archive.texts[entry.name()] = entry.text();
    for (const auto& entry : reader.file().archive().tensors()) {
      const Tensor tensor = entry.has_tensor() ? reader.decode(entry.tensor()) : Tensor();
      // In version 1, all uint8 tensors were pixels.
      const bool implied_pixels = reader.file().version() == 1 && tensor.dtype() == DType::uint8;
      archive.tensors[entry.name()] = implied_pixels ? tensor.as_pixels() : tensor;
    }
    return archive;
  });
}

}  // namespace plait
