#ifndef MPIWATCH_MODEL_USAGE_H_
#define MPIWATCH_MODEL_USAGE_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "model/fields.h"

// How ranks used their node: what the rules for slow jobs read.

namespace mpiwatch {

// A node keeps at most this many windows. When they are full, neighbours merge
// and the width doubles.
inline constexpr int kMostWindows = 32;
inline constexpr double kFirstWindowSeconds = 0.5;

// Ranks of one node over one stretch of time. Times are seconds for each rank.
struct Window {
  double seconds = 0;  // Watched: less than the width if new or suspended.
  double mean_wait_s = 0;
  double least_wait_s = 0;   // Of the rank that waited least,
  int least_wait_rank = -1;  // which is this one.
  MPIWATCH_FIELDS(seconds, mean_wait_s, least_wait_s, least_wait_rank)
};

// Threads of one rank that have the same CPU mask and are alike busy or idle.
struct ThreadGroup {
  int threads = 1;
  std::string cpus;  // The kernel's numbers, as ParseRanks reads them.
  bool busy = true;
  double cpu_s = 0;
  double run_queue_s = 0;
  MPIWATCH_FIELDS(threads, cpus, busy, cpu_s, run_queue_s)
};

struct RankUsage {
  double seconds = 0;  // Watched, from MPI_Init to MPI_Finalize.
  double wait_s = 0;   // In MPI, or asleep between failed polls.
  std::vector<ThreadGroup> threads;
  MPIWATCH_FIELDS(seconds, wait_s, threads)
};

struct Cpu {
  int cpu = 0;  // The kernel's number.
  int core = 0;
  int socket = 0;
  int numa = 0;
  MPIWATCH_FIELDS(cpu, core, socket, numa)
};

struct NodeUsage {
  double window_s = kFirstWindowSeconds;  // Window i begins at i * window_s.
  std::vector<Window> windows;
  std::vector<Cpu> cpus;  // All of the node's, from hwloc.
  // What should be the same on like nodes, such as "kernel" or "mtu eth0".
  std::map<std::string, std::string> facts;
  MPIWATCH_FIELDS(window_s, windows, cpus, facts)
};

}  // namespace mpiwatch

#endif  // MPIWATCH_MODEL_USAGE_H_
