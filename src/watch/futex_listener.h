#ifndef MPIWATCH_WATCH_FUTEX_LISTENER_H_
#define MPIWATCH_WATCH_FUTEX_LISTENER_H_

#include <atomic>
#include <functional>
#include <memory>

#include "base/shared.h"

namespace mpiwatch {

// Calls `ring` from a thread of its own when a word in a slot changes, as
// `poll` cannot wait for a futex. At the limit on threads it does nothing, and
// the change is seen at the next look.
class FutexListener {
 public:
  FutexListener(std::shared_ptr<base::Futex> word, std::function<void()> ring);
  FutexListener(const FutexListener&) = delete;
  FutexListener& operator=(const FutexListener&) = delete;
  ~FutexListener();

  bool listens() const { return listens_; }

 private:
  std::shared_ptr<base::Futex> word_;
  std::shared_ptr<std::atomic<bool>> stopped_ =
      std::make_shared<std::atomic<bool>>();
  bool listens_ = false;
};

}  // namespace mpiwatch

#endif  // MPIWATCH_WATCH_FUTEX_LISTENER_H_
