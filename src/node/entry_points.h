#ifndef MPIWATCH_NODE_ENTRY_POINTS_H_
#define MPIWATCH_NODE_ENTRY_POINTS_H_

#include <string>
#include <vector>

// The long-running roles of the program. Each returns its exit status.

namespace mpiwatch {

// `mpiwatch helper NODE_DIRECTORY`, which a node's first rank starts.
int RunHelper(const std::string& node_directory);

// `mpiwatch monitor`, which the launcher starts.
int RunLaunchMonitor();

// `mpiwatch exec -- COMMAND...`. If its command succeeds, the launch's first
// task exits with what `judge` makes of the job directory.
int RunTask(const std::vector<std::string>& command,
            int (*judge)(const std::string& job_directory) = nullptr);

}  // namespace mpiwatch

#endif  // MPIWATCH_NODE_ENTRY_POINTS_H_
