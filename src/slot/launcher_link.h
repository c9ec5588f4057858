#ifndef MPIWATCH_SLOT_LAUNCHER_LINK_H_
#define MPIWATCH_SLOT_LAUNCHER_LINK_H_

#include <sys/types.h>

#include <cstdint>

#include "slot/shared.h"

namespace mpiwatch::slot {

// Memory that the launcher shares with its monitor. A pipe would not do:
// launchers close descriptors that they do not know, or pass them to ranks.
struct LauncherLink {
  pid_t launcher;
  int32_t exit_status;
  Futex exited;
  Futex reported;
  Shared<pid_t> monitor;
};

// The longest that the launcher's exit waits for the report.
inline constexpr int64_t kLauncherHoldNs = 5 * kSecondNs;

}  // namespace mpiwatch::slot

#endif  // MPIWATCH_SLOT_LAUNCHER_LINK_H_
