#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plait/graph/base/machine_model.h"

namespace plait {

/// What a program is being compiled for.
struct Target {
  /// The most rows that one run will have in this process.
  int64_t max_rows() const { return shard_rows.value_or(batch); }
  bool is_disabled(std::string_view name) const { return std::ranges::find(disabled, name) != disabled.end(); }

  DType precision = DType::float32;
  /// The batch size that choices are made for. The plan serves any smaller one too, so no result may rely on it.
  int64_t batch = 1;
  bool training = false;
  int threads = 1;
  MachineModel machine = MachineModel::host();
  /// If the rows are spread among ranks, this is the most that this rank will have. `batch` is then roughly what each
  /// rank has, and is the same on all, so that they make the same choices.
  std::optional<int64_t> shard_rows;
  std::vector<std::string> disabled;  ///< See `Execution::disabled`.
};

}  // namespace plait
