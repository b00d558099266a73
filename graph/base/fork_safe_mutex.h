#pragma once

#include <mutex>

namespace plait {

/// A mutex for the object at `owner` that a forked child never finds locked, because `fork` waits for it. Objects share
/// a few such mutexes, so hold one only briefly, and never while taking another.
std::mutex& fork_safe_mutex(const void* owner);

}  // namespace plait
