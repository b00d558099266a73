#pragma once

#include "plait/optim/checkpoint/serializer.h"
#include "plait/optim/minimize.h"

namespace plait::optim {

/// Whether `own` is true on any rank. All ranks must call it together.
bool on_any_rank(bool own, const Execution& execution);

/// What a run must share with the one that it resumes, whatever the method: the trained parameters, the seed, the loss
/// and the data. The data is hashed only when a checkpoint is written or read.
class RunIdentity {
 public:
  /// All ranks must construct this together. Any one of them may then call `serialize` alone.
  RunIdentity(Model model, Value loss, std::vector<Value> trained, const Feeds& feeds, int64_t rows,
              const TrainOptions& options);

  /// Saves or compares the identity, and then carries the weights. So a refused checkpoint leaves the model as it was.
  void serialize(Serializer& serializer);

 private:
  std::string data_hash();

  Model model_;
  Value loss_;
  std::vector<Value> trained_;
  Feeds feeds_;  ///< The feeds that the loss reads, in the order of their names.
  int64_t rows_;
  bool compares_;
  bool keeps_data_hash_;
  std::optional<std::string> data_hash_;
};

}  // namespace plait::optim
