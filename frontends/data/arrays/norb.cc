// The "binary matrix" format of the NORB data sets, whose files end in .mat but are not MATLAB's: a magic number that
// gives the type, the number of axes, at least three sizes and the elements, all little-endian.

#include <algorithm>

#include "plait/frontends/data/arrays/formats.h"
#include "plait/graph/base/error.h"

namespace plait::reading {
namespace {

ElementType norb_element_type(char code) {
  switch (code) {
    case 0x51:
      return {'f', 4};
    case 0x53:
      return {'f', 8};
    case 0x54:
      return {'i', 4};
    case 0x55:
      return {'u', 1};
    case 0x56:
      return {'i', 2};
    default:
      fail("NORB matrices of type ", static_cast<int>(code), " are not supported");
  }
}

}  // namespace

bool starts_like_norb(std::string_view head) { return head.size() >= 8 && head.substr(1, 3) == "\x4c\x3d\x1e"; }

ArrayHeader parse_norb_header(std::string_view head) {
  const auto integer = [&](int64_t index) {
    if (std::ssize(head) < 4 * (index + 1)) fail("the NORB header is cut off");
    return static_cast<int64_t>(unsigned_at(&head[4 * index], 4, false));
  };
  const int64_t rank = integer(1);
  check_rank(rank);
  ArrayHeader header{.size = 8 + 4 * std::max<int64_t>(rank, 3), .type = norb_element_type(head[0])};
  if (std::ssize(head) < header.size) fail("the NORB header is cut off");
  for (int64_t axis = 0; axis < rank; ++axis) header.dims.push_back(integer(2 + axis));
  if (rank == 4 && header.dims[1] == 2) header.convention = Convention::stereo_pairs;
  return header;
}

}  // namespace plait::reading
