#pragma once

#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include "plait/plait.h"

namespace plait::fuzz {

/// A fuzzer's input: a byte of settings, then a file's contents.
struct Input {
  Input(const uint8_t* bytes, size_t size)
      : settings(size > 0 ? bytes[0] : 0),
        contents(std::string_view(reinterpret_cast<const char*>(bytes), size).substr(size > 0 ? 1 : 0)) {}

  /// Takes one of `count` choices out of the settings.
  int choose(int count) {
    const int choice = settings % count;
    settings /= count;
    return choice;
  }

  /// Writes the contents to a file in the temporary folder, which the `run` script makes and removes.
  std::string save(std::string_view extension) const {
    const std::string file = std::filesystem::temp_directory_path() / text("input-", getpid(), extension);
    std::filesystem::remove(file);  // Overwriting would make ext4 wait for the disk.
    std::ofstream(file, std::ios::binary) << contents;
    return file;
  }

  int settings;
  std::string_view contents;
};

inline void require(bool holds) {
  if (!holds) std::abort();
}

/// Says at exit how many attempts got all the way through the parser. The `run` script fails if none did.
struct Tally {
  ~Tally() { std::fprintf(stderr, "%ld of %ld attempts were accepted\n", accepted, attempts); }

  int64_t attempts = 0;
  int64_t accepted = 0;
};

inline Tally tally;

/// Bad input may cause an Error of one line, and nothing else.
template <class F>
void allowing_refusal(const F& action) {
  ++tally.attempts;
  try {
    action();
    ++tally.accepted;
  } catch (const Error& error) {
    require(std::string_view(error.what()).find('\n') == std::string_view::npos);
  }
}

/// Reads a file for training, and then for the model that would come of it.
inline void read_and_check(const std::string& file, const DataOptions& options) {
  const Dataset data = read_dataset(file, options);
  describe(data);
  require(data.train.rows() > 0);
  if (data.train.labelled()) require(data.train.y.rows() == data.train.rows());
  if (data.train.labelled() && data.is_classification()) {
    for (const int64_t label : data.train.y.span<int64_t>()) require(label >= 0 && label < std::ssize(data.classes));
  }
  require(read_dataset_for(schema_of(data), file, options).train.x.dims() == data.train.x.dims());
}

/// Runs a model on zeros, unless that would take long.
inline void run_if_small(const Model& model, const std::vector<Value>& values) {
  constexpr int64_t kRows = 2;
  constexpr int64_t kMaxElements = 1 << 12;
  constexpr double kMaxFlops = 1e7;
  const Graph graph = model.graph();
  for (int id = 0; id < graph.size(); ++id) {
    const Value node = graph.at(id);
    // A loop may be long without having any large value.
    if (node.shape().count(kRows) > kMaxElements || node.op().flops(node, kRows) > kMaxFlops) return;
  }
  Feeds feeds;
  for (const Value& input : graph.inputs()) {
    feeds.emplace_back(input, Tensor(input.shape().at(kRows), input.type().dtype(model.precision())));
  }
  model.eval(values, feeds);
}

}  // namespace plait::fuzz
