#ifndef MPIWATCH_SLOT_CALLS_H_
#define MPIWATCH_SLOT_CALLS_H_

#include <cstdint>
#include <iterator>

#include "call_traits.h"  // Generated from pmpi/calls.txt.

namespace mpiwatch::slot {

// Which fields of a slot say what a thread in this call waits for.
enum class Awaits : uint8_t {
  kNothing,      // Nothing that we can name.
  kCollective,   // Thread::comm.
  kSend,         // Thread::comm and send.
  kReceive,      // Thread::comm and receive.
  kExchange,     // Thread::comm, send and receive.
  kTarget,       // Thread::comm, a window, and send.peer.
  kAllRequests,  // The requests that it has marked.
  kAnyRequest,
};

struct CallInfo {
  char name[40];  // A pointer would cost every process a relocation.
  Awaits awaits;
  bool polls;
  CallTraits traits;
};

inline constexpr CallInfo kCalls[] = {
#include "call_ids.inc"
};
inline constexpr int kCallCount = std::size(kCalls);

using CallId = uint16_t;  // An index into kCalls.

}  // namespace mpiwatch::slot

#endif  // MPIWATCH_SLOT_CALLS_H_
