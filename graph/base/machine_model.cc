#include "plait/graph/base/machine_model.h"

#include "plait/graph/base/machine.h"
#include "plait/graph/base/tuning.h"
#include "plait/graph/base/vectors.h"

namespace plait {

MachineModel MachineModel::host() {
  return {.vector_bytes = host_vector_lanes() * size_of(DType::float32), .cache_bytes = core_cache_size()};
}

int64_t MachineModel::lanes(DType dtype) const { return std::max<int64_t>(vector_bytes / size_of(dtype), 1); }

double MachineModel::lane_use(int64_t size, DType dtype) const {
  return static_cast<double>(size) / static_cast<double>(round_up(size, lanes(dtype)));
}

double MachineModel::compute_cycles(double flops, DType dtype) const {
  return flops / (tuning::kFlopsPerLaneAndCycle * static_cast<double>(lanes(dtype)));
}

double MachineModel::move_cycles(int64_t elements, DType dtype) const {
  return tuning::kCyclesPerVectorMoved * static_cast<double>(elements) / static_cast<double>(lanes(dtype));
}

double MachineModel::exchange_cycles(int64_t bytes) {
  return tuning::kCyclesPerExchangedByte * static_cast<double>(bytes);
}

}  // namespace plait
