#include "plait/graph/base/fork_safe_mutex.h"

#include <pthread.h>

#include <array>

#include "plait/graph/base/machine.h"
#include "plait/graph/base/random.h"

namespace plait {
namespace {

struct alignas(kCacheLine) PaddedMutex : std::mutex {};

constinit std::array<PaddedMutex, 16> striped_mutexes;

void lock_all_stripes() {
  for (std::mutex& mutex : striped_mutexes) mutex.lock();
}

void unlock_all_stripes() {
  for (std::mutex& mutex : striped_mutexes) mutex.unlock();
}

[[maybe_unused]] const int kStripeForkHandlers =
    pthread_atfork(lock_all_stripes, unlock_all_stripes, unlock_all_stripes);

}  // namespace

std::mutex& fork_safe_mutex(const void* owner) {
  return striped_mutexes[Random(reinterpret_cast<uintptr_t>(owner)).bits(0) % striped_mutexes.size()];
}

}  // namespace plait
