#ifndef MPIWATCH_USAGE_SAMPLER_H_
#define MPIWATCH_USAGE_SAMPLER_H_

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/node_record.h"
#include "probe/process.h"
#include "probe/topology.h"

namespace mpiwatch {

// One running rank or task at one moment. Counters are totals so far.
struct RankReading {
  int rank = 0;
  pid_t pid = 0;
  pid_t mpi_thread = 0;  // The thread that spent most time in MPI, or `pid`.
  pid_t watcher = 0;     // Our own thread.
  double wait_s = 0;     // That thread's time in MPI, with the current call.
  uint64_t calls = 0;    // Without failed polls.
  uint64_t failed_polls = 0;
  // All threads but our watcher. For a task, those of its process tree.
  std::vector<ThreadTimes> threads;
  int busiest_site = 0;  // As Window has it.
};

struct MemoryKills {
  uint64_t count = 0;       // By the kernel, in about the last minute.
  int64_t limit_bytes = 0;  // The job's cgroup limit, or 0.
};

// Turns readings of the node's ranks, and the node's own counters, into the
// usage part of a record. No method blocks: what might is read by threads
// in the background.
class UsageSampler {
 public:
  // `root` stands in for "/" in tests.
  explicit UsageSampler(const std::string& root = "");
  ~UsageSampler();

  // Reads the limits that a task inherits, as it may end before any sample.
  void DescribeTask(pid_t wrapper);
  // True until that reading has finished.
  bool Describing() const;

  // Accounts for the time since the previous sample, unless the job was
  // `suspended` in it. The first sample only notes starting values.
  void Sample(double elapsed_s, bool suspended,
              std::span<const RankReading> ranks);

  // A syscall sample reads, at a random moment, which system call a thread is
  // blocked in. These few ranks have lately slept enough to be worth sampling.
  std::vector<int> RanksToSampleSyscalls() const;
  // Records one syscall sample. `blocked` is null if no thread was blocked.
  void NoteSyscallSample(int rank, const std::optional<Blocked>& blocked);

  // Times a fixed piece of work, a few milliseconds long, on the ranks' CPUs.
  void ProbeCpu();

  // Those that were idle between the last two samples.
  const CpuList& free_cpus() const;

  MemoryKills ReadMemoryKills() const;
  // For MemoryIsNearlyFull, between samples that lie far apart.
  void RefreshHeldMemory();
  bool MemoryIsNearlyFull() const;
  bool has_gpus() const;
  bool has_used_gpus() const;

  // Sets `record.usage`, and the usage of each rank in `record.ranks`.
  void Fill(NodeRecord& record) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace mpiwatch

#endif  // MPIWATCH_USAGE_SAMPLER_H_
