#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "plait/frontends/cli/arguments/model_files.h"
#include "plait/graph/io/archive.h"

namespace plait::cli {

/// The folder that a run fills. No other run can take it while this object lives.
class RunFolder {
 public:
  static constexpr const char* kModel = kModelFile;
  static constexpr const char* kMetrics = "metrics.json";
  static constexpr const char* kReport = "report.html";
  static constexpr const char* kCheckpoint = "checkpoint.bin";
  static constexpr const char* kDivergedModel = "diverged.plait";
  static constexpr const char* kSource = "source.bin";
  static constexpr const char* kUnfinishedModel = "unfinished.plait";
  static constexpr const char* kUnfinishedReport = "unfinished.html";

  struct Request {
    /// If this is empty, the folder is a new one of runs/NAME, runs/NAME-2, ..., or the last of those when resuming.
    std::string path;
    std::string name;
    bool resume = false;
    bool overwrite = false;
    std::vector<std::string> inputs;  ///< The paths that the run reads, and so must not replace.
    bool trains_own_model = false;    ///< Whether the run reads the folder's model too, to replace it in the end.
  };

  /// Makes the folder if need be. Throws if it cannot be written, is in use, or holds a run that is neither to be
  /// resumed nor overwritten.
  explicit RunFolder(const Request& request);
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  /// Removes the folder if this run made it and left it empty.
  ~RunFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::string& file) const { return path_ / file; }
  bool holds(const std::string& file) const { return std::filesystem::exists(path_ / file); }

  /// Sets the record of the run's data, which is saved whenever `kModel` is.
  void set_source(Archive source) { source_ = std::move(source); }
  bool has_source() const { return source_.has_value(); }

  /// Saves a half-trained model and its report. They take the usual names only if those hold no other run's files.
  void save_snapshot(const Model& model, const std::string& report) const;
  std::filesystem::path snapshot_model() const { return path_ / (keeps_earlier_ ? kUnfinishedModel : kModel); }
  std::filesystem::path snapshot_report() const { return path_ / (keeps_earlier_ ? kUnfinishedReport : kReport); }

  /// Saves a finished model in place of any earlier one, and removes the files that describe the earlier one.
  void save_model(const Model& model) const;
  /// Saves what is left of a run that diverged, without replacing an earlier model. Returns the file.
  std::filesystem::path save_diverged_model(const Model& model) const;

 private:
  RunFolder() = default;

  void choose(const Request& request);
  bool make();
  void lock();
  void refuse_earlier_run(const Request& request) const;
  bool holds_earlier_results(const Request& request) const;
  void remove_earlier_results() const;
  void save_with_source(const Model& model) const;

  std::filesystem::path path_;
  std::optional<Archive> source_;
  bool keeps_earlier_ = false;
  bool made_ = false;
  int descriptor_ = -1;
};

}  // namespace plait::cli
