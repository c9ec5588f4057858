#include "watch/watched_rank.h"

#include <linux/futex.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <initializer_list>
#include <iterator>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "attach/attachment.h"
#include "base/clock.h"
#include "base/text.h"
#include "probe/files.h"
#include "watch/inner_ids.h"
#include "watch/noted_end.h"
#include "watch/slot_reader.h"

namespace mpiwatch {
namespace {

static_assert(kStatusOfEndedRank == attach::kEndedByUsStatus);

Phase ToPhase(slot::Phase phase) {
  constexpr Phase kPhases[] = {Phase::kBeforeInit, Phase::kInInit,
                               Phase::kRunning, Phase::kInFinalize,
                               Phase::kFinalized};
  return kPhases[static_cast<uint32_t>(phase) % std::size(kPhases)];
}

Hold ToHold(slot::Need need) {
  constexpr Hold kHolds[] = {Hold::kForRecord, Hold::kUntilDeath,
                             Hold::kForReport, Hold::kForExport};
  return kHolds[static_cast<uint32_t>(need) % std::size(kHolds)];
}

// By a signal, a debugger or a cgroup's freezer.
bool IsStopped(pid_t pid, const ProcessStat& stat) {
  if (stat.state == 'T' || stat.state == 't') return true;
  if (stat.state != 'D' && stat.state != 'S') return false;
  const std::string channel = ReadWaitChannel(pid, pid);
  return absl::StrContains(channel, "refrigerator") ||
         absl::StrContains(channel, "freezer");
}

CallCounters ReadCounters(slot::Rank& rank) {
  CallCounters counters = {.declared_progress =
                               rank.api.progressed.Replace(true, false)};
  for (const slot::Thread& thread : UsedThreads(rank)) {
    counters.epochs += thread.epoch;
    counters.failed_polls += thread.failed_polls;
    counters.in_call |= thread.frame != 0;
  }
  return counters;
}

std::string ReadProgram(const slot::Rank& rank) {
  if (rank.task) return std::string(base::View(rank.task_name));
  return std::filesystem::path(
             ReadLink(absl::StrCat("/proc/", rank.pid, "/exe")))
      .filename();
}

}  // namespace

void Dismiss(slot::Rank& rank) {
  rank.mailbox.dismissed = true;
  rank.mailbox.holds_released = rank.mailbox.holds_begun.load();
  base::Wake(rank.mailbox.holds_released);
}

WatchedRank::WatchedRank(std::shared_ptr<slot::Rank> slot, Namer& namer,
                         KnownPrograms& programs, BusyChildren& busy_children,
                         const UsageSampler& usage, const Log& log,
                         std::shared_ptr<OutsideTask> outside)
    : slot_(std::move(slot)),
      outside_(std::move(outside)),
      programs_(programs),
      usage_(usage),
      log_(log),
      end_(slot_->pid),
      program_(ReadProgram(*slot_)),
      inspector_(*slot_, machine_, namer, busy_children, outside_.get()) {
  slot_->mailbox.helper = getpid();
}

WatchedRank::~WatchedRank() {
  if (outside_ != nullptr) outside_->Stop();
}

void WatchedRank::Listen(Company company, const std::function<void()>& ring) {
  slot::Mailbox& mailbox = slot_->mailbox;
  if (!rings_ && slot_->pid_namespace != 0)
    rings_.emplace(std::shared_ptr<base::Futex>(slot_, &mailbox.rings), ring);
  if (company == Company::kOtherRanks) return death_hold_.reset();
  // A rank gets a new watcher after `unshare`.
  const auto inner = static_cast<pid_t>(mailbox.watcher_lives & FUTEX_TID_MASK);
  const pid_t watcher = inner != 0 ? OuterId(*slot_, inner) : 0;
  if (watcher == 0 || (death_hold_ && death_hold_->watcher() == watcher))
    return;
  death_hold_.emplace(
      DeathHold::Watcher{
          .pid = slot_->pid,
          .tid = watcher,
          .pipe = company == Company::kNone ? mailbox.watcher_pipe.get() : 0,
          .lives = {slot_, &mailbox.watcher_lives}},
      ring);
}

void WatchedRank::HoldDeathUntilExit() {
  if (death_hold_) death_hold_->KeepUntilExit();
}

bool WatchedRank::WatcherHasEnded() const {
  return death_hold_ && death_hold_->WatcherHasEnded();
}

void WatchedRank::Prefetch() const {
  for (const void* field : std::initializer_list<const void*>{
           &slot_->phase, &slot_->threads[0].epoch, &slot_->threads[1].epoch,
           &slot_->api.progressed, &slot_->handled_signal, &slot_->ending.kind,
           &slot_->mailbox.orders})
    __builtin_prefetch(field);
  constexpr size_t kCacheLineBytes = 64;
  for (size_t offset = 0; offset < sizeof *this; offset += kCacheLineBytes)
    __builtin_prefetch(reinterpret_cast<const char*>(this) + offset);
}

bool WatchedRank::Look(Time now, double seconds, bool may_be_gone) {
  if (outside_ != nullptr) outside_->Follow();
  const bool watcher_has_ended = WatcherHasEnded();
  RankLook look = ReadLook(now, may_be_gone);
  look.seconds = seconds;
  inspector_.Age(seconds);
  if (look.phase != machine_.phase() && !machine_.ending()) {
    if (look.phase == Phase::kInInit)
      inspector_.PlaceCode(slot_->code_before_init, programs_, now);
    if (look.phase == Phase::kRunning)
      inspector_.PlaceCode(slot_->code_after_init, programs_, now);
  }
  const RankState before = machine_.state();
  const RankActions actions = machine_.Step(look, now);
  if (watcher_has_ended && !machine_.FailedUnannounced())
    death_hold_->Release();
  return Do(actions, before, now);
}

// A rank counts its last call, notes its end, and then holds or dies. We read
// these in the opposite order, so that we never see a later step without the
// earlier ones.
RankLook WatchedRank::ReadLook(Time now, bool may_be_gone) {
  const slot::Mailbox& mailbox = slot_->mailbox;
  holds_begun_ = mailbox.holds_begun.load();
  RankLook look = {.pid = slot_->pid,
                   .task = slot_->task,
                   .abandoned = slot_->abandoned,
                   .timeout_s = slot_->timeout_ms / 1e3,
                   .file_block_s = inspector_.FileBlockSeconds()};
  if (outside_ != nullptr) {
    look.outside = {
        .idle = {outside_->activity().idle_s(), outside_->activity().wakings(),
                 outside_->activity().commands()},
        .launches = outside_->launches()};
    if (outside_->is_worker()) look.outside->progress = outside_->progress();
  }
  if (mailbox.holds_released.load() != holds_begun_)
    look.hold = ToHold(mailbox.need);
  ReadEnd(now, may_be_gone, look);
  look.printing = (mailbox.orders.load() & slot::kPrint) != 0;
  look.phase = ToPhase(slot_->phase.Acquire());
  look.rank = slot_->rank;
  look.init_at_s = base::ToSeconds(slot_->init_ns);
  look.counters = ReadCounters(*slot_);
  return look;
}

void WatchedRank::ReadEnd(Time now, bool may_be_gone, RankLook& look) {
  const RankLook& last = machine_.last_look();
  const bool worth_asking =
      may_be_gone || slot_->ending.kind == slot::EndKind::kFault;
  const std::optional<int> dying_with = !last.process_ended && WatcherHasEnded()
                                            ? end_.ReadStatusWhileDying()
                                            : std::nullopt;
  look.process_ended =
      last.process_ended || dying_with || (worth_asking && end_.HasEnded());
  noted_kind_ = slot_->ending.kind.Acquire();
  bool news = look.process_ended != last.process_ended;
  if (noted_kind_ != slot::EndKind::kNone &&
      noted_kind_ != slot::EndKind::kWriting) {
    look.noted_end = last.noted_end;
    if (!look.noted_end ||
        look.noted_end->unix_time != base::ToSeconds(slot_->ending.unix_ns)) {
      news = true;
      look.noted_end = ReadNotedEnd(*slot_, noted_kind_);
      if (const std::optional<pid_t> script = ScriptThatMayGoOn(*slot_)) {
        script_.emplace(*script);
        inspector_.ReadCode(now);
      }
    }
  }
  if (const int64_t unix_ns = slot_->handled_signal.unix_ns; unix_ns != 0) {
    const bool known = last.handled_signal && last.handled_signal->unix_time ==
                                                  base::ToSeconds(unix_ns);
    look.handled_signal =
        known ? last.handled_signal : ReadHandledSignal(*slot_);
    look.survived_handler = slot_->handled_signal.survived;
  }
  if (script_)
    look.script = script_->HasEnded() && slot_->ending.code != 0
                      ? RankLook::Script::kEnded
                      : RankLook::Script::kRuns;
  // A rank that has finalized and exited was not killed.
  const bool left_well = machine_.phase() == Phase::kFinalized &&
                         noted_kind_ == slot::EndKind::kExit;
  if (news && (look.process_ended || look.task) && !left_well) {
    if (const MemoryKills kills = usage_.ReadMemoryKills(); kills.count > 0)
      look.memory_kill_limit_bytes = kills.limit_bytes;
  }
  if (look.process_ended && (news || machine_.AwaitsWaitStatus(now)))
    look.wait_status = dying_with ? dying_with : end_.ReadStatus();
}

bool WatchedRank::Do(const RankActions& actions, RankState before, Time now) {
  log_.Change(before, machine_.state(), "rank ", rank());
  bool news = actions.save_record;
  if (actions.drop_snapshot) news |= inspector_.DropSnapshot();
  if (actions.keep_last_stacks) {
    const bool noted = machine_.last_look().noted_end.has_value();
    log_.Line("rank ", rank(), ": ends by ", NameOf(machine_.ending()->kind),
              ", code ", machine_.ending()->code);
    if (noted && machine_.phase() != Phase::kFinalized)
      inspector_.ReadCode(now);
    inspector_.KeepLastStacks(noted);
  }
  if (actions.erase_noted_end)
    slot_->ending.kind.Replace(noted_kind_, slot::EndKind::kNone);
  if (actions.order_exit) OrderWatcher(*slot_, slot::kEndRank);
  if (actions.kill) kill(slot_->pid, SIGKILL);
  return news;
}

void WatchedRank::End(Time now) {
  const RankState before = machine_.state();
  Do(machine_.Step(EndOrder{}, now), before, now);
}

void WatchedRank::Release() {
  slot_->mailbox.holds_released = holds_begun_;
  base::Wake(slot_->mailbox.holds_released);
  if (outside_ != nullptr) outside_->Release();
}

bool WatchedRank::IsStarting(const Pace& pace) const {
  const RankProgress& progress = machine_.progress();
  return machine_.phase() == Phase::kInInit && !machine_.ending() &&
         progress.in_call_s() < pace.SlowStart() * 3 / 4;
}

RankReading WatchedRank::Sample(double seconds, const Pace& pace) {
  const pid_t pid = slot_->pid;
  RefreshThreadIds(*slot_);
  RankReading reading = {.rank = rank(),
                         .pid = pid,
                         .mpi_thread = pid,
                         .watcher = OuterId(*slot_, slot_->watcher)};
  const bool pauses = progress().still_s() > pace.OrdinaryPause();
  if (outside_ != nullptr) {
    reading.threads = outside_->Sample(seconds);
  } else if (slot_->task) {
    for (const pid_t process : ReadDescendants(pid))
      std::ranges::copy(ReadThreadTimes(process),
                        std::back_inserter(reading.threads));
  } else if (IsStarting(pace) && slot_->main_thread == slot_->inner_pid) {
    reading.threads = RereadMainThreadTimes(pid);
  } else {
    reading.threads = thread_times_.Read(
        pid, seconds,
        /*exactly=*/pauses || machine_.phase() != Phase::kRunning);
  }
  std::erase_if(reading.threads, [&](const ThreadTimes& thread) {
    return thread.tid == reading.watcher;
  });
  for (const slot::Thread& thread : UsedThreads(*slot_)) {
    reading.calls += thread.epoch / 2;
    reading.failed_polls += thread.failed_polls;
    if (const double wait_s = WaitSeconds(thread); wait_s > reading.wait_s) {
      reading.wait_s = wait_s;
      if (const pid_t tid = OuterId(*slot_, thread.tid); tid != 0)
        reading.mpi_thread = tid;
    }
  }
  if (machine_.ending()) return reading;

  piles_.Sample(*slot_, seconds);
  ThreadClocks& clocks = inspector_.clocks();
  for (ThreadTimes& times : reading.threads) {
    if (pauses && clocks.Of(times.tid).since_poll_s == 0)
      times.sleeps = ReadThreadSleeps(times.pid, times.tid);
  }
  clocks.Sample(reading.threads, *slot_, seconds, progress().still_s());
  if (!slot_->task && (clocks.Of(pid).asleep_s > 0 || progress().stopped())) {
    const ProcessStat stat = ReadProcessStat(pid).value_or(ProcessStat{});
    progress().NoteStopped(IsStopped(pid, stat));
    // After pthread_exit in main, our thread must not keep the process alive.
    if (stat.state == 'Z' && reading.threads.size() <= 1)
      OrderWatcher(*slot_, slot::kStopWatcher);
  }
  return reading;
}

bool WatchedRank::TakeUsageTurn() {
  const Phase phase = machine_.phase();
  if (phase == Phase::kBeforeInit || phase == Phase::kInInit) return false;
  return !std::exchange(usage_closed_, phase != Phase::kRunning);
}

}  // namespace mpiwatch
