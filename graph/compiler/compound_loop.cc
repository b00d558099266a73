#include "plait/graph/compiler/compound_loop.h"

#include <algorithm>
#include <iterator>

namespace plait {
namespace {

std::vector<std::vector<CompoundLoop> (*)()>& compound_lists() {
  static std::vector<std::vector<CompoundLoop> (*)()> lists;
  return lists;
}

}  // namespace

CompoundLoops::CompoundLoops(std::vector<CompoundLoop> (*list)()) { compound_lists().push_back(list); }

std::vector<CompoundLoop> CompoundLoops::all() {
  std::vector<CompoundLoop> loops;
  for (const auto list : compound_lists()) std::ranges::move(list(), std::back_inserter(loops));
  return loops;
}

}  // namespace plait
