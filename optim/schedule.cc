#include "plait/optim/schedule.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numbers>

#include "plait/optim/range.h"

namespace plait {
namespace {

/// Reads a schedule's text from left to right, skipping blanks between its parts.
class ScheduleReader {
 public:
  ScheduleReader(std::string_view form, std::string_view name, std::string_view examples)
      : form_(form), rest_(form), name_(name), examples_(examples) {}

  template <class Number>
  Number number() {
    skip_blanks();
    Number number{};
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
    if (error != std::errc()) refuse();
    rest_.remove_prefix(end - rest_.data());
    return number;
  }

  /// Reads a pair such as "0.5@10".
  std::pair<double, int64_t> change() {
    const auto value = number<double>();
    if (!accept("@")) refuse();
    return {value, number<int64_t>()};
  }

  bool accept(std::string_view word) {
    skip_blanks();
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  void expect_end() {
    skip_blanks();
    if (!rest_.empty()) refuse();
  }

 private:
  void skip_blanks() { rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(' '))); }
  [[noreturn]] void refuse() const { fail("the ", name_, " '", form_, "' is not written like ", examples_); }

  std::string_view form_;
  std::string_view rest_;
  std::string_view name_;
  std::string_view examples_;
};

/// Reads how a rate falls from `start`.
Rate read_fall(ScheduleReader& reader, double start) {
  if (reader.accept("cosine")) return Rate::cosine(start);
  const auto [factor, every_epochs] = reader.change();
  return Rate::stepped(start, factor, every_epochs);
}

Rate parse_rate(std::string_view form) {
  ScheduleReader reader(form, "rate", "0.1 or 0.1,0.5@10 or 0.1,cosine or 0.1,warmup:100,cosine");
  const auto start = reader.number<double>();
  Rate rate = start;
  if (reader.accept(",")) {
    if (reader.accept("warmup:")) {
      const bool is_percent = form.find('%') != std::string_view::npos;
      const double percent = is_percent ? reader.number<double>() : 0;
      const int64_t steps = is_percent && reader.accept("%") ? 0 : reader.number<int64_t>();
      if (reader.accept(",")) rate = read_fall(reader, start);
      rate = is_percent ? rate.with_warmup_percent(percent) : rate.with_warmup(steps);
    } else {
      rate = read_fall(reader, start);
    }
  }
  reader.expect_end();
  return rate;
}

}  // namespace

Rate::Rate(double constant) : start_(kNotNegative.check("the rate", constant)) {}

Rate::Rate(const std::string& form) : Rate(parse_rate(form)) {}

Rate Rate::stepped(double start, double factor, int64_t every_epochs) {
  Rate rate = start;
  rate.factor_ = kNotNegative.check("the rate's factor", factor);
  rate.every_epochs_ = kAtLeastOne.check("the epochs between the rate's changes", every_epochs);
  return rate;
}

Rate Rate::cosine(double start) {
  Rate rate = start;
  rate.cosine_ = true;
  return rate;
}

Rate Rate::with_warmup(int64_t steps) const {
  Rate rate = *this;
  rate.warmup_steps_ = kNotNegative.check("the rate's warm-up", steps);
  rate.warmup_percent_ = 0;
  return rate;
}

Rate Rate::with_warmup_percent(double percent) const {
  constexpr Range kPercent{0, 100, "a percentage from 0 to below 100"};
  Rate rate = with_warmup(0);
  rate.warmup_percent_ = kPercent.check("the rate's warm-up", percent);
  return rate;
}

double Rate::at(int64_t steps_done, int64_t steps_per_epoch, int64_t epochs) const {
  const auto epoch_steps = static_cast<double>(kAtLeastOne.check("the steps of an epoch", steps_per_epoch));
  const auto done = static_cast<double>(steps_done);
  const double warmup = static_cast<double>(warmup_steps_) +
                        std::floor(static_cast<double>(epochs) * epoch_steps * warmup_percent_ / 100);
  if (cosine_ && done >= warmup) {
    const double epochs_done = (done - warmup) / epoch_steps;
    const double length = static_cast<double>(epochs) - warmup / epoch_steps;
    return epochs_done < length ? start_ * (1 + std::cos(std::numbers::pi * epochs_done / length)) / 2 : 0;
  }
  const double rate = done < warmup ? start_ * (done + 1) / warmup : start_;
  if (every_epochs_ == 0) return rate;
  const int64_t changes = steps_done / steps_per_epoch / every_epochs_;
  return rate * std::pow(factor_, changes);
}

std::string to_string(const Rate& rate) {
  std::string form = fmt::format("{}", rate.start_);
  if (rate.warmup_steps_ > 0) form += fmt::format(",warmup:{}", rate.warmup_steps_);
  if (rate.warmup_percent_ > 0) form += fmt::format(",warmup:{}%", rate.warmup_percent_);
  if (rate.every_epochs_ > 0) form += fmt::format(",{}@{}", rate.factor_, rate.every_epochs_);
  return rate.cosine_ ? form + ",cosine" : form;
}

Momentum::Momentum(double constant) : start_(kProbability.check("the momentum", constant)) {}

Momentum::Momentum(const std::string& form) {
  ScheduleReader reader(form, "momentum", "0.9 or 0.5,0.95@20");
  start_ = kProbability.check("the momentum", reader.number<double>());
  while (reader.accept(",")) {
    const auto [value, first_step] = reader.change();
    if (first_step <= (changes_.empty() ? 0 : changes_.back().second)) {
      fail("the steps in the momentum '", form, "' must be positive and rise");
    }
    changes_.emplace_back(kProbability.check("the momentum", value), first_step);
  }
  reader.expect_end();
}

double Momentum::at(int64_t steps_done) const {
  double momentum = start_;
  for (const auto& [value, first_step] : changes_) {
    if (steps_done + 1 >= first_step) momentum = value;
  }
  return momentum;
}

std::string to_string(const Momentum& momentum) {
  std::string form = fmt::format("{}", momentum.start_);
  for (const auto& [value, first_step] : momentum.changes_) form += fmt::format(",{}@{}", value, first_step);
  return form;
}

}  // namespace plait
