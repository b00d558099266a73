#include "plait/frontends/data/io/child_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

#include "plait/graph/base/error.h"

namespace plait::reading {
namespace {

/// Calls `transfer(bytes done)` until it has moved `size` bytes or fails.
template <class F>
bool transfer_all(int64_t size, const F& transfer) {
  for (int64_t done = 0; done < size;) {
    const int64_t count = transfer(done);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    done += count;
  }
  return true;
}

}  // namespace

ChildProcess::ChildProcess(const std::filesystem::path& program, const std::string& argument) {
  // Unlike a pipe, a socket can be written to without the risk of SIGPIPE.
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail("cannot run ", program.string(), ": ", std::generic_category().message(errno));
  }
  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  posix_spawn_file_actions_adddup2(&streams, ends[1], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&streams, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&streams, STDERR_FILENO, "/dev/null", O_WRONLY, 0);

  // The child inherits no blocked or ignored signal, and its own process group keeps Ctrl-C from it.
  posix_spawnattr_t settings;
  posix_spawnattr_init(&settings);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&settings, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&settings, &signals);
  posix_spawnattr_setflags(&settings, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);

  const std::array<char*, 3> words = {const_cast<char*>(program.c_str()), const_cast<char*>(argument.c_str()), nullptr};
  const int error = posix_spawn(&id_, program.c_str(), &streams, &settings, words.data(), environ);
  posix_spawnattr_destroy(&settings);
  posix_spawn_file_actions_destroy(&streams);
  close(ends[1]);
  socket_ = ends[0];
  if (error != 0) {
    close(socket_);
    fail("cannot run ", program.string(), ": ", std::generic_category().message(error));
  }
}

ChildProcess::~ChildProcess() {
  shutdown(socket_, SHUT_RDWR);  // Closing is not enough if the host has forked in the meantime.
  close(socket_);
  while (waitpid(id_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

bool ChildProcess::send(const void* bytes, int64_t size) const {
  return transfer_all(size, [&](int64_t done) {
    return ::send(socket_, static_cast<const char*>(bytes) + done, size - done, MSG_NOSIGNAL);
  });
}

bool ChildProcess::receive(void* bytes, int64_t size) const {
  return transfer_all(size,
                      [&](int64_t done) { return recv(socket_, static_cast<char*>(bytes) + done, size - done, 0); });
}

}  // namespace plait::reading
