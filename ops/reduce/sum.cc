#include <algorithm>

#include "plait/ops/layout/layout.h"
#include "plait/ops/reduce/reduce.h"
#include "plait/ops/reduce/reduced_axes.h"

namespace plait {

Value sum(const Arg& x, const Dims& axes, bool keep_axes) {
  const Composite composite("sum", x);
  const Reduction reduction(composite, x, axes);
  if (keep_axes) return sum_to(x, reduction.kept);
  const bool drops_leading_axes =
      std::equal(reduction.dropped.rbegin(), reduction.dropped.rend(), reduction.kept.rbegin());
  return drops_leading_axes ? sum_to(x, reduction.dropped) : reshape(sum_to(x, reduction.kept), reduction.dropped);
}

Value mean(const Arg& x, const Dims& axes, bool keep_axes) {
  const Composite composite("mean", x);
  return divide_by_count(sum(x, axes, keep_axes), Reduction(composite, x, axes).reduced);
}

}  // namespace plait
