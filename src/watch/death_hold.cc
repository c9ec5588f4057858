#include "watch/death_hold.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/deadlines.h"
#include "runtime/runtime.h"
#include "usage/budget.h"

namespace mpiwatch {

class DeathHold::PipeLock {
 public:
  PipeLock() {
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets_.data());
  }
  PipeLock(const PipeLock&) = delete;
  PipeLock& operator=(const PipeLock&) = delete;
  ~PipeLock() {
    for (const int socket : sockets_) close(socket);
  }

  // Returns once Unlock has been called, or if the pipe cannot be opened.
  void HoldUntilUnlocked(const std::string& pipe_path) const {
    const int pipe = open(pipe_path.c_str(), O_RDWR | O_CLOEXEC);
    if (pipe < 0) return;
    const int least_bytes = 1;
    setsockopt(sockets_[0], SOL_SOCKET, SO_SNDBUF, &least_bytes,
               sizeof least_bytes);
    while (send(sockets_[0], "x", 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1) {
    }
    if (write(pipe, "x", 1) == 1)
      splice(pipe, nullptr, sockets_[0], nullptr, 1, 0);
    close(pipe);
  }

  void Unlock() const { shutdown(sockets_[0], SHUT_RDWR); }

 private:
  std::array<int, 2> sockets_ = {-1, -1};
};

DeathHold::DeathHold(Watcher watcher, std::function<void()> ring)
    : watcher_(std::move(watcher)),
      lock_(std::make_shared<PipeLock>()),
      // The deadline runs here, so that it is kept even if the helper is stuck.
      listener_(watcher_.lives, [lock = lock_, ring = std::move(ring)] {
        ring();
        SystemRuntime().Sleep(deadline::kLongestDeathHold);
        lock->Unlock();
      }) {
  if (watcher_.pipe == 0 || !listener_.listens() || WatcherHasEnded()) return;
  Background<bool>().Start(
      [lock = lock_, path = absl::StrCat("/proc/", watcher_.pid, "/task/",
                                         watcher_.tid, "/fd/", watcher_.pipe)] {
        lock->HoldUntilUnlocked(path);
        return true;
      });
}

DeathHold::~DeathHold() {
  if (!kept_) Release();
}

bool DeathHold::WatcherHasEnded() const {
  return (*watcher_.lives & FUTEX_OWNER_DIED) != 0;
}

void DeathHold::Release() { lock_->Unlock(); }

}  // namespace mpiwatch
