#ifndef MPIWATCH_PROBE_PROCESS_H_
#define MPIWATCH_PROBE_PROCESS_H_

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

// Processes and threads, from /proc. Null or empty means gone or unreadable.

namespace mpiwatch {

struct ProcessStat {
  std::string name;
  char state = '?';
  pid_t parent = 0;
  pid_t group = 0;
  int threads = 0;
  uint64_t start_time = 0;  // Tells a process from a later one with its pid.
  uint64_t major_faults = 0;
  double cpu_s = 0;
  double children_cpu_s = 0;     // Of those that it has waited for.
  uint64_t children_faults = 0;  // Grows with each of them.
  int last_cpu = -1;
  bool kernel_thread = false;
  int wait_status = 0;  // Of one that is ending, as `waitpid` will give it.
};
std::optional<ProcessStat> ParseProcessStat(absl::string_view text);
std::optional<ProcessStat> ReadProcessStat(pid_t pid);
std::optional<ProcessStat> ReadThreadStat(pid_t pid, pid_t tid);

struct ThreadTimes {
  pid_t pid = 0;
  pid_t tid = 0;
  double cpu_s = 0;
  std::optional<double> run_queue_s;  // Some kernels do not count it.
  uint64_t switches = 0;  // Stands still while the thread does not wake.
  std::optional<uint64_t> sleeps;  // Filled in by ReadThreadSleeps.
};
// Null also where the kernel keeps no such counts and prints zeros.
std::optional<ThreadTimes> ParseSchedStat(absl::string_view text);
// One small read for each thread.
std::vector<ThreadTimes> ReadThreadTimes(pid_t pid);
std::vector<ThreadTimes> ReadMainThreadTimes(pid_t pid);
// The same for a rank, through probe/kept_files.h.
std::vector<ThreadTimes> RereadMainThreadTimes(pid_t pid);

// Of all its threads, also those that have ended. It opens no file.
std::optional<double> ReadCpuSeconds(pid_t pid);
// What the kernel holds against `ulimit -t`: a whole tick for each that finds
// the process running. On a shared CPU that can be far from the time it ran.
std::optional<double> ReadChargedCpuSeconds(pid_t pid);

// Every process that we may see.
std::vector<pid_t> ListProcesses();

std::vector<pid_t> ListThreads(pid_t pid);

// The inode of its pid namespace, and a thread's id in there. 0 if unknown.
uint64_t ReadPidNamespace(pid_t pid);
pid_t ReadInnermostId(pid_t pid, pid_t tid);

// Whether SIGKILL has been sent to the process as a whole.
bool HasPendingKill(pid_t pid);

// Children, their children and so on, parents first; at most 256.
std::vector<pid_t> ReadDescendants(pid_t pid);

// The parent, its parent and so on.
std::vector<pid_t> ReadAncestors(pid_t pid);

// Where the descriptors point: "/data/mesh.h5", "socket:[4711]".
std::vector<std::string> ReadDescriptorTargets(pid_t pid);

// Bytes that the process has passed to read and write calls.
struct IoBytes {
  uint64_t all = 0;
  uint64_t written = 0;
  uint64_t writes = 0;  // Calls.
};
IoBytes ReadIoBytes(pid_t pid);
// The same for a rank, less its watcher's, through probe/kept_files.h.
IoBytes RereadIoBytes(pid_t pid, pid_t watcher);
// What its living threads have read and written. Unlike the figure above, that
// leaves out the children that it has waited for.
uint64_t ReadIoOfThreads(pid_t pid, pid_t without_thread);

// The kernel function in which a thread sleeps.
std::string ReadWaitChannel(pid_t pid, pid_t tid);

// How often it has given up its CPU to wait. sched_yield does not count.
std::optional<uint64_t> ReadThreadSleeps(pid_t pid, pid_t tid);

bool ThreadBlocksSignal(pid_t pid, pid_t tid, int signal_number);

}  // namespace mpiwatch

#endif  // MPIWATCH_PROBE_PROCESS_H_
