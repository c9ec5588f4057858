#ifndef MPIWATCH_NODE_CHECK_H_
#define MPIWATCH_NODE_CHECK_H_

#include <sys/types.h>

#include <vector>

#include "model/usage.h"

// `mpiwatch check` is an ordinary watched task whose command is a fixed
// workload. The workload leaves its timings in a file in memory, which the
// task holds open, and which the helper finds among its descriptors.

namespace mpiwatch {

// Runs the workload as a watched task. Returns the exit status.
int RunCheck();

// `mpiwatch probes`, the workload: the working directory's file system, memory,
// and every allowed CPU, in about five seconds.
int RunCheckProbes();

// The helper's hold on a check's timings. It outlasts the task.
class CheckResults {
 public:
  // Finds nothing, and stays empty, unless `task` is a check.
  explicit CheckResults(pid_t task);
  ~CheckResults();
  CheckResults(const CheckResults&) = delete;
  CheckResults& operator=(const CheckResults&) = delete;

  // The probes that have finished so far.
  std::vector<Probe> Read() const;

 private:
  int file_ = -1;
};

}  // namespace mpiwatch

#endif  // MPIWATCH_NODE_CHECK_H_
