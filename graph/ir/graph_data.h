#pragma once

#include <deque>
#include <map>
#include <set>

#include "plait/graph/value.h"

namespace plait {

/// What the handles Graph and Value share.
struct GraphData {
  std::deque<Node> nodes;  // A deque, so that a reference to a node survives appending others.
  std::map<std::string, int, std::less<>> names;
  std::vector<std::pair<std::string, int>> outputs;
  std::set<std::string> output_names;
  int loss = -1;

  // Of the outermost living Composite.
  std::string composite_name;
  Site composite_site;
};

}  // namespace plait
