#pragma once

#include <string>
#include <vector>

#include "plait/graph/value.h"

namespace plait {

/// The data for one input, given as `{x, images}` or `{"x", images}`.
///
/// Elements are converted tile by tile, as they are needed. Each number means itself, except that a real input scales a
/// tensor marked by `as_pixels` to [0, 1]. Axes of size 1 may be left out or added, and rows may be flat or feed a flat
/// input: [n, 28, 28] and [n, 784] both feed [batch, 28, 28, 1] and [batch, 784].
struct Feed {
  Feed(const Value& input, Tensor data);
  Feed(std::string input_name, Tensor data) : name(std::move(input_name)), tensor(std::move(data)) {}

  std::string name;
  Tensor tensor;
};

/// A program ignores the feeds of inputs that it does not need.
using Feeds = std::vector<Feed>;

}  // namespace plait
