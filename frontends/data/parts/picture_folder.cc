// A folder of pictures, with a subfolder for each class.

#include <algorithm>
#include <map>

#include "plait/frontends/data/arrays/formats.h"
#include "plait/frontends/data/io/text.h"
#include "plait/frontends/data/parts/part.h"
#include "plait/graph/base/machine.h"
#include "plait/graph/base/team.h"

namespace plait::reading {
namespace {

using Paths = std::vector<std::filesystem::path>;

bool is_picture(const std::filesystem::directory_entry& entry) {
  return entry.is_regular_file() && format_named(entry.path()) == Format::picture;
}

/// The pictures and the other files under a folder. Links to folders are not followed, since they may form a loop.
void gather_files(const std::filesystem::path& folder, Paths& pictures, Paths& strays) {
  for (const std::filesystem::directory_entry& entry : visible_entries(folder)) {
    if (entry.is_directory() && !entry.is_symlink()) {
      gather_files(entry.path(), pictures, strays);
    } else {
      (is_picture(entry) ? pictures : strays).push_back(entry.path());
    }
  }
}

struct PictureList {
  Paths pictures;
  Paths strays;
  Spellings classes;  ///< Empty if no subfolder has pictures.
};

PictureList list_pictures(const std::filesystem::path& path) {
  if (!is_directory(path)) return {{path}};
  PictureList list;
  Paths loose;
  for (const std::filesystem::directory_entry& entry : visible_entries(path)) {
    if (!entry.is_directory()) {
      (is_picture(entry) ? loose : list.strays).push_back(entry.path());
      continue;
    }
    const size_t before = list.pictures.size();
    gather_files(entry.path(), list.pictures, list.strays);
    for (size_t i = before; i < list.pictures.size(); ++i) list.classes.add(entry.path().filename().string());
  }
  Paths& home_of_loose = list.pictures.empty() ? list.pictures : list.strays;
  home_of_loose.insert(home_of_loose.end(), loose.begin(), loose.end());
  return list;
}

/// Calls `job` with each number below `count`, on all threads.
void for_each_picture(Team& team, int64_t count, FunctionRef<void(int64_t)> job) {
  const int parts = static_cast<int>(std::min<int64_t>(team.size(), count));
  team.run(parts, [&](int part) {
    for (int64_t i = count * part / parts; i < count * (part + 1) / parts; ++i) job(i);
  });
}

/// The commonest height and width, or the smallest of those as common; in colour if any picture is.
ImageSize usual_size(const std::vector<ImageSize>& sizes) {
  std::map<std::pair<int64_t, int64_t>, int64_t> counts;
  for (const ImageSize& size : sizes) ++counts[{size.height, size.width}];
  const auto commonest = std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
  return {commonest->first.first, commonest->first.second, std::ranges::max(sizes, {}, &ImageSize::channels).channels};
}

ImageSize wanted_size(const std::vector<ImageSize>& sizes, const Request& request) {
  ImageSize size = image_size_for(request.schema).value_or(usual_size(sizes));
  if (request.options.image_height > 0) {
    size.height = request.options.image_height;
    size.width = request.options.image_width;
  }
  if (element_count({std::ssize(sizes), element_count(size.dims())}) > available_memory()) {
    fail(counted(std::ssize(sizes), "picture"), " of ", size, " do not fit in memory; give a smaller --image-size");
  }
  return size;
}

}  // namespace

std::vector<std::filesystem::directory_entry> visible_entries(const std::filesystem::path& folder) {
  std::vector<std::filesystem::directory_entry> entries;
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(folder)) {
    const std::string name = entry.path().filename().string();
    if (!name.starts_with('.') && name != "__MACOSX") entries.push_back(entry);
  }
  std::sort(entries.begin(), entries.end());
  return entries;
}

bool holds_pictures(const std::filesystem::path& folder) { return !list_pictures(folder).pictures.empty(); }

Part read_picture_part(const std::filesystem::path& path, const Request& request) {
  PictureList list = list_pictures(path);
  const int64_t count = std::ssize(list.pictures);
  Team team(count == 1 ? 1 : request.options.threads);
  std::vector<ImageSize> sizes(count);
  for_each_picture(team, count, [&](int64_t i) { sizes[i] = picture_size(list.pictures[i]); });
  const ImageSize size = naming_file(path, [&] { return wanted_size(sizes, request); });

  Part part{Form::images, Tensor::uninitialized({count, size.height, size.width, size.channels}, DType::uint8)};
  for_each_picture(team, count, [&](int64_t i) {
    resample(read_picture(list.pictures[i]), part.x.slice(i, i + 1).reshaped(size.dims()));
  });
  if (request.seeks_labels() && !list.classes.rows().empty()) {
    part.labels = Labels{.place = path.string(), .spellings = std::move(list.classes)};
  }
  part.why_no_labels = "pictures need a subfolder for each class, or --labels";
  if (const int64_t changed = count - std::ranges::count(sizes, size); changed > 0) {
    part.notes.push_back(text("Brought ", changed, " of ", counted(count, "picture"), " to ", size,
                              request.has_schema() ? "." : " (--image-size sets another size)."));
  }
  if (!list.strays.empty()) {
    part.notes.push_back(text("Skipped ", counted(std::ssize(list.strays), "stray file"), ", such as ",
                              excerpt(list.strays[0].lexically_relative(path).string()), "."));
  }
  return part;
}

}  // namespace plait::reading
