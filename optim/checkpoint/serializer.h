#pragma once

#include <limits>
#include <string>

#include "plait/graph/io/archive.h"
#include "plait/optim/summary.h"

namespace plait::optim {

/// Carries state into an archive or back from one, so that a single list of entries serves both ways.
class Serializer {
 public:
  static Serializer saving_to(Archive& archive) { return {&archive, nullptr}; }
  static Serializer restoring_from(const Archive& archive) { return {nullptr, &archive}; }

  bool restoring() const { return source_ != nullptr; }

  /// Whether the archive that is being restored has this text. Release 0.1 wrote fewer texts than we do.
  bool has(const std::string& name) const { return restoring() && source_->texts.contains(name); }
  /// A text of the archive that is being restored.
  const std::string& saved(const std::string& name) const { return source_->text(name); }

  /// Saves a value that must not change, or throws if the saved one differs.
  void setting(const std::string& name, const std::string& value);
  void setting(const std::string& name, double value);
  /// The same for a setting that is empty or 0 when it is not used. A checkpoint then leaves it out.
  void optional_setting(const std::string& name, const std::string& value);
  void optional_setting(const std::string& name, double value);

  void tensor(const std::string& name, const Tensor& tensor);
  void numbers(const std::string& name, std::span<double> numbers);
  void number(const std::string& name, double& number) { numbers(name, {&number, 1}); }
  void count(const std::string& name, int64_t& count, int64_t max = std::numeric_limits<int64_t>::max() / 2);
  /// Carries a step of the model's training. An archive that lacks it, as those of release 0.1 do, means step 0.
  void training_step(const std::string& name, int64_t& step);
  void flag(const std::string& name, bool& flag);
  /// Carries the loss and the counts.
  void summary(const std::string& name, Summary& summary);

 private:
  Serializer(Archive* target, const Archive* source) : target_(target), source_(source) {}

  Archive* target_;
  const Archive* source_;
};

}  // namespace plait::optim
