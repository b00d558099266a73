#include "plait/ops/conv/fft/fft_conv.h"

#include "plait/ops/conv/fft/fft_plan.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/ops/conv/fft/fft_conv.cc"
#include <hwy/foreach_target.h>

#include "plait/ops/conv/fft/filter_gradient-inl.h"
#include "plait/ops/conv/fft/filtering-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

template <class Runner>
Kernel kernel_of(const Runner& runner) {
  return {.run = runner, .scratch_bytes = runner.scratch_bytes(), .kept_bytes = runner.kept_bytes(), .divisible = true};
}

Kernel make_fft_kernel(ConvResult result, const ConvSizes& sizes, const KernelSpec& spec, const MachineModel& machine,
                       const MapsConsumer& consumer) {
  const FftPlan plan(result, sizes, spec.precision, sizes.count.at(spec.rows), machine);
  return visit_real(spec.precision, [&]<class T>(T) HWY_ATTR {
    if (result == ConvResult::filters) return kernel_of(FftFilterGradient<T>(sizes, plan));
    return kernel_of(FftFiltering<T>(result, sizes, plan, spec.node.input_count() == 3, consumer));
  });
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait {
namespace {

HWY_EXPORT(make_fft_kernel);

}  // namespace

Kernel fft_kernel(ConvResult result, const ConvSizes& sizes, const KernelSpec& spec, const MachineModel& machine,
                  const MapsConsumer& consumer) {
  return HWY_DYNAMIC_DISPATCH(make_fft_kernel)(result, sizes, spec, machine, consumer);
}

}  // namespace plait
#endif
