#include "watch/futex_listener.h"

#include <utility>

#include "usage/budget.h"

namespace mpiwatch {

FutexListener::FutexListener(std::shared_ptr<base::Futex> word,
                             std::function<void()> ring)
    : word_(std::move(word)) {
  Background<bool> thread;
  thread.Start([word = word_, stopped = stopped_, ring = std::move(ring),
                seen = word_->load()]() mutable {
    // The destructor may wake us just before we sleep.
    constexpr int64_t kLongestSleepNs = 60 * base::kSecondNs;
    while (!*stopped) {
      base::Sleep(*word, seen, kLongestSleepNs);
      const uint32_t now = word->load();
      if (std::exchange(seen, now) != now) ring();
    }
    return true;
  });
  listens_ = thread.running();
}

FutexListener::~FutexListener() {
  *stopped_ = true;
  base::Wake(*word_);
}

}  // namespace mpiwatch
