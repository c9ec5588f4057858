#include "usage/machine.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "model/rank_set.h"
#include "probe/files.h"
#include "probe/kept_files.h"

namespace mpiwatch {
namespace {

// A rank that the kernel kills for lack of memory ends within this time.
constexpr double kDyingSeconds = 60;
constexpr double kIdleShare = 0.9;
constexpr size_t kMostClocks = 8;
constexpr double kClockCoreShare = 0.0003;

double Increase(std::optional<double> before, std::optional<double> now) {
  return before && now ? std::max(0.0, *now - *before) : 0;
}

}  // namespace

MachineSampler::MachineSampler(std::string root)
    : root_(std::move(root)),
      first_paging_(ReadPagingCounts(root_)),
      paging_(first_paging_) {
  Follow(getpid());
}

void MachineSampler::Follow(pid_t pid) {
  std::vector<Cgroup> memory = FindCgroups(pid, "memory", root_);
  std::vector<Cgroup> cpu = FindCgroups(pid, "cpu", root_);
  if (memory.empty() && cpu.empty()) return;  // It may just have ended.
  memory_cgroups_ = std::move(memory);
  cpu_cgroups_ = std::move(cpu);
  limit_ = ReadMemoryLimit(memory_cgroups_);
  // Note the quota even if it is never reached: the rules ask whether most
  // nodes have the same one.
  quota_cpus_ = 0;
  for (const Cgroup& cgroup : cpu_cgroups_) {
    const double quota = ReadQuotaCpus(cgroup);
    if (quota > 0 && (quota_cpus_ == 0 || quota < quota_cpus_)) {
      quota_cpus_ = quota;
      quota_cgroup_ = cgroup.name;
    }
  }
}

double MachineSampler::SampleThrottling() {
  double most_s = 0;
  for (const Cgroup& cgroup : cpu_cgroups_) {
    const std::optional<double> total_s = ReadThrottledSeconds(cgroup);
    if (!total_s) continue;
    double& last_s =
        throttled_s_.try_emplace(cgroup.name, *total_s).first->second;
    const double more_s = *total_s - std::exchange(last_s, *total_s);
    if (more_s <= most_s) continue;
    most_s = more_s;
    if (const double quota = ReadQuotaCpus(cgroup); quota > 0) {
      quota_cpus_ = quota;
      quota_cgroup_ = cgroup.name;
    }
  }
  // A cgroup namespace hides the parents, and with them their quotas.
  for (const Cgroup& cgroup : cpu_cgroups_) {
    const std::optional<double> total_s =
        ReadThrottledSeconds(cgroup, Quotas::kParentsToo);
    if (!total_s) continue;
    double& last_s =
        throttled_s_.try_emplace(cgroup.name + " and its parents", *total_s)
            .first->second;
    return std::max(most_s, *total_s - std::exchange(last_s, *total_s));
  }
  return most_s;
}

NodeInterval MachineSampler::SampleCpus(double seconds) {
  NodeInterval interval{.seconds = seconds, .throttled_s = SampleThrottling()};
  std::map<int, CpuTimes> now = ParseCpuTimes(RereadText(root_ + "/proc/stat"));
  for (const auto& [cpu, times] : now) {
    const auto before = cpu_times_.find(cpu);
    if (before == cpu_times_.end()) continue;
    interval.cpus[cpu] = {
        .idle_s = Increase(before->second.idle_s, times.idle_s),
        .stolen_s = Increase(before->second.stolen_s, times.stolen_s)};
    idle_s_[cpu] += interval.cpus[cpu].idle_s;
  }
  if (!interval.cpus.empty()) watched_s_ += seconds;
  cpu_times_ = std::move(now);
  return interval;
}

MemoryInterval MachineSampler::SampleMemory(double elapsed_s,
                                            const std::set<pid_t>& job) {
  const MemoryLimit old_limit =
      std::exchange(limit_, ReadMemoryLimit(memory_cgroups_));
  const std::optional<PagingCounts> before =
      std::exchange(paging_, ReadPagingCounts(root_));
  const int64_t hits = std::max(int64_t{0}, limit_.hits - old_limit.hits);
  limit_hits_ += hits;
  MemoryInterval interval{.stalled_s =
                              Increase(old_limit.stalled_s, limit_.stalled_s)};
  if (!before || !paging_ || !first_paging_) return interval;
  if (paging_->kills > before->kills) last_kill_s_ = elapsed_s;
  if (elapsed_s - last_kill_s_ > kDyingSeconds)
    past_kills_ = paging_->kills - first_paging_->kills;
  // Major faults mean a shortage only with a second sign: swapping, or pressure
  // stalls. Where the kernel counts no stalls, hits of the limit must do. The
  // file cache alone fills any limit, so the same pages must also come back.
  const bool rereads = paging_->refaults - before->refaults >=
                       paging_->major_faults - before->major_faults;
  interval.paging = paging_->major_faults > before->major_faults &&
                    (paging_->pages_swapped_in > before->pages_swapped_in ||
                     Increase(before->stalled_s, paging_->stalled_s) > 0 ||
                     (hits > 0 && rereads && !paging_->stalled_s));
  if (!interval.paging && interval.stalled_s <= 0) return interval;
  memory_ = {
      .major_faults = paging_->major_faults - first_paging_->major_faults,
      .pages_swapped_in =
          paging_->pages_swapped_in - first_paging_->pages_swapped_in,
      .limit_hits = limit_hits_,
      .limit_bytes = limit_.bytes,
      .total_bytes = ReadMemoryBytes("MemTotal", root_).value_or(0),
      .available_bytes = ReadMemoryBytes("MemAvailable", root_).value_or(0)};
  for (const pid_t pid : job) {
    const std::string status =
        ReadText(absl::StrCat(root_, "/proc/", pid, "/status"));
    memory_.resident_bytes += 1024 * FindNumber(status, "VmRSS").value_or(0);
  }
  return interval;
}

void MachineSampler::SampleClocks(double elapsed_s, const CpuList& busy,
                                  Window& interval) {
  if (const std::optional<Clocks> clocks = clocks_.Take()) {
    clock_mhz_ = clocks->slowest_mhz;
    next_clocks_s_ += clocks->cost_s / kClockCoreShare;
    for (const auto& [cpu, events] : clocks->thermal_events) {
      int64_t& last = thermal_events_.try_emplace(cpu, events).first->second;
      interval.thermal_events =
          std::max(interval.thermal_events,
                   static_cast<double>(events - std::exchange(last, events)));
    }
  }
  if (busy.empty() || !HasClock(busy[0], root_)) return;
  interval.clock_mhz = clock_mhz_;
  if (clocks_.running() || elapsed_s < next_clocks_s_) return;
  next_clocks_s_ = elapsed_s;
  clocks_.Start([busy, root = root_] { return ReadClocks(busy, root); });
}

// Some drivers ask the CPU itself or the firmware, and wait for the answer.
MachineSampler::Clocks MachineSampler::ReadClocks(const CpuList& busy,
                                                  const std::string& root) {
  Clocks clocks;
  const size_t count = std::min(busy.size(), kMostClocks);
  for (size_t i = 0; i < count; ++i) {
    const int cpu = busy[i * busy.size() / count];
    const double mhz = ReadClockMhz(cpu, root).value_or(0);
    if (mhz > 0 && (clocks.slowest_mhz == 0 || mhz < clocks.slowest_mhz))
      clocks.slowest_mhz = mhz;
    if (const std::optional<int64_t> events = ReadThermalEvents(cpu, root))
      clocks.thermal_events[cpu] = *events;
  }
  clocks.cost_s = ThreadCpuSeconds();
  return clocks;
}

MemoryKills MachineSampler::ReadMemoryKills() const {
  // The node's count includes kills at a cgroup's limit, and unlike the
  // cgroup's own it is still there when the scheduler has removed that.
  const std::optional<PagingCounts> now = ReadPagingCounts(root_);
  return {
      .count = static_cast<uint64_t>(
          now && first_paging_ ? now->kills - first_paging_->kills - past_kills_
                               : 0),
      .limit_bytes = limit_.bytes};
}

void MachineSampler::Fill(const CpuList& allowed, NodeUsage& usage) const {
  CpuList idle;
  for (const auto& [cpu, seconds] : idle_s_) {
    if (watched_s_ > 0 && seconds >= kIdleShare * watched_s_ &&
        std::ranges::binary_search(allowed, cpu)) {
      idle.push_back(cpu);
    }
  }
  usage.allowed_cpus = FormatRanks(allowed);
  usage.idle_cpus = FormatRanks(idle);
  usage.quota_cpus = quota_cpus_;
  usage.quota_cgroup = quota_cgroup_;
  usage.memory = memory_;
  usage.held_memory = held_memory();
  if (cpu_times_.empty()) usage.unmeasured.emplace_back("idle and stolen time");
  if (cpu_cgroups_.empty()) usage.unmeasured.emplace_back("CPU quota");
  if (memory_cgroups_.empty()) usage.unmeasured.emplace_back("memory limit");
  if (!paging_) usage.unmeasured.emplace_back("paging");
  if (!HasClock(allowed.empty() ? 0 : allowed[0], root_))
    usage.unmeasured.emplace_back("CPU clock");
}

}  // namespace mpiwatch
