// A folder of pictures, with a subfolder for each class.

#include <algorithm>
#include <map>
#include <memory>

#include "plait/frontends/data/io/file_bytes.h"
#include "plait/frontends/data/io/file_type.h"
#include "plait/frontends/data/io/text.h"
#include "plait/frontends/data/parts/part.h"
#include "plait/graph/base/machine.h"
#include "plait/graph/base/team.h"

namespace plait::reading {
namespace {

using Paths = std::vector<std::filesystem::path>;

/// A file that is named or starts as a picture counts as one even if it cannot be read, so that it stops the run
/// instead of going missing.
bool is_picture(const std::filesystem::directory_entry& entry) {
  constexpr int64_t kHeadSize = 512;
  if (named_as_picture(entry.path())) return true;
  try {
    return starts_like_picture(read_stored(entry, 0, std::min(kHeadSize, size_of_file(entry))).view());
  } catch (const Error&) {
    return false;
  }
}

struct PictureList {
  explicit PictureList(const std::filesystem::path& path) {
    if (!is_directory(path)) {
      pictures = {path};
      return;
    }
    for (const std::filesystem::directory_entry& entry : visible_entries(path)) {
      if (entry.is_directory()) {
        add_class(entry.path());
      } else {
        (is_picture(entry) ? loose_pictures : strays).push_back(entry.path());
      }
    }
    if (pictures.empty()) std::swap(pictures, loose_pictures);
  }

  void add_class(const std::filesystem::path& folder) {
    const size_t before = pictures.size();
    add_files(folder);
    for (size_t i = before; i < pictures.size(); ++i) classes.add(folder.filename().string());
    if (pictures.size() == before) folders_without_pictures.push_back(folder.filename().string());
  }

  /// Links to folders are not followed here, since they may form a loop.
  void add_files(const std::filesystem::path& folder) {
    for (const std::filesystem::directory_entry& entry : visible_entries(folder)) {
      if (!entry.is_directory()) {
        (is_picture(entry) ? pictures : strays).push_back(entry.path());
      } else if (entry.is_symlink()) {
        linked_folders.push_back(entry.path());
      } else {
        add_files(entry.path());
      }
    }
  }

  Paths pictures;
  Spellings classes;  ///< Each picture's class, or nothing if no subfolder has pictures.

  // The rest is skipped, and the notes say so.
  Paths loose_pictures;
  Paths strays;
  Paths linked_folders;
  std::vector<std::string> folders_without_pictures;
};

void note_what_is_skipped(const PictureList& list, const std::filesystem::path& folder,
                          std::vector<std::string>& notes) {
  const auto note = [&](const Paths& skipped, std::string_view noun, std::string_view reason) {
    if (skipped.empty()) return;
    notes.push_back(text("Skipped ", counted(std::ssize(skipped), noun), reason, ", such as ",
                         in_quotes(skipped[0].lexically_relative(folder).string()), "."));
  };
  note(list.strays, "stray file", "");
  note(list.loose_pictures, "picture", " outside the classes' folders");
  note(list.linked_folders, "linked folder", " within a class");
  if (!list.folders_without_pictures.empty()) {
    notes.push_back(text("Skipped ", counted(std::ssize(list.folders_without_pictures), "folder"),
                         " without pictures: ", listed(list.folders_without_pictures), "."));
  }
}

/// Calls `job` with each number below `count`, on all threads.
void for_each_picture(Team& team, int64_t count, FunctionRef<void(int64_t)> job) {
  const int parts = static_cast<int>(std::min<int64_t>(team.size(), count));
  team.run(parts, [&](int part) {
    for (int64_t i = count * part / parts; i < count * (part + 1) / parts; ++i) job(i);
  });
}

/// The commonest height and width, of which the smallest wins a tie. It has colour if any picture has.
ImageSize usual_size(const std::vector<PictureInfo>& infos) {
  std::map<std::pair<int64_t, int64_t>, int64_t> counts;
  int64_t channels = 1;
  for (const PictureInfo& info : infos) {
    ++counts[{info.size.height, info.size.width}];
    channels = std::max(channels, info.size.channels);
  }
  const auto commonest = std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
  return {commonest->first.first, commonest->first.second, channels};
}

ImageSize wanted_size(const std::vector<PictureInfo>& infos, DType dtype, const Request& request) {
  ImageSize size = image_size_for(request.schema).value_or(usual_size(infos));
  if (request.options.image_height > 0) {
    size.height = request.options.image_height;
    size.width = request.options.image_width;
  }
  const int64_t held = request.stream != nullptr ? 1 : std::ssize(infos);
  if (element_count({held, element_count(size.dims()), size_of(dtype)}) > available_memory()) {
    fail(counted(std::ssize(infos), "picture"), " of ", size, " do not fit in memory; give a smaller ",
         Setting{"image_height"});
  }
  return size;
}

Tensor with_white_as_one(const Tensor& picture) {
  const float white = picture.dtype() == DType::uint8 ? 255 : 65535;
  const Tensor fractions = picture.to(DType::float32);
  for (float& sample : fractions.span<float>()) sample /= white;
  return fractions;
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

bool holds_pictures(const std::filesystem::path& folder) { return !PictureList(folder).pictures.empty(); }

Part read_picture_part(const std::filesystem::path& path, const Request& request) {
  PictureList list(path);
  const int64_t count = std::ssize(list.pictures);
  Team team(count == 1 ? 1 : request.options.threads);
  std::vector<PictureInfo> infos(count);
  for_each_picture(team, count, [&](int64_t i) { infos[i] = picture_info(list.pictures[i]); });
  const int64_t deep_count = std::ranges::count_if(infos, &PictureInfo::deep);
  const DType dtype = deep_count > 0 ? DType::float32 : DType::uint8;
  const ImageSize size = naming_file(path, [&] { return wanted_size(infos, dtype, request); });

  const auto decode = [&](int64_t first, int64_t end) {
    const Tensor images = Tensor::uninitialized({end - first, size.height, size.width, size.channels}, dtype);
    for_each_picture(team, end - first, [&](int64_t i) {
      const Tensor picture = read_picture(list.pictures[first + i]);
      resample(deep_count > 0 ? with_white_as_one(picture) : picture, images.slice(i, i + 1).reshaped(size.dims()));
    });
    return Part{
        .form = Form::images, .x = deep_count > 0 ? images : images.as_pixels(), .decoded = true, .places_are = "file"};
  };
  const int64_t at_once = rows_in_batch(element_count(size.dims()) * size_of(dtype));
  for (int64_t first = 0; request.stream != nullptr && first < count; first += at_once) {
    Part batch = decode(first, std::min(first + at_once, count));
    for (int64_t i = 0; i < batch.x.rows(); ++i) batch.origins.push_back({list.pictures[first + i].string()});
    request.stream->emit(std::move(batch));
  }
  Part part = request.stream != nullptr ? Part() : decode(0, count);
  if (request.seeks_labels() && !list.classes.rows().empty()) {
    part.labels = Labels{.place = path.string(), .spellings = std::move(list.classes)};
  }
  part.why_no_labels = text("pictures need a subfolder for each class, or ", Setting{"labels"});

  if (const int64_t changed = count - std::ranges::count(infos, size, &PictureInfo::size); changed > 0) {
    part.notes.push_back(
        text("Brought ", changed, " of ", counted(count, "picture"), " to ", size,
             request.has_schema() ? "." : text(" (", Setting{"image_height"}, " sets another size).")));
  }
  if (deep_count > 0 && deep_count < count) {
    part.notes.push_back(
        text(deep_count, " of ", count, " pictures have more than 8 bits. In all of them, white is 1."));
  }
  note_what_is_skipped(list, path, part.notes);
  part.places = [files = std::make_shared<const Paths>(std::move(list.pictures))](int64_t row) {
    return row < std::ssize(*files) ? (*files)[row].string() : "";
  };
  return part;
}

}  // namespace plait::reading
