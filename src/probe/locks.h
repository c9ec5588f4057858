#ifndef MPIWATCH_PROBE_LOCKS_H_
#define MPIWATCH_PROBE_LOCKS_H_

#include <sys/types.h>

#include <optional>

#include "absl/strings/string_view.h"

namespace mpiwatch {

// The process that holds the file lock for which `waiter` is queued, given the
// text of /proc/locks. A holder on another node is not listed there.
std::optional<pid_t> FindLockHolder(absl::string_view locks, pid_t waiter);

}  // namespace mpiwatch

#endif  // MPIWATCH_PROBE_LOCKS_H_
