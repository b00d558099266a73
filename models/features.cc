#include "plait/models/features.h"

#include "plait/ops/ops.h"

namespace plait {
namespace {

double window_area(Extent window) { return static_cast<double>(window.height * window.width); }

}  // namespace

Value convolved_features(const Arg& images, const Value& filters, const Value& bias, Extent pool) {
  const Composite scope("convolved_features", images);
  return mean_pool(sigmoid(conv2d(images, filters) + bias), pool);
}

Value pooled_energy(const Arg& images, const Value& filters, Extent pool, double epsilon) {
  const Composite scope("pooled_energy", images);
  return sqrt(window_area(pool) * mean_pool(square(conv2d(images, filters)), pool) + epsilon);
}

Value subsample(const Arg& images, const std::string& name, Extent window) {
  const Composite scope("subsample", images);
  const Value means = mean_pool(images, window);
  const Value coefficients =
      images.graph().parameter(name + ".coefficients", {means.shape()[3]}, init::normal(0.01, 1));
  return means * (window_area(window) * coefficients);
}

}  // namespace plait
