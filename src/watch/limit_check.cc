#include "watch/limit_check.h"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <csignal>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/clock.h"
#include "base/text.h"
#include "probe/disk_gauges.h"
#include "probe/files.h"
#include "probe/gauges.h"
#include "probe/process.h"
#include "probe/stack_overflow.h"
#include "watch/python_frames.h"

namespace mpiwatch {
namespace {

// A program that lives this long after a refusal has done without.
constexpr double kRefusalMemorySeconds = 5;

// The signal that ended it, or for a script, its last command. Or 0.
int FatalSignalOf(const Ending& ending) {
  if (ending.kind == EndKind::kExit) return std::max(ending.code - 128, 0);
  return ending.kind == EndKind::kAbort ? 0 : ending.code;
}

bool MayBeByALimit(const Ending& ending) {
  switch (ending.kind) {
    case EndKind::kExit:
      return ending.code != 0;
    case EndKind::kSignal:
      return ending.code == SIGXCPU;
    case EndKind::kEndedByUs:
    case EndKind::kNotStarted:
      return false;
    default:
      return !ending.out_of_memory;
  }
}

std::vector<Gauge> ReadSlowGauges(DiskQuestion disks, int signal_number,
                                  const StackFault& fault) {
  const std::vector<Mapping> mappings =
      ParseMappings(signal_number == SIGSEGV || signal_number == SIGBUS ||
                            disks.error == ENOMEM
                        ? ReadText(absl::StrCat("/proc/", disks.pid, "/maps"))
                        : "");
  if (const std::optional<Gauge> limit =
          ReadUlimit(disks.pid, Resource::kStack);
      limit && signal_number == SIGSEGV) {
    if (auto overflow = FindStackOverflow(fault, mappings, *limit))
      return {*std::move(overflow)};
  }
  if (const int64_t most = ReadNumber("/proc/sys/vm/max_map_count").value_or(0);
      most > 0 && std::ssize(mappings) >= most)
    return {{.resource = Resource::kMappings, .limit = most, .used = most}};
  if (const Mapping* file = FindMapping(mappings, fault.address);
      file != nullptr && signal_number == SIGBUS)
    disks.faulted_in = file->path;
  return ReadDiskGauges(disks);
}

}  // namespace

bool LimitCheck::Look(Time now, const std::optional<Snapshot>& snapshot,
                      double timeout_s, int& allowance) {
  bool news = false;
  if (std::optional<std::vector<Gauge>> read = slow_.Take()) {
    news = !read->empty();
    slow_gauges_ = *std::move(read);
  }
  if (machine_.state() != RankState::kGone) FollowFatalLimits(now);
  if (const std::optional<Ending>& ending = machine_.ending()) {
    // The wait status of one that vanished comes later.
    if (MayBeByALimit(*ending) && (checked_end_unix_s_ != ending->unix_time ||
                                   checked_end_code_ != ending->code))
      CheckFailure(now, allowance-- > 0);
    return news;
  }
  const RankProgress& progress = machine_.progress();
  const bool survived = std::exchange(checked_end_unix_s_, 0) != 0;
  if (std::exchange(checked_progress_, progress.count()) != progress.count() ||
      survived || progress.still_s() < checked_still_s_) {
    limits_ = {};
    slow_gauges_.clear();
    checked_still_s_ = 0;
    return false;
  }
  // A task always has a snapshot, and may well rest.
  if (!snapshot || allowance <= 0 || slow_.running() ||
      progress.still_s() <=
          std::max(2 * checked_still_s_, slot_.task ? timeout_s / 2 : 0))
    return news;
  --allowance;
  checked_still_s_ = progress.still_s();
  CheckStandstill(*snapshot);
  return news || !limits_.gauges.empty();
}

std::optional<Limits> LimitCheck::result() const {
  Limits all = limits_;
  all.gauges.insert(all.gauges.begin(), slow_gauges_.begin(),
                    slow_gauges_.end());
  return all.gauges.empty() ? std::nullopt : std::optional(std::move(all));
}

void LimitCheck::FollowFatalLimits(Time now) {
  // Limits are set at a program's start, seldom later, and not by MPI_Init.
  constexpr double kLongestPauseSeconds = 30;
  const bool has_cpu_limit = cpu_limit_ && cpu_limit_->limit != kUnlimited;
  const bool in_init = cpu_limit_ && machine_.phase() == Phase::kInInit;
  if ((now.s < next_reading_s_ || in_init) && !has_cpu_limit) return;
  const double age_s = now.s - base::ToSeconds(slot_.attached_ns);
  next_reading_s_ = now.s + std::min(age_s / 3, kLongestPauseSeconds);
  if (auto limit = ReadUlimit(slot_.pid, Resource::kFileSize))
    size_limit_ = std::move(limit);
  if (auto limit = ReadUlimit(slot_.pid, Resource::kCpuTime)) {
    // With each SIGXCPU, the kernel raises the limit by a second.
    if (!cpu_limit_ || limit->limit != cpu_limit_->limit + 1)
      cpu_limit_ = std::move(limit);
  }
  if (!cpu_limit_ || cpu_limit_->limit == kUnlimited) return;
  const std::optional<ProcessStat> stat = ReadProcessStat(slot_.pid);
  const std::optional<double> charged_s = ReadChargedCpuSeconds(slot_.pid);
  if (!stat || !charged_s) return;
  const double cpu_s = std::max(*charged_s, stat->children_cpu_s);
  // Over a short time, the clock's ticks would be all that is measured.
  if (const double seconds = now.s - cpu_read_at_s_; seconds > 0.04)
    busy_cpus_ = std::min<double>((cpu_s - cpu_s_) / seconds, stat->threads);
  cpu_s_ = cpu_s;
  cpu_read_at_s_ = now.s;
}

void LimitCheck::AddFatalLimits(Time now) {
  constexpr double kTickSeconds = 0.1;
  if (size_limit_ && size_limit_->limit != kUnlimited &&
      (FatalSignalOf(*machine_.ending()) == SIGXFSZ || limits_.error == EFBIG))
    limits_.gauges.push_back(*size_limit_);
  if (!cpu_limit_ || cpu_limit_->limit == kUnlimited) return;
  Gauge cpu = *cpu_limit_;
  cpu.used = std::llround(
      std::floor(cpu_s_ + std::max(busy_cpus_, 1.0) *
                              (now.s - cpu_read_at_s_ + kTickSeconds)));
  if (cpu.used >= cpu.limit || FatalSignalOf(*machine_.ending()) == SIGXCPU)
    limits_.gauges.push_back(std::move(cpu));
}

// At least 1 if the rank has got through no MPI call since it was refused.
int64_t LimitCheck::RefusedBytes(const slot::Refusal& refusal,
                                 bool failed) const {
  constexpr uint64_t kEpochsOfACall = 2;  // It may be MPI_Abort.
  const int64_t ns = refusal.ns.Acquire();
  const bool stands =
      ns != 0 && slot_.threads[0].epoch - refusal.epoch <= kEpochsOfACall &&
      (!failed || base::ToSeconds(base::NowNs() - ns) < kRefusalMemorySeconds);
  return stands ? std::max<int64_t>(refusal.bytes, 1) : 0;
}

void LimitCheck::AddQuickGauges(pid_t pid, bool failed) {
  const int64_t thread_bytes = RefusedBytes(slot_.refused_thread, failed);
  for (Gauge& gauge : ReadMemoryGauges(pid)) {
    const bool locked = gauge.resource == Resource::kLockedMemory;
    gauge.refused =
        locked ? RefusedBytes(slot_.refused_lock, failed) : thread_bytes;
    // Memory is refused in pieces of any size, however little is in use.
    if (gauge.refused > 0 || gauge.used > gauge.limit / 2 ||
        (failed && !locked))
      limits_.gauges.push_back(std::move(gauge));
  }
  if (auto files = ReadOpenFilesGauge(pid, limits_.error == EMFILE))
    limits_.gauges.push_back(*std::move(files));
  for (Gauge& gauge : ReadProcessGauges(pid)) {
    gauge.refused = thread_bytes > 0 ? 1 : 0;
    limits_.gauges.push_back(std::move(gauge));
  }
}

void LimitCheck::CheckFailure(Time now, bool thoroughly) {
  const Ending& ending = *machine_.ending();
  const slot::Ending& noted = slot_.ending;
  checked_end_unix_s_ = ending.unix_time;
  checked_end_code_ = ending.code;
  const bool left_word = machine_.last_look().noted_end.has_value();
  const std::string_view uncaught = base::View(slot_.uncaught);
  limits_ = {.error = !uncaught.empty() ? UncaughtError(uncaught)
                      : left_word       ? noted.error
                                        : 0};
  if (limits_.error == EINVAL && slot_.printed_error != 0)
    limits_.error = slot_.printed_error;
  slow_gauges_.clear();
  slow_ = {};
  AddFatalLimits(now);
  if (machine_.state() == RankState::kGone || !thoroughly) return;
  AddQuickGauges(slot_.pid, /*failed=*/true);
  const DiskQuestion disks = {
      .pid = slot_.pid, .error = limits_.error, .closed_files_too = true};
  const StackFault fault = {noted.fault_address, noted.stack.registers.sp,
                            noted.thread_stack.top,
                            static_cast<int64_t>(noted.thread_stack.bytes),
                            noted.thread_stack.routine};
  const bool has_address = ending.kind == EndKind::kFault && !slot_.task;
  slow_.Start([disks, fault, number = has_address ? ending.code : 0] {
    return ReadSlowGauges(disks, number, fault);
  });
}

void LimitCheck::CheckStandstill(const Snapshot& snapshot) {
  constexpr size_t kMostProcesses = 4;
  std::vector<pid_t> pids = {slot_.pid};
  bool on_file = false;
  for (size_t i = 0; i < snapshot.threads.size(); ++i) {
    const ThreadState& thread = snapshot.standstill.threads[i];
    on_file |= IsOnFile(thread.blocked);
    if (thread.leads_process && snapshot.threads[i].tid != slot_.pid &&
        pids.size() < kMostProcesses)
      pids.push_back(snapshot.threads[i].tid);
  }
  // Python goes from an uncaught exception to MPI_Finalize, and waits there.
  const std::string_view uncaught = base::View(slot_.uncaught);
  limits_ = {.error = UncaughtError(uncaught)};
  for (const pid_t pid : pids) AddQuickGauges(pid, !uncaught.empty());
  // Thousands of ranks that only wait must not all ask the file servers.
  if (on_file ||
      (snapshot.standstill.waiting && machine_.phase() != Phase::kInFinalize))
    return;
  slow_.Start([pids, error = limits_.error] {
    std::vector<Gauge> gauges;
    for (const pid_t pid : pids)
      std::ranges::move(
          ReadDiskGauges(
              {.pid = pid, .error = error, .closed_files_too = error != 0}),
          std::back_inserter(gauges));
    return gauges;
  });
}

}  // namespace mpiwatch
