#pragma once

#include <string>

namespace plait::cli {

/// Hands SIGINT and SIGTERM to a thread of their own. Call it before any other thread starts. Until one of the
/// functions below is called, the signals end the program as they usually do.
///
/// A signal handler would not do. It runs on the stack of the thread that it interrupts, and oneDNN's GEMM points the
/// stack at a buffer on the heap, below which the handler would write.
void watch_stop_signals();

/// From now on, a stop signal only makes `stop_requested` true. A second one, a second or more later, ends the program.
void defer_stop_signals();

/// From now on, a stop signal ends the program at once, with status 1 and this message. A signal that was deferred
/// does so now. This is for work that has nothing to lose, and that cannot check `stop_requested`.
void exit_on_stop_signal(const std::string& message);

bool stop_requested();

}  // namespace plait::cli
