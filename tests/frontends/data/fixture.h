#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <functional>

#include "plait/frontends/data/arrays.h"
#include "plait/frontends/data/read.h"
#include "plait/graph/base/error.h"
#include "samples.h"

namespace plait {

using samples::counting;
using samples::Numbers;
using testing::HasSubstr;
using Words = std::vector<std::string>;

inline Numbers numbers_of(const Tensor& tensor) {
  const Tensor wide = tensor.to(DType::float64);
  return {wide.span<double>().begin(), wide.span<double>().end()};
}

inline std::string notes_of(const Dataset& data) {
  std::string notes;
  for (const std::string& note : data.notes) notes += note + "\n";
  return notes;
}

inline std::string assumptions_of(const Dataset& data) { return notes_of({.notes = data.assumptions}); }

/// The schema of a model that records nothing, and maps examples of these sizes to so many outputs.
inline Schema imported(const Dims& example, int64_t outputs = 2) {
  return {.example = example, .from_graph = true, .outputs = outputs};
}

/// The message of the Error that `action` throws.
inline std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    EXPECT_THAT(error.what(), testing::Not(HasSubstr("\n")));
    return error.what();
  }
  return "no error";
}

/// A test with a scratch folder.
class DataTest : public testing::Test {
 protected:
  DataTest() { EXPECT_NE(mkdtemp(folder_.data()), nullptr); }
  ~DataTest() override { std::filesystem::remove_all(folder_); }

  std::string path(const std::string& name = "") const { return folder_ + "/" + name; }

  /// Writes a file and returns its path.
  std::string file(const std::string& name, const std::string& contents) const {
    samples::write(path(name), contents);
    return path(name);
  }

  Dataset table(const std::string& contents, const DataOptions& options = {}) const {
    return read_dataset(file("table.csv", contents), options);
  }

  static std::string refusal(const std::string& path, const DataOptions& options = {}) {
    return error_of([&] { read_dataset(path, options); });
  }

  std::string table_refusal(const std::string& contents, const DataOptions& options = {}) const {
    return refusal(file("table.csv", contents), options);
  }

 private:
  std::string folder_ = std::filesystem::temp_directory_path() / "plait-data-XXXXXX";
};

inline const DataOptions kSupervised{.label_use = LabelUse::required};

}  // namespace plait
