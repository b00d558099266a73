// People take a recurrent layer's last state as the last position of its output. The scan has that as a result of its
// own, which needs no stack, and no stack of zeros for its gradient.

#include <algorithm>
#include <cmath>

#include "plait/graph/builtins/builtins.h"
#include "plait/graph/idiom.h"
#include "plait/ops/common/axis.h"
#include "plait/ops/common/patterns.h"
#include "plait/ops/layout/gather.h"
#include "plait/ops/layout/layout.h"
#include "plait/ops/scan/scan_op.h"

namespace plait {
namespace {

/// The one position along the second axis that the node picks, if that is what it does.
std::optional<int64_t> picked_position(const Value& node) {
  if ((!node.is(slice_op()) && !node.is(gather_op())) || axis_of(node) != 1) return {};
  if (node.is(slice_op())) {
    return node.shape()[1] == Dim(1) ? std::optional(node.attributes().get<int64_t>("begin")) : std::nullopt;
  }
  const std::optional<double> index = known_number(node.input(1));
  const Dim length = node.input(0).shape()[1];
  if (!index || length.batched || std::abs(*index) > static_cast<double>(length.factor)) return {};
  return static_cast<int64_t>(*index) + (*index < 0 ? length.factor : 0);
}

Value recognize_last_state(const Value& node, Idiom::Operands operand) {
  if (!node.is(slice_op()) && !node.is(gather_op())) return {};
  const Value whole = node.input(0);
  Value stack = whole;
  while (stack.is(reshape_op())) stack = stack.input(0);
  if (!stack.is(result_op()) || !stack.input(0).is(scan_op())) return {};
  const ScanNode scan(stack.input(0).attributes());
  if (result_index(stack) < scan.states || picked_position(node) != (scan.reverse ? 0 : scan.length - 1)) return {};
  if (whole.shape()[0] != stack.shape()[0] || whole.shape()[1] != stack.shape()[1]) return {};
  const std::vector<Value>& results = scan.body.results();
  const size_t state =
      std::ranges::find(results, scan.stacked_nodes()[result_index(stack) - scan.states]) - results.begin();
  return state < scan.states ? reshape(result_of(operand(stack.input(0)), state), node.shape()) : Value();
}

const Idiom kLastStateIdiom = Idiom::of<recognize_last_state>("recognize-last-state");

}  // namespace
}  // namespace plait
