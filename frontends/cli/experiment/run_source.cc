#include "plait/frontends/cli/experiment/run_source.h"

#include <algorithm>
#include <cmath>

#include "plait/frontends/cli/arguments/data_source.h"
#include "plait/frontends/cli/experiment/run_folder.h"
#include "plait/frontends/cli/terminal/words.h"
#include "plait/graph/base/machine.h"
#include "plait/graph/base/random.h"

// The record is an archive with the following keys. Files on users' disks have them, so they must not change.
//   folder          the working directory of the run
//   --NAME          the values of a data option, separated by null characters
//   training rows   the sorted hashes of the training examples, or of a sample
//   coincidence     the share of the test examples that have one of those hashes
//   test rows       a hash of the test examples and their labels; absent if they were spread among ranks

namespace plait::cli {
namespace {

namespace fs = std::filesystem;

/// A hash of each example, or of evenly spaced ones if they are many. Of spread rows, it takes this rank's.
std::vector<int64_t> row_hashes(const Examples& examples) {
  constexpr int64_t kMaxRows = 1 << 17;
  constexpr int64_t kMaxBytes = 64 << 20;
  const Tensor x = examples.x.held();
  std::vector<int64_t> hashes;
  if (x.size() == 0) return hashes;
  const int64_t stride = std::max(ceil_div(x.rows(), kMaxRows), ceil_div(x.byte_size(), kMaxBytes));
  for (int64_t row = 0; row < x.rows(); row += stride) {
    // A flat copy of a row is the same whether its file was mapped or read, and whatever sizes the model gave it.
    const Tensor numbers = x.slice(row, row + 1).reshaped({1, -1});
    hashes.push_back(static_cast<int64_t>(checksum(x.is_pixels() ? numbers : numbers.to(DType::float64), {})));
  }
  return hashes;
}

/// It hashes the names of classes, since a model may number them otherwise than its data did.
std::string hash_of_test_rows(const Examples& rows, const std::vector<std::string>& classes) {
  Random hash(rows.rows());
  for (const int64_t row_hash : row_hashes(rows)) hash = hash.fork(static_cast<uint64_t>(row_hash));
  if (rows.labelled() && is_real(rows.y.dtype())) {
    hash = hash.fork(checksum(rows.y.to(DType::float64), {}));
  } else if (rows.labelled()) {
    for (const int64_t label : rows.y.span<int64_t>()) {
      hash = hash.fork(label < std::ssize(classes) ? classes[label] : std::to_string(label));
    }
  }
  return std::to_string(hash.bits(0));
}

int64_t count_among(const std::vector<int64_t>& hashes, std::span<const int64_t> sorted) {
  return std::ranges::count_if(hashes, [&](int64_t hash) { return std::ranges::binary_search(sorted, hash); });
}

/// Whether a path, or the file of FILE:VARIABLE, can be read again. What stood for a stream means another one by now.
bool is_still_there(const std::string& path) {
  if (path == "/dev/stdin" || path.starts_with("/dev/fd/") || path.starts_with("/proc/")) return false;
  std::error_code missing;
  const fs::file_status status =
      fs::status(fs::exists(path, missing) ? path : path.substr(0, path.rfind(':')), missing);
  return fs::is_regular_file(status) || fs::is_directory(status);
}

}  // namespace

RunSource::RunSource(const Arguments& arguments, const Dataset& data) {
  std::error_code ignored;
  archive_.texts["folder"] = fs::current_path(ignored);
  for (const OptionSpec& option : data_options(Parts::both).options) {
    // The model has the classes, whose file may be gone by then.
    if (!arguments.has(option.name) || option.name == "classes") continue;
    archive_.texts["--" + option.name] = join(arguments.values(option.name), std::string(1, '\0'));
  }
  std::vector<int64_t> trained = row_hashes(data.train);
  std::ranges::sort(trained);
  const std::vector<int64_t> tested = row_hashes(data.test);
  archive_.tensors["training rows"] = Tensor::of<int64_t>({std::ssize(trained)}, trained);
  archive_.tensors["coincidence"] = Tensor::scalar(static_cast<double>(count_among(tested, trained)) /
                                                   static_cast<double>(std::max<size_t>(tested.size(), 1)));
  if (!data.test.x.is_spread()) archive_.texts["test rows"] = hash_of_test_rows(data.test, data.classes);
}

std::optional<RunSource> RunSource::of_model(const fs::path& model) {
  const fs::path file = model.parent_path() / RunFolder::kSource;
  std::error_code missing;
  if (model.filename() != RunFolder::kModel || !fs::exists(file, missing)) return std::nullopt;
  return RunSource(load_archive(file));
}

Arguments RunSource::with_data_options(Arguments arguments) const {
  const bool reads_only_test_data =
      archive_.texts.contains("--test-data") && (!arguments.has("part") || arguments.value("part") == "test");
  for (const auto& [key, joined_values] : archive_.texts) {
    if (!key.starts_with("--") || arguments.has(key.substr(2))) continue;
    const std::string option = key.substr(2);
    Words values = split(joined_values, '\0');
    if (option.ends_with("data") || option.ends_with("labels")) {
      if (reads_only_test_data && !option.starts_with("test-")) continue;
      // A relative path still holds if the run and its data were moved together.
      const std::string whole = fs::path(archive_.text("folder")) / values[0];
      if (is_still_there(whole)) values[0] = whole;
      if (!is_still_there(values[0])) {
        fail("the run read ", whole, ", which is gone; name the data to score: plait eval MODEL DATA");
      }
    }
    arguments.set(option, values);
  }
  if (reads_only_test_data) arguments.set("data", arguments.values("test-data"));
  return arguments;
}

bool RunSource::has_test_rows(const Examples& rows, const std::vector<std::string>& classes) const {
  return !archive_.texts.contains("test rows") || archive_.text("test rows") == hash_of_test_rows(rows, classes);
}

int64_t RunSource::trained_rows_among(const Examples& rows) const {
  constexpr double kDeviations = 3;
  const std::span<const int64_t> trained = archive_.tensor("training rows").span<int64_t>();
  std::vector<int64_t> hashes = row_hashes(rows);
  std::ranges::sort(hashes);
  const int64_t found = count_among(hashes, trained);
  const double chance = archive_.tensor("coincidence").item();
  const double expected = chance * static_cast<double>(hashes.size());
  const bool stands_out = static_cast<double>(found) > expected + kDeviations * std::sqrt(expected * (1 - chance));
  return stands_out || std::ranges::equal(hashes, trained) ? found : 0;
}

std::string RunSource::caution_on_repeats(const Dataset& data) const {
  if (archive_.tensor("coincidence").item() == 0) return "";
  const std::span<const int64_t> trained = archive_.tensor("training rows").span<int64_t>();
  const std::vector<int64_t> tested = row_hashes(data.test);
  const bool compared_all = std::ssize(trained) == data.train.rows() && std::ssize(tested) == data.test.rows();
  return text(compared_all ? "" : "At least ", count_among(tested, trained), " of ", data.test.rows(),
              " test rows are also training rows, so the test figures may be too good.");
}

}  // namespace plait::cli
