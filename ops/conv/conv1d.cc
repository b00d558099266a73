#include "plait/ops/conv/conv.h"
#include "plait/ops/layout/layout.h"

namespace plait {

// A sequence is an image of one row.
Value conv1d(const Arg& sequences, const Value& filters, const Conv1dOptions& options) {
  const Composite composite("conv1d", sequences);
  if (sequences.rank() != 3) composite.fail(sequences, " does not have the axes [batch, time, features]");
  if (!filters || filters.rank() != 3) {
    composite.fail("the filters ", filters, " do not have the axes [width, inputs, outputs]");
  }
  const Shape& from = sequences.shape();
  const Shape& taps = filters.shape();
  const Value maps =
      conv2d(reshape(sequences, {from[0], 1, from[1], from[2]}), reshape(filters, {1, taps[0], taps[1], taps[2]}),
             {.stride = {1, options.stride},
              .padding = {0, options.padding},
              .dilation = {1, options.dilation},
              .groups = options.groups});
  return reshape(maps, {from[0], maps.shape()[2], maps.shape()[3]});
}

}  // namespace plait
