#include "plait/frontends/cli/terminal/stop_signals.h"

#include <atomic>
#include <csignal>
#include <thread>

#include "plait/frontends/cli/terminal/clock.h"

namespace plait::cli {
namespace {

/// A signal that follows another so soon is the same request: `timeout`, for one, signals both a process and its group.
constexpr double kEchoSeconds = 1;

std::atomic<bool> stops_deferred = false;
std::atomic<bool> stop_asked = false;

/// Lets the signal do what it would have done unwatched: end the program, unless that was started to ignore it.
void let_through(int signal, const sigset_t& signals) {
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  std::raise(signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

void await_signals(sigset_t signals) {
  double asked_at = 0;
  for (int signal = 0; sigwait(&signals, &signal) == 0;) {
    if (stops_deferred && !stop_asked.exchange(true)) asked_at = coarse_seconds();
    if (!stop_asked || coarse_seconds() > asked_at + kEchoSeconds) let_through(signal, signals);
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

void defer_stop_signals() { stops_deferred = true; }

bool stop_requested() { return stop_asked; }

}  // namespace plait::cli
