// The IDX format of MNIST: two zero bytes, a type, the number of axes, their sizes and the elements, all big-endian.

#include <optional>

#include "plait/frontends/data/arrays/formats.h"
#include "plait/graph/base/error.h"

namespace plait::reading {
namespace {

std::optional<ElementType> idx_element_type(char code) {
  switch (code) {
    case 0x08:
      return ElementType{'u', 1, true};
    case 0x09:
      return ElementType{'i', 1, true};
    case 0x0b:
      return ElementType{'i', 2, true};
    case 0x0c:
      return ElementType{'i', 4, true};
    case 0x0d:
      return ElementType{'f', 4, true};
    case 0x0e:
      return ElementType{'f', 8, true};
    default:
      return std::nullopt;
  }
}

}  // namespace

bool starts_like_idx(std::string_view head) {
  return head.size() >= 4 && head[0] == 0 && head[1] == 0 && idx_element_type(head[2]);
}

ArrayHeader parse_idx_header(std::string_view head) {
  if (!starts_like_idx(head)) fail("this is not an IDX file: it does not start with two zero bytes and a known type");
  const int rank = static_cast<uint8_t>(head[3]);
  check_rank(rank);
  ArrayHeader header{.size = 4 + 4 * rank, .type = idx_element_type(head[2]).value()};
  if (std::ssize(head) < header.size) fail("the IDX header is cut off");
  for (int64_t at = 4; at < header.size; at += 4) {
    header.dims.push_back(static_cast<int64_t>(unsigned_at(&head[at], 4, true)));
  }
  return header;
}

}  // namespace plait::reading
