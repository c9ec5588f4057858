#ifndef MPIWATCH_BASE_SHARED_H_
#define MPIWATCH_BASE_SHARED_H_

#include <atomic>
#include <cstdint>
#include <type_traits>

namespace mpiwatch::base {

// A value that one thread writes and another process reads, with no ordering.
// Each access is an ordinary load or store, so it costs the hot path nothing.
// All zero bytes are a valid state: shared memory is never constructed.
template <typename T>
class Shared {
 public:
  Shared() = default;
  Shared(const Shared& other) : value_(other.get()) {}
  Shared& operator=(const Shared& other) {
    return *this = other.get();
  }  // NOLINT
  Shared& operator=(T value) {
    __atomic_store(&value_, &value, __ATOMIC_RELAXED);
    return *this;
  }
  T get() const { return Load<__ATOMIC_RELAXED>(); }
  operator T() const { return get(); }  // NOLINT(google-explicit-constructor)

  // For a value with one writer.
  void operator+=(T more) { *this = static_cast<T>(get() + more); }

  // For a value with several writers. Returns the previous value.
  T AddAtomically(T more) {
    return __atomic_fetch_add(&value_, more, __ATOMIC_RELAXED);
  }
  bool Replace(T expected, T value) {
    return __atomic_compare_exchange(&value_, &expected, &value, false,
                                     __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
  }
  // Likewise. It writes nothing if they are set already.
  void SetBits(T bits) {
    for (T seen = get(); (seen & bits) != bits; seen = get())
      Replace(seen, seen | bits);
  }

  // Release and acquire: a reader that sees the published value also sees the
  // plain data that was written before it.
  void Publish(T value) { __atomic_store(&value_, &value, __ATOMIC_RELEASE); }
  T Acquire() const { return Load<__ATOMIC_ACQUIRE>(); }

 private:
  template <int kOrder>
  T Load() const {
    if constexpr (std::is_same_v<T, bool>) {
      // A stray write may have left any byte here, which no bool may hold.
      return __atomic_load_n(reinterpret_cast<const unsigned char*>(&value_),
                             kOrder) != 0;
    } else {
      T value;
      __atomic_load(&value_, &value, kOrder);
      return value;
    }
  }

  T value_;
};

// A word on which a thread of another process can sleep.
using Futex = std::atomic<uint32_t>;

// These three are safe in a signal handler.
void Wake(Futex& futex);
// Returns when woken, if the word is not `seen`, or after `most_ns`.
void Sleep(Futex& futex, uint32_t seen, int64_t most_ns);
int64_t NowNs(int clock = /*CLOCK_MONOTONIC*/ 1);

inline constexpr int64_t kMillisecondNs = 1'000'000;
inline constexpr int64_t kSecondNs = 1'000'000'000;

}  // namespace mpiwatch::base

#endif  // MPIWATCH_BASE_SHARED_H_
