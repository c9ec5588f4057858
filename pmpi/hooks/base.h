#ifndef MPIWATCH_PMPI_HOOKS_BASE_H_
#define MPIWATCH_PMPI_HOOKS_BASE_H_

#include "pmpi/abi.h"
#include "rank/recorder.h"

// A hook records one kind of call. Its constructor runs before the real call
// and `Done` after it. A hook reads no argument that MPI may ignore, and no
// result of a call that failed.

namespace mpiwatch::pmpi::hooks {

using rank::Call;

inline constexpr int kSuccess = 0;

struct Blocking {
  static bool Begin(Call& call, slot::CallId id, const void* frame,
                    const void* stack) {
    return call.Begin(id, frame, stack);
  }
  static void Done(Call& call, int) { call.End(); }
};

struct Polling {
  static bool Begin(Call& call, slot::CallId id, const void* frame,
                    const void* stack) {
    return call.BeginPoll(id, frame, stack);
  }
};

struct Plain : Blocking {
  explicit Plain(Call&) {}
};

}  // namespace mpiwatch::pmpi::hooks

#endif  // MPIWATCH_PMPI_HOOKS_BASE_H_
