#ifndef MPIWATCH_PROBE_LAUNCH_H_
#define MPIWATCH_PROBE_LAUNCH_H_

#include <sys/types.h>

#include "model/launch.h"

namespace mpiwatch {

// How the job was started, from our own environment, and from the command line
// of `process` and its ancestors: the launcher if it is known, else a rank. It
// may read the batch script and run `srun --version`, so it can block.
Launch ReadLaunch(pid_t process);

}  // namespace mpiwatch

#endif  // MPIWATCH_PROBE_LAUNCH_H_
