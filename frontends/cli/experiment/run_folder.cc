#include "plait/frontends/cli/experiment/run_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <fstream>

#include "plait/frontends/cli/arguments/read_files.h"
#include "plait/frontends/report/report.h"
#include "plait/graph/base/error.h"
#include "plait/graph/io/atomic_file.h"
#include "plait/graph/io/model_file.h"

namespace plait::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kRuns = "runs";

fs::path numbered_folder(const std::string& name, int64_t number) {
  return fs::path(kRuns) / (number == 1 ? name : text(name, '-', number));
}

/// The highest number among the default folders of this name, or 0.
int64_t last_folder_number(const std::string& name) {
  int64_t last = 0;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(kRuns, ignored)) {
    const std::string file = entry.path().filename();
    int number = 1;
    std::from_chars(file.data() + std::min(name.size() + 1, file.size()), file.data() + file.size(), number);
    if (entry.path() == numbered_folder(name, number)) last = std::max<int64_t>(last, number);
  }
  return last;
}

/// A file that cannot be read as a model may still be precious, so it counts as a finished one.
bool is_snapshot(const fs::path& file) {
  try {
    return !progress_of(load(file, {.threads = 1})).empty();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

// Delegating to the default constructor makes the destructor run if this constructor throws.
RunFolder::RunFolder(const Request& request) : RunFolder() {
  choose(request);
  lock();
  for (const char* file :
       {kModel, kMetrics, kReport, kCheckpoint, kDivergedModel, kSource, kUnfinishedModel, kUnfinishedReport}) {
    check_not_read(path_ / file, request.inputs, "--out");
  }
  refuse_earlier_run(request);
  for (const char* file : {kModel, kMetrics, kReport, kCheckpoint}) check_writable(path_ / file);
  keeps_earlier_ = holds_earlier_results(request);
}

RunFolder::~RunFolder() {
  if (made_) rmdir(path_.c_str());
  if (descriptor_ >= 0) close(descriptor_);
}

void RunFolder::choose(const Request& request) {
  int64_t number = last_folder_number(request.name);
  if (!request.path.empty() || request.resume) {
    path_ = request.path.empty() ? numbered_folder(request.name, std::max<int64_t>(number, 1)) : fs::path(request.path);
    made_ = make();
  } else {
    // Of two runs that start at once, only one succeeds in making a folder, and the other tries the next.
    while (!made_) {
      path_ = numbered_folder(request.name, ++number);
      made_ = make();
    }
  }
}

bool RunFolder::make() {
  std::error_code error;
  const bool made = fs::create_directories(path_, error);
  if (error) fail("cannot make the folder ", path_.string(), ": ", error.message());
  return made;
}

void RunFolder::lock() {
  descriptor_ = open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor_ < 0) fail("cannot open the folder ", path_.string(), ": ", std::generic_category().message(errno));
  // The lock ends with the process, however that ends. A file system that has no locks is no reason to refuse a run.
  if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    made_ = false;
    fail("another run is using ", path_.string(), "; choose another --out");
  }
}

void RunFolder::refuse_earlier_run(const Request& request) const {
  if (request.overwrite || (request.resume && holds(kCheckpoint))) return;
  if (holds(kCheckpoint) && (!holds(kModel) || is_snapshot(path_ / kModel))) {
    fail(path_.string(), " holds an unfinished run; add --resume or --overwrite, or choose another --out");
  }
  for (const char* file : {kModel, kMetrics, kReport}) {
    if (holds(file))
      fail(path_.string(), " already holds a run's ", file, "; choose another --out, or add --overwrite");
  }
}

/// A run that is resumed may renew its own snapshot, unless that is the model that it started from.
bool RunFolder::holds_earlier_results(const Request& request) const {
  if (!holds(kModel)) return holds(kMetrics) || holds(kReport);
  return !request.resume || request.trains_own_model || holds(kUnfinishedModel) || !is_snapshot(path_ / kModel);
}

void RunFolder::save_with_source(const Model& model) const {
  save(model, path_ / kModel);
  if (source_) {
    save(*source_, path_ / kSource);
  } else {
    fs::remove(path_ / kSource);
  }
}

void RunFolder::save_snapshot(const Model& model, const std::string& report) const {
  if (keeps_earlier_) {
    save(model, snapshot_model());
  } else {
    save_with_source(model);
  }
  replace_file(snapshot_report(), report);
}

void RunFolder::save_model(const Model& model) const {
  save_with_source(model);
  remove_earlier_results();
}

fs::path RunFolder::save_diverged_model(const Model& model) const {
  fs::path file = path_ / (holds(kModel) ? kDivergedModel : kModel);
  save(model, file);
  return file;
}

/// The report names the pictures that its run drew. Any other picture in the folder is the user's own.
void RunFolder::remove_earlier_results() const {
  fs::remove(path_ / kMetrics);
  for (const char* file : {kDivergedModel, kUnfinishedModel, kUnfinishedReport}) fs::remove(path_ / file);
  if (!keeps_earlier_) return;  // The report is this run's own snapshot, which serves until the final one is written.
  std::ostringstream html;
  html << std::ifstream(path_ / kReport).rdbuf();
  for (const std::string& picture : report::drawing_files(html.view())) fs::remove(path_ / picture);
  fs::remove(path_ / kReport);
}

}  // namespace plait::cli
