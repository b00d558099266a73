#include "plait/ops/conv/winograd/winograd_conv.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/ops/conv/winograd/winograd_conv.cc"
#include <hwy/foreach_target.h>

#include "plait/ops/conv/winograd/filter_gradient-inl.h"
#include "plait/ops/conv/winograd/filtering-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

Kernel make_winograd_kernel(ConvResult result, const ConvSizes& sizes, const winograd::Plan& plan, DType dtype,
                            bool has_bias) {
  const auto kernel_of = [](const auto& runner) HWY_ATTR {
    return Kernel{
        .run = runner, .scratch_bytes = runner.scratch_bytes(), .kept_bytes = runner.kept_bytes(), .divisible = true};
  };
  return visit_real(dtype, [&]<class T>(T) HWY_ATTR {
    if (result == ConvResult::filters) return kernel_of(winograd::FilterGradient<T>(sizes, plan));
    return kernel_of(winograd::Filtering<T>(result, sizes, plan, has_bias));
  });
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait {
namespace {

HWY_EXPORT(make_winograd_kernel);

}  // namespace

Kernel winograd_kernel(ConvResult result, const ConvSizes& sizes, const winograd::Plan& plan, DType dtype,
                       bool has_bias) {
  return HWY_DYNAMIC_DISPATCH(make_winograd_kernel)(result, sizes, plan, dtype, has_bias);
}

}  // namespace plait
#endif
