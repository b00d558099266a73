#include "plait/frontends/cli/terminal/stop_signals.h"

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "plait/frontends/cli/terminal/clock.h"
#include "plait/frontends/cli/terminal/console.h"

namespace plait::cli {
namespace {

/// A signal that follows another so soon is the same request: `timeout`, for one, signals both a process and its group.
constexpr double kRepeatSeconds = 1;

/// What a stop signal does. The mutex keeps the program from exiting once `defer_stop_signals` has returned.
struct StopPolicy {
  std::mutex mutex;
  bool deferred = false;
  std::string exit_message;  ///< If this is not empty, the program prints it and exits.
  std::atomic<bool> requested = false;
};

/// The policy is never destroyed, since the signals' thread may use it while the program exits.
StopPolicy& stop_policy() {
  static StopPolicy& policy = *new StopPolicy;
  return policy;
}

/// Exits without running destructors, because other threads are still computing.
[[noreturn]] void exit_with(const std::string& message) {
  print_error(message);
  std::_Exit(EXIT_FAILURE);
}

/// Lets the signal do what it would have done unwatched: end the program, unless that was started to ignore it.
void let_through(int signal, const sigset_t& signals) {
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  std::raise(signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

void await_signals(sigset_t signals) {
  StopPolicy& policy = stop_policy();
  double requested_at = 0;
  for (int signal = 0; sigwait(&signals, &signal) == 0;) {
    const std::scoped_lock lock(policy.mutex);
    if (!policy.exit_message.empty()) exit_with(policy.exit_message);
    if (policy.deferred && !policy.requested.exchange(true)) requested_at = coarse_seconds();
    if (!policy.requested || coarse_seconds() > requested_at + kRepeatSeconds) let_through(signal, signals);
  }
}

}  // namespace

void watch_stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread(await_signals, signals).detach();
}

void defer_stop_signals() {
  StopPolicy& policy = stop_policy();
  const std::scoped_lock lock(policy.mutex);
  policy.deferred = true;
  policy.exit_message.clear();
}

void exit_on_stop_signal(const std::string& message) {
  StopPolicy& policy = stop_policy();
  const std::scoped_lock lock(policy.mutex);
  if (policy.requested) exit_with(message);
  policy.exit_message = message;
}

bool stop_requested() { return stop_policy().requested; }

}  // namespace plait::cli
