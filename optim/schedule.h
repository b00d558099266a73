#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace plait {

/// A learning rate over time: a number, or its text form.
///
///     "0.1"          constant
///     "0.1,0.5@10"   starts at 0.1, and is multiplied by 0.5 every 10 epochs
///     "0.1,cosine"   falls from 0.1 to 0 along half a cosine, over the whole run
///
/// A warm-up may follow the first number. In "0.1,warmup:100,cosine" the rate rises in a line to reach 0.1 at the 100th
/// step, and the cosine takes the rest of the run. "warmup:5%" is that share of the run's steps, rounded down.
class Rate {
 public:
  Rate(double constant);
  Rate(const std::string& form);
  template <size_t Size>
  Rate(const char (&form)[Size]) : Rate(std::string(form)) {}

  static Rate stepped(double start, double factor, int64_t every_epochs);
  static Rate cosine(double start);
  /// The same schedule with a warm-up of so many steps.
  Rate with_warmup(int64_t steps) const;
  Rate with_warmup_percent(double percent) const;

  /// The rate after `steps_done` steps of a run of `epochs` epochs.
  double at(int64_t steps_done, int64_t steps_per_epoch, int64_t epochs) const;

  friend std::string to_string(const Rate& rate);

 private:
  double start_ = 0;
  double factor_ = 1;
  int64_t every_epochs_ = 0;
  bool cosine_ = false;
  int64_t warmup_steps_ = 0;
  double warmup_percent_ = 0;  ///< At most one of the two is set.
};

/// SGD's momentum over time: a number, or its text form. "0.5,0.95@20,0.99@6001" starts at 0.5, and is 0.95 from the
/// 20th step and 0.99 from the 6001st.
class Momentum {
 public:
  Momentum(double constant);
  Momentum(const std::string& form);
  template <size_t Size>
  Momentum(const char (&form)[Size]) : Momentum(std::string(form)) {}

  /// The momentum after `steps_done` steps.
  double at(int64_t steps_done) const;
  bool is_always_zero() const { return start_ == 0 && changes_.empty(); }

  friend std::string to_string(const Momentum& momentum);

 private:
  double start_ = 0;
  std::vector<std::pair<double, int64_t>> changes_;  ///< Each later value, with the step at which it begins.
};

/// These give the text forms, which the constructors read back.
std::string to_string(const Rate& rate);
std::string to_string(const Momentum& momentum);

}  // namespace plait
