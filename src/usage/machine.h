#ifndef MPIWATCH_USAGE_MACHINE_H_
#define MPIWATCH_USAGE_MACHINE_H_

#include <sys/types.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/usage.h"
#include "probe/cgroups.h"
#include "probe/counters.h"
#include "usage/accounting.h"
#include "usage/budget.h"
#include "usage/sampler.h"

namespace mpiwatch {

struct MemoryInterval {
  // Pages are being read back because memory is short, and not merely because
  // a program maps a file for the first time.
  bool paging = false;
  double stalled_s = 0;  // Under the job's own limit.
};

// The node's counters for CPUs, quotas, clocks and memory. Each Sample method
// returns the change since it was last called.
class MachineSampler {
 public:
  explicit MachineSampler(std::string root);

  // From now on, reads the cgroups of this process.
  void Follow(pid_t pid);

  NodeInterval SampleCpus(double seconds);
  MemoryInterval SampleMemory(double elapsed_s, const std::set<pid_t>& job);
  void SampleClocks(double elapsed_s, const CpuList& busy, Window& interval);

  void RefreshHeldMemory() {
    if (limit_.bytes > 0)
      limit_.held_bytes = ReadMemoryLimit(memory_cgroups_).held_bytes;
  }
  MemoryKills ReadMemoryKills() const;
  HeldMemory held_memory() const {
    return {limit_.held_bytes, limit_.held_bytes > 0 ? limit_.bytes : 0};
  }
  void Fill(const CpuList& allowed, NodeUsage& usage) const;

 private:
  struct Clocks {
    double slowest_mhz = 0;
    std::map<int, int64_t> thermal_events;  // By CPU.
    double cost_s = 0;
  };

  double SampleThrottling();
  static Clocks ReadClocks(const CpuList& busy, const std::string& root);

  std::string root_;
  std::vector<Cgroup> cpu_cgroups_;
  std::vector<Cgroup> memory_cgroups_;
  std::map<std::string, double> throttled_s_;  // By cgroup.
  double quota_cpus_ = 0;
  std::string quota_cgroup_;

  std::map<int, CpuTimes> cpu_times_;
  std::map<int, double> idle_s_;
  double watched_s_ = 0;

  std::optional<PagingCounts> first_paging_;
  std::optional<PagingCounts> paging_;
  double last_kill_s_ = 0;
  int64_t past_kills_ = 0;  // Too long ago to explain a death now.
  MemoryLimit limit_;
  int64_t limit_hits_ = 0;
  MemoryUsage memory_;

  std::map<int, int64_t> thermal_events_;
  double clock_mhz_ = 0;
  Background<Clocks> clocks_;
  double next_clocks_s_ = 0;
};

}  // namespace mpiwatch

#endif  // MPIWATCH_USAGE_MACHINE_H_
