// Finding the training and the test part in a file or a folder.

#include <algorithm>
#include <map>
#include <set>

#include "plait/frontends/data/arrays/formats.h"
#include "plait/frontends/data/io/text.h"
#include "plait/frontends/data/parts/part.h"

namespace plait::reading {
namespace {

using Files = std::vector<std::filesystem::path>;

/// The part that a file, a folder or a variable is named for.
enum class Split { none, train, test, validation };

Split split_named(std::string_view name) {
  Split split = Split::none;
  // The last such word decides, as in "test_run/train".
  for (const std::string& word : words_of(name)) {
    if (word == "train" || word == "training") split = Split::train;
    if (word == "test" || word == "testing" || word == "t10k") split = Split::test;
    if (word == "val" || word == "valid" || word == "validation") split = Split::validation;
  }
  return split;
}

template <class Item>
using BySplit = std::map<Split, std::vector<Item>>;

/// Makes a reader of each part. Data with no training part is all one part, and validation data stands in for tests.
template <class Item, class F>
Source source_of(BySplit<Item> items, const F& reader_of) {
  std::vector<PartReader> readers;
  for (const Split split :
       {items.contains(Split::train) ? Split::train : Split::none, Split::test, Split::validation}) {
    if (items.contains(split)) readers.push_back(reader_of(std::move(items[split])));
  }
  return {readers.at(0), readers.size() > 1 ? readers[1] : nullptr, readers.size() > 2};
}

PartReader picture_reader(const std::filesystem::path& path) {
  return [=](Request& request) {
    Part part = read_picture_part(path, request);
    if (part.labels) part.labels->from_folders = true;
    return part;
  };
}

Source open_arrays(std::vector<StoredArray> arrays, const std::string& variable) {
  if (arrays.size() == 1) return {[=](Request& request) { return read_array_part(arrays, arrays.data(), request); }};
  BySplit<StoredArray> parts;
  for (StoredArray& array : arrays) parts[split_named(array.variable)].push_back(std::move(array));
  if (!variable.empty()) {
    parts = {{Split::none, parts[split_named(variable)]}};
  } else {
    // A single number, such as test_size, does not make a part.
    const auto is_number = [](const StoredArray& array) { return element_count(array.dims) == 1; };
    for (const Split split : {Split::train, Split::test, Split::validation}) {
      if (parts.size() > 1 && parts.contains(split) && std::ranges::all_of(parts[split], is_number)) parts.erase(split);
    }
  }
  return source_of(std::move(parts), [&](const std::vector<StoredArray>& part) -> PartReader {
    return [=](Request& request) {
      const auto chosen = std::ranges::find(part, variable, &StoredArray::variable);
      return read_array_part(part, variable.empty() ? nullptr : &*chosen, request);
    };
  });
}

std::vector<StoredArray> arrays_in(const Files& files) {
  std::vector<StoredArray> arrays;
  for (const std::filesystem::path& file : files) std::ranges::move(list_arrays(file), std::back_inserter(arrays));
  return arrays;
}

Source open_file(const Address& address) {
  const std::filesystem::path& file = address.file;
  const Format format = format_of(file);
  if (holds_arrays(format)) {
    std::vector<StoredArray> arrays = list_arrays(file);
    if (!address.variable.empty()) find_array(arrays, address);
    return open_arrays(std::move(arrays), address.variable);
  }
  if (!address.variable.empty())
    fail(file.string(), " has no variables, so ", in_quotes(address.variable), " names nothing");
  if (format == Format::picture) return {picture_reader(file)};
  return {[=](Request& request) { return read_table_part(file, request); }};
}

bool named_as_table(std::filesystem::path file) {
  if (file.extension() == ".gz") file.replace_extension();
  const std::vector<std::string> extension = words_of(file.extension().string());
  return extension.size() == 1 && std::set<std::string>{"csv", "tsv", "data"}.contains(extension[0]);
}

/// What lies directly in a folder, by kind.
struct FolderContents {
  explicit FolderContents(const std::filesystem::path& folder) {
    std::set<std::string> array_names;
    for (const std::filesystem::directory_entry& entry : visible_entries(folder)) {
      const std::filesystem::path& path = entry.path();
      std::string name = path.filename().string();
      const Split split = split_named(name);
      if (entry.is_directory()) {
        ++subfolder_count;
        // A class may be called "freight train", but a part has no other word in its name.
        if (split != Split::none && words_of(name).size() == 1) subfolders[split].push_back(path);
      } else if (named_as_table(path)) {
        tables[split].push_back(path);
      } else if (holds_arrays(format_named(path))) {
        // A file may be there both plain and gzipped, or under both spellings of MNIST's names.
        if (name.ends_with(".gz")) name.resize(name.size() - 3);
        std::ranges::replace(name, '.', '-');
        if (array_names.insert(name).second) arrays[split].push_back(path);
      }
    }
  }

  BySplit<std::filesystem::path> arrays;
  BySplit<std::filesystem::path> tables;
  BySplit<std::filesystem::path> subfolders;  ///< The subfolders that are named as parts.
  int64_t subfolder_count = 0;
};

PartReader read_only_entry(const Files& paths) {
  if (paths.size() == 1) return [path = paths[0]](Request& request) { return open_source(path).train(request); };
  fail("either ", paths[0].string(), " or ", paths[1].string(), " could be the data; name one with ", Setting{"path"});
}

Source open_folder(const std::filesystem::path& folder) {
  FolderContents contents(folder);
  if (contents.arrays.contains(Split::train) || contents.arrays.contains(Split::test)) {
    if (!contents.arrays.contains(Split::train)) contents.arrays.erase(Split::none);
    return source_of(contents.arrays, [](const Files& files) -> PartReader {
      return [=](Request& request) { return read_array_part(arrays_in(files), nullptr, request); };
    });
  }
  // A folder called "train" is a class of pictures if it has sibling folders and none of them is a part.
  if (contents.subfolders.contains(Split::train) && (contents.subfolders.size() > 1 || contents.subfolder_count == 1)) {
    return source_of(contents.subfolders, read_only_entry);
  }
  if (contents.tables.contains(Split::train)) return source_of(contents.tables, read_only_entry);
  if (holds_pictures(folder)) return {picture_reader(folder)};
  if (contents.arrays.contains(Split::none)) return open_arrays(arrays_in(contents.arrays[Split::none]), "");
  if (!contents.tables.empty()) return source_of(contents.tables, read_only_entry);
  fail(folder.string(), ": the folder holds no IDX, MAT or NumPy files, no tables and no pictures");
}

}  // namespace

std::string note_on_recorded_split(const HeldOut& held, Parts parts) {
  if (parts == Parts::train)
    return text("Using the ", counted(held.rows - held.count, "row"), " that the model was trained on.");
  return text("Using the ", counted(held.count, "row"), " held out of the model's training.");
}

void refuse_missing_test_part(const std::string& path) {
  fail(path, " has no test part, and the model records no rows that were held out of this data");
}

Source open_source(const std::string& path) {
  const Address address(path);
  std::error_code unreadable;
  return is_directory(address.file, unreadable) ? open_folder(address.file) : open_file(address);
}

}  // namespace plait::reading
