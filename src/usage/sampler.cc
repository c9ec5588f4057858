#include "usage/sampler.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "base/clock.h"
#include "gpu/probe_link.h"
#include "model/rank_set.h"
#include "probe/cpu_speed.h"
#include "usage/accounting.h"
#include "usage/check_results.h"
#include "usage/gpus.h"
#include "usage/inventory.h"
#include "usage/machine.h"
#include "usage/neighbours.h"
#include "usage/network.h"
#include "usage/ranks.h"
#include "usage/windows.h"

namespace mpiwatch {
namespace {

constexpr size_t kMostSyscallSampledRanks = 4;
constexpr double kAsleepShareForSyscallSamples = 0.03;
constexpr size_t kMostFilesRemembered = 64;
constexpr size_t kMostFilesNamed = 3;
constexpr size_t kMostCrowdings = 16;
constexpr size_t kMostProbedCpus = 8;
constexpr size_t kMostProbes = 8;
// Links and sockets are surveyed at doubling intervals up to this.
constexpr double kLongestSurveySeconds = 30;

template <typename Map, typename Weight>
void DropLightest(Map& map, size_t most, Weight weight) {
  if (map.size() < most) return;
  map.erase(std::ranges::min_element(
      map, {}, [&](const auto& entry) { return weight(entry.second); }));
}

CpuList FindFreeCpus(const NodeInterval& interval) {
  constexpr double kLeastIdleShare = 0.8;
  CpuList free;
  for (const auto& [cpu, times] : interval.cpus) {
    if (times.idle_s >= kLeastIdleShare * interval.seconds) free.push_back(cpu);
  }
  return free;
}

// The event that tells why a rank failed may come until its process is gone.
bool HasFinished(const NodeRecord& record) {
  return std::ranges::all_of(record.ranks, [&](const RankRecord& rank) {
    return rank.phase == Phase::kFinalized ||
           (rank.ending && (rank.ending->gone || record.tasks));
  });
}

}  // namespace

struct UsageSampler::State {
  explicit State(const std::string& root)
      : machine(root), network(root), inventory(root), gpu_probe(root) {}

  void Survey(std::span<const RankReading> readings);
  void Account(double from_s, std::span<const RankReading> readings,
               const std::vector<ThreadInterval>& threads, Window interval,
               const NodeInterval& cpus, const MemoryInterval& memory);
  // The ranks that still run, by descending `weight`.
  std::vector<int> RunningRanks(double (RankTracker::*weight)() const) const;

  MachineSampler machine;
  NetworkSampler network;
  NeighbourSampler neighbours;
  Inventory inventory;
  GpuProbeLink gpu_probe;
  GpuLedger gpus{ReadGpuEnvironment(), base::Now()};
  UsageWindows windows;
  std::map<int, RankTracker> ranks;
  std::vector<int> running;
  CpuList free_cpus;
  std::set<pid_t> job_processes;
  std::map<Crowding, double> crowded_s;
  std::map<std::string, SlowFile> files;
  std::vector<Probe> probes;
  std::optional<CheckResults> check;
  Ration io_ration{0.0002};
  double elapsed_s = 0;
  double next_survey_s = 0;
  size_t samples = 0;
  size_t placements = 0;
  bool has_task = false;
  bool has_gpus = false;
  bool has_used_gpus = false;
};

void UsageSampler::State::Survey(std::span<const RankReading> readings) {
  const bool first = next_survey_s == 0;
  next_survey_s = elapsed_s + std::clamp(elapsed_s, 0.1, kLongestSurveySeconds);
  inventory.Collect();
  if (first) {
    machine.Follow(readings[0].pid);
    inventory.Describe(readings[0].pid, Inventory::Libraries::kToo);
    check.emplace(readings[0].pid);
  }
  // A task's first process is our own wrapper, so describe its busiest too.
  const auto busiest =
      std::ranges::max_element(readings[0].threads, {}, &ThreadTimes::cpu_s);
  if (busiest != readings[0].threads.end() && busiest->pid > 0)
    inventory.Describe(busiest->pid, Inventory::Libraries::kToo);
  std::vector<pid_t> pids;
  for (const RankReading& reading : readings) pids.push_back(reading.pid);
  network.Survey(pids);
}

void UsageSampler::State::Account(double from_s,
                                  std::span<const RankReading> readings,
                                  const std::vector<ThreadInterval>& threads,
                                  Window interval, const NodeInterval& cpus,
                                  const MemoryInterval& memory) {
  const CpuAccount account = AccountForCpus(threads, cpus);
  std::map<int, Delays> delays;
  std::set<int> busy_cpus;
  for (size_t i = 0; i < threads.size(); ++i) {
    // A rank is delayed as much as its most delayed thread.
    Delays& worst = delays[threads[i].rank];
    for (const auto cause : kDelayCauses) {
      worst.*cause = std::max(worst.*cause, account.delays[i].*cause);
    }
  }
  // Read the clocks of busy CPUs only: an idle CPU slows down harmlessly.
  for (const ThreadInterval& thread : threads) {
    if (thread.cpu_s < cpus.seconds / 2) continue;
    for (const int cpu : thread.cpus) {
      const auto times = cpus.cpus.find(cpu);
      if (times != cpus.cpus.end() &&
          times->second.idle_s < cpus.seconds / 20) {
        busy_cpus.insert(cpu);
      }
    }
  }
  machine.SampleClocks(elapsed_s, {busy_cpus.begin(), busy_cpus.end()},
                       interval);
  TimesByRank times;
  for (const RankReading& reading : readings) {
    times[reading.rank] =
        ranks[reading.rank].Settle(reading, delays[reading.rank], memory);
  }
  windows.Add(from_s, elapsed_s, interval, times);
  if (account.crowding.threads > 0) {
    DropLightest(crowded_s, kMostCrowdings, std::identity());
    crowded_s[account.crowding] += cpus.seconds;
  }
  if (!account.contended_cpus.empty()) {
    neighbours.Sample(elapsed_s, account.contended_cpus, job_processes);
  }
}

std::vector<int> UsageSampler::State::RunningRanks(
    double (RankTracker::*weight)() const) const {
  std::vector<int> sorted = running;
  std::ranges::stable_sort(sorted, std::greater(), [&](int rank) {
    return (ranks.at(rank).*weight)();
  });
  return sorted;
}

UsageSampler::UsageSampler(const std::string& root)
    : state_(std::make_unique<State>(root)) {}

UsageSampler::~UsageSampler() = default;

void UsageSampler::DescribeTask(pid_t wrapper) {
  if (!std::exchange(state_->has_task, true))
    state_->inventory.Describe(wrapper, Inventory::Libraries::kNot);
}

bool UsageSampler::Describing() const {
  state_->inventory.Collect();
  return state_->has_task && state_->inventory.reading();
}

void UsageSampler::Sample(double elapsed_s, bool suspended,
                          std::span<const RankReading> ranks) {
  State& state = *state_;
  if (ranks.empty() || (state.samples > 0 && elapsed_s <= state.elapsed_s)) {
    return;
  }
  const double from_s = std::exchange(state.elapsed_s, elapsed_s);
  const bool counted = state.samples++ > 0 && !suspended;
  const double seconds = elapsed_s - from_s;
  state.running.clear();
  state.job_processes.clear();
  std::vector<ThreadInterval> threads;
  for (const RankReading& reading : ranks) {
    state.running.push_back(reading.rank);
    state.ranks[reading.rank].Advance(reading, counted ? seconds : 0, threads);
    for (const ThreadTimes& thread : reading.threads) {
      state.job_processes.insert(thread.pid);
    }
  }
  if (elapsed_s >= state.next_survey_s) state.Survey(ranks);
  state.io_ration.Spend(elapsed_s, [&] {
    for (const RankReading& reading : ranks)
      state.ranks[reading.rank].CountIo(reading);
  });
  const NodeInterval cpus = state.machine.SampleCpus(seconds);
  if (counted) state.free_cpus = FindFreeCpus(cpus);
  const MemoryInterval memory =
      state.machine.SampleMemory(elapsed_s, state.job_processes);
  Window interval{.seconds = seconds, .busiest_site = ranks[0].busiest_site};
  state.network.Sample(elapsed_s, interval);
  state.gpu_probe.Start();
  interval.gpus = state.gpus.Sample(state.gpu_probe.Latest(), elapsed_s,
                                    counted ? seconds : 0, ranks);
  state.has_gpus |= !interval.gpus.empty();
  state.has_used_gpus |= std::ranges::any_of(
      interval.gpus, [](const GpuWindow& gpu) { return gpu.used_s > 0; });
  if (counted) state.Account(from_s, ranks, threads, interval, cpus, memory);

  state.inventory.Collect();
  // Memory is located for one rank at a time. Stepping through the ranks by a
  // prime soon reaches one on each CPU socket.
  const RankReading& next = ranks[state.placements * 37 % ranks.size()];
  state.placements += state.inventory.LocateMemory(
      elapsed_s, next.rank, next.pid, state.ranks[next.rank].BusyCpus());
}

std::vector<int> UsageSampler::RanksToSampleSyscalls() const {
  std::vector<int> ranks = state_->RunningRanks(&RankTracker::asleep_share);
  std::erase_if(ranks, [&](int rank) {
    return state_->ranks.at(rank).asleep_share() <
           kAsleepShareForSyscallSamples;
  });
  if (ranks.size() > kMostSyscallSampledRanks) {
    // Rotate through them, or ranks that always sleep would get every sample.
    const size_t turn =
        state_->samples * kMostSyscallSampledRanks % ranks.size();
    std::ranges::sort(ranks);
    std::rotate(ranks.begin(), ranks.begin() + static_cast<ptrdiff_t>(turn),
                ranks.end());
    ranks.resize(kMostSyscallSampledRanks);
  }
  return ranks;
}

void UsageSampler::NoteSyscallSample(int rank,
                                     const std::optional<Blocked>& blocked) {
  const auto tracker = state_->ranks.find(rank);
  if (!blocked || tracker == state_->ranks.end()) return;
  const bool file =
      blocked->kind == BlockKind::kFile || blocked->kind == BlockKind::kLock;
  tracker->second.NoteBlocked(file);
  if (!file) return;
  if (!state_->files.contains(blocked->path)) {
    DropLightest(state_->files, kMostFilesRemembered,
                 std::mem_fn(&SlowFile::glances));
    state_->files[blocked->path] = {.path = blocked->path,
                                    .operation = blocked->operation,
                                    .mount = blocked->mount,
                                    .file_system = blocked->file_system};
  }
  ++state_->files[blocked->path].glances;
}

void UsageSampler::ProbeCpu() {
  // A slow CPU shows as a rank that seldom waits, so start with those.
  CpuList cpus;
  for (const int rank : state_->RunningRanks(&RankTracker::work_share)) {
    for (const int cpu : state_->ranks.at(rank).BusyCpus()) {
      if (cpus.size() < kMostProbedCpus && std::ranges::count(cpus, cpu) == 0) {
        cpus.push_back(cpu);
      }
    }
  }
  std::optional<Probe> probe = ProbeCpus(cpus);
  if (!probe) return;
  probe->seconds = Rounded(probe->seconds);
  probe->at_s = Rounded(state_->elapsed_s);
  std::vector<Probe>& probes = state_->probes;
  if (probes.size() >= kMostProbes) probes.erase(probes.begin());
  probes.push_back(*std::move(probe));
}

const CpuList& UsageSampler::free_cpus() const { return state_->free_cpus; }

MemoryKills UsageSampler::ReadMemoryKills() const {
  return state_->machine.ReadMemoryKills();
}

void UsageSampler::RefreshHeldMemory() { state_->machine.RefreshHeldMemory(); }

bool UsageSampler::has_gpus() const { return state_->has_gpus; }

bool UsageSampler::has_used_gpus() const { return state_->has_used_gpus; }

bool UsageSampler::MemoryIsNearlyFull() const {
  return NearlyFull(state_->machine.held_memory());
}

void UsageSampler::Fill(NodeRecord& record) const {
  State& state = *state_;
  state.inventory.Collect();
  NodeUsage usage{.cpus = state.inventory.topology().cpus,
                  .facts = state.inventory.facts(),
                  .neighbours = state.neighbours.Greediest(),
                  .probes = state.probes};
  if (state.check && usage.probes.empty()) usage.probes = state.check->Read();
  state.windows.Fill(usage);
  state.machine.Fill(state.inventory.topology().allowed, usage);
  state.network.Fill(usage);
  if (state.samples == 0) usage.unmeasured.clear();

  const auto crowding = std::ranges::max_element(
      state.crowded_s, {}, [](const auto& entry) { return entry.second; });
  if (crowding != state.crowded_s.end()) usage.crowding = crowding->first;
  for (const auto& [path, file] : state.files) usage.files.push_back(file);
  std::ranges::stable_sort(usage.files, std::greater(), &SlowFile::glances);
  usage.files.resize(std::min(usage.files.size(), kMostFilesNamed));

  double io_bytes = 0;
  double written_bytes = 0;
  bool queue_counted = state.ranks.empty();
  for (const auto& [rank, tracker] : state.ranks) {
    io_bytes += static_cast<double>(tracker.io_bytes().all);
    written_bytes += static_cast<double>(tracker.io_bytes().written);
    queue_counted |= tracker.queue_counted();
  }
  // The kernel's count includes what was read from and written to sockets.
  usage.file_bytes = static_cast<int64_t>(
      std::max(0.0, io_bytes - state.network.EstimateTcpBytes()));
  usage.written_bytes = static_cast<int64_t>(
      std::max(0.0, written_bytes - state.network.EstimateTcpBytes() / 2));
  if (!queue_counted) usage.unmeasured.emplace_back("waiting for a CPU");
  state.gpus.Fill(state.gpu_probe.Latest(), record.elapsed_s, usage);
  // A driver takes a while to let go of a process, and Slurm waits for that.
  if (HasFinished(record)) {
    state.gpu_probe.Stop();
  } else {
    state.gpu_probe.Start();
  }
  record.usage = std::move(usage);

  for (RankRecord& rank : record.ranks) {
    const auto tracker = state.ranks.find(rank.rank);
    if (tracker == state.ranks.end()) continue;
    rank.usage = {
        .threads = tracker->second.Groups(),
        .remote_memory = Rounded(state.inventory.RemoteMemory(rank.rank))};
    state.windows.Fill(rank.rank, rank.usage);
  }
}

}  // namespace mpiwatch
