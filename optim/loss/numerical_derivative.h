#pragma once

#include "plait/graph/base/function_ref.h"

namespace plait::optim {

/// The derivative of `function` at 0, where `scale` is the size of the numbers that its argument is added to.
/// The result is NaN if the function is not finite on both sides, however near.
///
/// Central differences over ever shorter intervals are extrapolated to a length of zero (Richardson's method), and the
/// estimate that agrees best with its neighbours wins. So a smooth function is judged on long intervals, where rounding
/// is slight, and one with kinks on intervals short enough to cross none.
double numerical_derivative(FunctionRef<double(double)> function, double scale);

}  // namespace plait::optim
