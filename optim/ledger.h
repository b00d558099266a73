#pragma once

#include <limits>
#include <string>

#include "plait/graph/io/archive.h"
#include "plait/optim/summary.h"

namespace plait::optim {

/// Carries state into an archive or back from one, so that a single list of entries serves both ways.
class Ledger {
 public:
  static Ledger saving_to(Archive& archive) { return {&archive, nullptr}; }
  static Ledger restoring_from(const Archive& archive) { return {nullptr, &archive}; }

  bool restoring() const { return source_ != nullptr; }

  /// Something that must not change between saving and restoring.
  void setting(const std::string& name, const std::string& value);
  void setting(const std::string& name, double value);

  void tensor(const std::string& name, const Tensor& tensor);
  void numbers(const std::string& name, std::span<double> numbers);
  void number(const std::string& name, double& number) { numbers(name, {&number, 1}); }
  void count(const std::string& name, int64_t& count, int64_t most = std::numeric_limits<int64_t>::max() / 2);
  void flag(const std::string& name, bool& flag);
  /// The loss and the counts.
  void summary(const std::string& name, Summary& summary);

 private:
  Ledger(Archive* target, const Archive* source) : target_(target), source_(source) {}

  Archive* target_;
  const Archive* source_;
};

}  // namespace plait::optim
