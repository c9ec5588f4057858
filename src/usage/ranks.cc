#include "usage/ranks.h"

#include <algorithm>
#include <set>

#include "model/rank_set.h"

namespace mpiwatch {
namespace {

constexpr double kAwakeShare = 0.005;
constexpr double kSmoothingSeconds = 2;
// A major fault takes a few milliseconds, so fewer than this cost little.
constexpr double kManyFaultsPerSecond = 10;

std::set<pid_t> ProcessesOf(const RankReading& reading) {
  std::set<pid_t> pids;
  for (const ThreadTimes& thread : reading.threads) pids.insert(thread.pid);
  return pids;
}

}  // namespace

bool RankTracker::Thread::busy() const {
  return seconds > 0 && cpu_s + run_queue_s >= kBusyShare * seconds;
}

void RankTracker::Advance(const RankReading& reading, double seconds,
                          std::vector<ThreadInterval>& awake) {
  if (!std::exchange(seen_, true)) seconds = 0;
  const auto within = [&](double time) {
    return std::clamp(time, 0.0, seconds);
  };
  interval_.seconds = seconds;
  // The rank may count a wait late. What exceeds this interval is carried over
  // to the next.
  interval_.wait_s = within(reading.wait_s - wait_s_);
  wait_s_ = seconds > 0 ? std::clamp(wait_s_ + interval_.wait_s,
                                     reading.wait_s - seconds, reading.wait_s)
                        : reading.wait_s;
  interval_.calls = seconds > 0 && reading.calls > calls_
                        ? static_cast<double>(reading.calls - calls_)
                        : 0;
  calls_ = reading.calls;
  cpu_s_ = run_queue_s_ = 0;
  if (reading.threads.empty()) {
    interval_.seconds = interval_.wait_s = 0;  // It has just ended.
    return;
  }

  std::map<pid_t, Thread> living;
  for (const ThreadTimes& now : reading.threads) {
    // A thread that is new to us was born in this interval.
    Thread& thread = living[now.tid] = std::move(threads_[now.tid]);
    const ThreadTimes before = std::exchange(thread.last, now);
    const double cpu_s = within(now.cpu_s - before.cpu_s);
    const double run_queue_s =
        within(now.run_queue_s.value_or(0) - before.run_queue_s.value_or(0));
    queue_counted_ |= now.run_queue_s.has_value();
    thread.seconds += seconds;
    thread.cpu_s += cpu_s;
    thread.run_queue_s += run_queue_s;
    // Of a rank that calls MPI, only the MPI thread counts, or a spinning
    // thread pool would hide that it is blocked. Of any other task, all threads
    // count.
    if (reading.calls == 0 || now.tid == reading.mpi_thread) {
      cpu_s_ += cpu_s;
      run_queue_s_ += run_queue_s;
    }
    const bool is_awake = cpu_s + run_queue_s > kAwakeShare * seconds;
    if (is_awake || thread.cpus.empty()) {
      CpuList cpus = ReadAffinity(now.tid);
      if (!cpus.empty()) thread.cpus = std::move(cpus);
    }
    if (is_awake) {
      awake.push_back({reading.rank, thread.cpus, cpu_s,
                       std::min(run_queue_s, seconds - cpu_s)});
    }
  }
  threads_ = std::move(living);
}

bool RankTracker::FaultsOften(const RankReading& reading, bool node_is_paging) {
  const std::optional<uint64_t> before = std::exchange(major_faults_, {});
  if (!node_is_paging) return false;
  uint64_t faults = 0;
  for (const pid_t pid : ProcessesOf(reading)) {
    faults += ReadProcessStat(pid).value_or(ProcessStat()).major_faults;
  }
  major_faults_ = faults;
  return before && static_cast<double>(faults) - static_cast<double>(*before) >=
                       kManyFaultsPerSecond * interval_.seconds;
}

RankTimes RankTracker::Settle(const RankReading& reading, const Delays& delays,
                              const MemoryInterval& memory) {
  const bool faulting = FaultsOften(reading, memory.paging);
  RankTimes times = std::exchange(interval_, {});
  if (times.seconds <= 0) return {};
  times.delays = delays;
  const double asleep_s =
      std::max(0.0, times.seconds - cpu_s_ - delays.stolen_s -
                        std::max(run_queue_s_, delays.throttled_s));
  times.delays.memory_s =
      std::clamp(memory.stalled_s, faulting ? asleep_s : 0, times.seconds);
  times.asleep_s = std::max(0.0, asleep_s - times.delays.memory_s);

  const double weight = std::min(1.0, times.seconds / kSmoothingSeconds);
  asleep_share_ += weight * (times.asleep_s / times.seconds - asleep_share_);
  work_share_ += weight * (1 - times.wait_s / times.seconds - work_share_);
  return times;
}

void RankTracker::NoteBlocked(bool in_file) {
  ++interval_.blocked_samples;
  interval_.file_samples += in_file ? 1 : 0;
}

void RankTracker::CountIo(const RankReading& reading) {
  // The kernel adds a child's bytes to the parent that reaps it, so the sum
  // does not fall when a child exits.
  IoBytes sum;
  for (const pid_t pid : ProcessesOf(reading)) {
    const IoBytes bytes = pid == reading.pid && reading.watcher > 0
                              ? RereadIoBytes(pid, reading.watcher)
                              : ReadIoBytes(pid);
    sum.all += bytes.all;
    sum.written += bytes.written;
  }
  if (!io_origin_) io_origin_ = sum;
  const auto since = [](uint64_t origin, uint64_t now) {
    return now - std::min(origin, now);
  };
  io_bytes_.all = std::max(io_bytes_.all, since(io_origin_->all, sum.all));
  io_bytes_.written =
      std::max(io_bytes_.written, since(io_origin_->written, sum.written));
}

CpuList RankTracker::BusyCpus() const {
  std::set<int> cpus;
  for (const auto& [tid, thread] : threads_) {
    if (thread.busy()) cpus.insert(thread.cpus.begin(), thread.cpus.end());
  }
  return {cpus.begin(), cpus.end()};
}

std::vector<ThreadGroup> RankTracker::Groups() const {
  // Busy groups come first.
  std::map<std::pair<bool, CpuList>, ThreadGroup> alike;
  for (const auto& [tid, thread] : threads_) {
    ThreadGroup& group =
        alike
            .try_emplace({!thread.busy(), thread.cpus},
                         ThreadGroup{.threads = 0, .busy = thread.busy()})
            .first->second;
    ++group.threads;
    group.cpu_s += thread.cpu_s;
    group.run_queue_s += thread.run_queue_s;
  }
  std::vector<ThreadGroup> groups;
  for (auto& [key, group] : alike) {
    group.cpus = FormatRanks(key.second);
    group.cpu_s = Rounded(group.cpu_s);
    group.run_queue_s = Rounded(group.run_queue_s);
    groups.push_back(std::move(group));
  }
  return groups;
}

}  // namespace mpiwatch
