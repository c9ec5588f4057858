#ifndef MPIWATCH_WATCH_DEATH_HOLD_H_
#define MPIWATCH_WATCH_DEATH_HOLD_H_

#include <sys/types.h>

#include <functional>
#include <memory>

#include "base/shared.h"
#include "watch/futex_listener.h"

// Slurm kills the helper as soon as it has reaped a node's last rank. If the
// death is not saved by then, the node looks frozen. A rank that gets SIGKILL
// cannot wait for the helper, so the kernel is made to wait.
//
// A process is not reaped until each of its threads has closed its files. To
// close a pipe takes the pipe's lock (fs/pipe.c), and a splice keeps that lock
// while its socket is full (fs/splice.c). Any signal that stops or kills the
// helper frees the lock. A kernel that locks otherwise merely holds nothing.

namespace mpiwatch {

class DeathHold {
 public:
  struct Watcher {
    pid_t pid = 0;
    pid_t tid = 0;
    int pipe = 0;  // One that the program does not have, or 0 to hold nothing.
    std::shared_ptr<base::Futex> lives;  // The kernel marks it at the end.
  };

  // Calls `ring`, from another thread, when the rank's watcher ends. That end
  // is then held up until Release, for at most kLongestDeathHold.
  DeathHold(Watcher watcher, std::function<void()> ring);
  DeathHold(const DeathHold&) = delete;
  DeathHold& operator=(const DeathHold&) = delete;
  ~DeathHold();

  pid_t watcher() const { return watcher_.tid; }
  bool WatcherHasEnded() const;

  void Release();

  // The hold then outlasts this object. The helper must be about to exit.
  void KeepUntilExit() { kept_ = true; }

 private:
  class PipeLock;

  Watcher watcher_;
  std::shared_ptr<PipeLock> lock_;
  FutexListener listener_;
  bool kept_ = false;
};

}  // namespace mpiwatch

#endif  // MPIWATCH_WATCH_DEATH_HOLD_H_
