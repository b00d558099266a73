#include <algorithm>
#include <cmath>

#include "plait/ops/elementwise/arithmetic.h"
#include "plait/ops/elementwise/comparison.h"
#include "plait/ops/elementwise/exponential.h"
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

Value logsumexp(const Arg& x, const Dims& axes, bool keep_axes) {
  const Composite composite("logsumexp", x);
  const Value largest = stop_gradient(max(x, axes, true));
  // The first `where` keeps an infinity from being subtracted from itself, and the second keeps 0 out of the log.
  const Value total = sum(exp(x - where(abs(largest) < HUGE_VAL, largest, 0.0)), axes, true);
  const Value result = largest + log(where(total, total, 1.0));
  return keep_axes ? result : reshape(result, Reduction(composite, x, axes).dropped);
}

}  // namespace plait
