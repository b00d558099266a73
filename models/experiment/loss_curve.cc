#include "plait/models/experiment/loss_curve.h"

#include <algorithm>
#include <utility>

namespace plait {
namespace {

constexpr size_t kMaxCurvePoints = 1024;
/// A saved curve starts with so many other numbers.
constexpr int64_t kCurveFields = 5;

}  // namespace

LossCurve::LossCurve(const Tensor& saved)
    : stride_(std::max<int64_t>(static_cast<int64_t>(saved.at(0)), 1)),
      steps_(static_cast<int64_t>(saved.at(1))),
      steps_per_epoch_(static_cast<int64_t>(saved.at(2))),
      open_sum_(saved.at(3)),
      epoch_sum_(saved.at(4)) {
  for (int64_t i = kCurveFields; i < saved.size(); ++i) points_.push_back(saved.at(i));
}

Tensor LossCurve::saved() const {
  std::vector<double> numbers{static_cast<double>(stride_), static_cast<double>(steps_),
                              static_cast<double>(steps_per_epoch_), open_sum_, epoch_sum_};
  for (const double point : points_) numbers.push_back(point);
  return Tensor::of<double>({std::ssize(numbers)}, numbers);
}

void LossCurve::add(const Summary& summary) {
  if (summary.steps != steps_ + 1) return;
  // The summary has the mean of the epoch so far, from which the earlier steps are taken away.
  const int64_t earlier = steps_per_epoch_ == 0 ? steps_ : steps_ % steps_per_epoch_;
  const double sum = summary.loss * static_cast<double>(earlier + 1);
  open_sum_ += sum - (earlier == 0 ? 0 : epoch_sum_);
  epoch_sum_ = sum;
  ++steps_;
  if (steps_per_epoch_ == 0 && summary.epochs > 0) steps_per_epoch_ = steps_;
  if (steps_ % stride_ != 0) return;
  points_.push_back(std::exchange(open_sum_, 0) / static_cast<double>(stride_));
  if (points_.size() < kMaxCurvePoints) return;
  for (size_t i = 0; i < kMaxCurvePoints / 2; ++i) points_[i] = (points_[2 * i] + points_[2 * i + 1]) / 2;
  points_.resize(kMaxCurvePoints / 2);
  stride_ *= 2;
}

Plot LossCurve::plot(const std::vector<double>& epoch_losses) const {
  const auto series = [](std::string name, const std::vector<double>& losses, int64_t stride) {
    Series line{.name = std::move(name), .y = losses};
    for (int64_t i = 1; i <= std::ssize(losses); ++i) line.x.push_back(static_cast<double>(i * stride));
    return line;
  };
  Plot plot{.x_label = "step", .y_label = "loss", .series = {series("loss", points_, stride_)}};
  if (epoch_losses.size() > 1 && steps_per_epoch_ > stride_) {
    plot.series.push_back(series("mean of each epoch", epoch_losses, steps_per_epoch_));
  }
  return plot;
}

}  // namespace plait
