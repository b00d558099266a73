#include "plait/ops/elementwise/fmod.h"

#include <cmath>

#include "plait/ops/elementwise/arithmetic.h"
#include "plait/ops/layout/layout.h"

namespace plait {
namespace {

/// The result is a - q * b for a whole quotient q, which is constant between the jumps.
Value fmod_gradient(const Value& node, const Value& upstream, size_t index) {
  return index == 0 ? upstream : upstream * stop_gradient((node - node.input(0)) / node.input(1));
}

const ElementwiseOp kFmod("fmod", 2, scalar_loops<2, [](auto a, auto b) { return std::fmod(a, b); }>, fmod_gradient);

}  // namespace

Value fmod(const Arg& a, const Value& b) { return apply(kFmod, a, {b}); }

}  // namespace plait
