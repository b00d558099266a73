#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <string>

namespace plait::reading {

/// A program that runs beside this one, with its standard input and output connected to this object.
///
/// It is safe in a host with threads and signal handlers of its own: the host is not forked, no handler or mask is
/// changed, and no signal is sent, so it does not matter who reaps the child. The program must end by itself once its
/// input is closed.
class ChildProcess {
 public:
  ChildProcess(const std::filesystem::path& program, const std::string& argument);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  /// These transfer all the bytes, or return false because the child has ended.
  bool send(const void* bytes, int64_t size) const;
  bool receive(void* bytes, int64_t size) const;

 private:
  int socket_ = -1;
  pid_t id_ = 0;
};

}  // namespace plait::reading
