#pragma once

namespace plait::cli {

/// Hands SIGINT and SIGTERM to a thread of their own. To be called before any other thread starts.
///
/// A handler will not do: it runs on the stack of the thread that it interrupts, and oneDNN's matrix products point
/// the stack at a buffer on the heap, below which the handler would write.
void watch_stop_signals();

/// From now on, such a signal only makes `stop_requested` hold. Another, a second or more later, ends the program.
void defer_stop_signals();

bool stop_requested();

}  // namespace plait::cli
