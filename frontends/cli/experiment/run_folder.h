#pragma once

#include <filesystem>
#include <string>

#include "plait/frontends/cli/arguments/model_files.h"

namespace plait::cli {

/// The folder that a run fills. No other run can take it while this object lives.
class RunFolder {
 public:
  static constexpr const char* kModel = kModelFile;
  static constexpr const char* kMetrics = "metrics.json";
  static constexpr const char* kReport = "report.html";
  static constexpr const char* kCheckpoint = "checkpoint.bin";

  struct Request {
    std::string path;  ///< If empty: a new one of runs/NAME, runs/NAME-2, ..., or the last of those to resume.
    std::string name;
    bool resume = false;
    bool overwrite = false;
  };

  /// Makes the folder if need be. Throws if it cannot be written, is in use, or holds a run that is neither to be
  /// resumed nor overwritten.
  explicit RunFolder(const Request& request);
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  /// Removes a folder that it made and that is still empty.
  ~RunFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::string& file) const { return path_ / file; }
  bool holds(const std::string& file) const { return std::filesystem::exists(path_ / file); }

 private:
  RunFolder() = default;

  void choose(const Request& request);
  bool make();
  void lock();
  void refuse_earlier_run(const Request& request) const;
  void remove_unfinished_files() const;

  std::filesystem::path path_;
  bool made_ = false;
  int descriptor_ = -1;
};

}  // namespace plait::cli
