#include "watch/node_watch.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <csignal>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/clock.h"
#include "base/text.h"
#include "exchange/job_directory.h"
#include "probe/launch.h"
#include "probe/node_defects.h"
#include "probe/sockets.h"
#include "watch/bulletin.h"
#include "watch/inner_ids.h"
#include "watch/leave_together.h"
#include "watch/lockstep.h"
#include "watch/patient_reading.h"
#include "watch/record_builder.h"

namespace mpiwatch {

int OpenSignalDoorbell() {
  sigset_t doorbell;
  sigemptyset(&doorbell);
  sigaddset(&doorbell, SIGURG);
  return signalfd(-1, &doorbell, SFD_NONBLOCK | SFD_CLOEXEC);
}

NodeWatch::NodeWatch(SlotDirectory slots, Log log,
                     std::shared_ptr<StepTasks> tasks)
    : slots_(std::move(slots)),
      log_(std::move(log)),
      tasks_(std::move(tasks)),
      doorbell_(tasks_ ? tasks_->doorbell() : OpenSignalDoorbell()),
      ring_([tasks = tasks_] {
        if (tasks) return tasks->Ring();
        kill(getpid(), SIGURG);
      }) {}

void NodeWatch::Ring() { ring_(); }

bool NodeWatch::Poll(double until_s) {
  pollfd events[] = {{doorbell_, POLLIN, 0},
                     {ranks_.empty() ? -1 : ends_.descriptor(), POLLIN, 0}};
  const double seconds = std::max(until_s - base::Now(), 0.0);
  const int ready =
      poll(events, std::size(events), static_cast<int>(seconds * 1000) + 1);
  signalfd_siginfo rung;
  while (events[0].revents != 0 && read(doorbell_, &rung, sizeof rung) > 0) {
  }
  return ready != 0;
}

void NodeWatch::Wait(double most_s) {
  const double until_s = base::Now() + most_s;
  for (;;) {
    const double syscalls_s = sampler_->next_syscall_sample_s();
    const double stacks_s = sampler_->stacks().next_due_s() +
                            job_.init_at_s.value_or(job_.started_at_s);
    if (std::min(syscalls_s, stacks_s) >= until_s) break;
    if (Poll(std::min(syscalls_s, stacks_s))) return;
    const Time now = SystemRuntime().Now();
    if (syscalls_s <= stacks_s) {
      sampler_->SampleSyscalls(ranks_, now, ElapsedSeconds(now));
    } else {
      sampler_->SampleStacks(ranks_, now, ElapsedSeconds(now));
    }
  }
  Poll(until_s);
}

void NodeWatch::Adopt(Time now) {
  for (auto& task :
       tasks_ ? tasks_->Take() : std::vector<std::shared_ptr<TaskSlot>>()) {
    const std::shared_ptr<OutsideTask> outside =
        OutsideTask::Start(std::move(task), tasks_->forest(), ring_);
    if (outside != nullptr) AdoptOne(outside->slot(), now, outside);
  }
  for (auto& slot : slots_.TakeNewSlots()) {
    if (FindOuterProcess(*slot)) {
      AdoptOne(std::move(slot), now);
    } else {
      Dismiss(*slot);
    }
  }
}

void NodeWatch::AdoptOne(std::shared_ptr<slot::Rank> slot, Time now,
                         std::shared_ptr<OutsideTask> outside) {
  if (job_.directory.empty()) {
    job_.id = base::View(slot->job.id);
    job_.directory = JobDirectory::PathFor(
        std::string(base::View(slot->job.parent_directory)), job_.id);
    job_.started_at_s = now.s;
    slots_.SweepNeighbours();
  }
  job_.size = std::max(job_.size, slot->size.get());
  job_.any_withdrawn |= slot->abandoned;
  // Of two that claim one rank, the MPI program counts: not the task, wrapper
  // or earlier image that started it, and not a tool that it runs itself.
  const bool redundant =
      slot->abandoned || std::ranges::any_of(ranks_, [&](const auto& rank) {
        if (outside != nullptr) return rank->outside() == nullptr;
        if (slot->task) return !rank->slot().task;
        return !rank->slot().task && rank->rank() == slot->rank &&
               rank->slot().pid != slot->pid &&
               rank->machine().phase() != Phase::kBeforeInit &&
               !rank->machine().Finished(now);
      });
  log_.Line("rank ", slot->rank.get(), ": process ", slot->pid,
            redundant ? " is passed over" : " is adopted");
  if (redundant && outside != nullptr) {
    outside->Stop();
    outside->Release();
  }
  if (redundant) return Dismiss(*slot);
  std::erase_if(ranks_, [&](const auto& rank) {
    const bool replaced = rank->slot().task != slot->task ||
                          rank->rank() == slot->rank ||
                          rank->slot().pid == slot->pid;
    const bool outside_replaced =
        rank->outside() != nullptr && (replaced || outside == nullptr);
    if (outside_replaced) rank->Release();
    if (replaced) Dismiss(rank->slot());
    return replaced || outside_replaced;
  });
  // An MPI job is measured from its own start, as on a node with no task.
  if (tasks_ && outside == nullptr && ranks_.empty()) {
    job_.started_at_s = now.s;
    job_.init_at_s.reset();
    sampler_ = std::make_unique<NodeSampler>();
  }
  if (slot->task) sampler_->usage().DescribeTask(slot->pid);
  ranks_.push_back(std::make_unique<WatchedRank>(
      std::move(slot), namer_, programs_, busy_children_, sampler_->usage(),
      log_, std::move(outside)));
  ends_.Add(ranks_.back()->process_end());
  adopted_since_look_ = true;
  posted_.reset();
}

double NodeWatch::ElapsedSeconds(Time now) const {
  return now.s - job_.init_at_s.value_or(job_.started_at_s);
}

node::Look NodeWatch::Look(Time now, AwakeClock::Interval interval,
                           const Pace& pace) {
  node::Look look = {.directory = job_.directory,
                     .arrivals = std::exchange(adopted_since_look_, false),
                     .woken = slots_.TakeWakeCall()};
  if (job_.directory.empty()) return look;
  for (const auto& rank : ranks_) rank->Prefetch();
  const bool one_may_be_gone = ends_.TakeNews();
  for (const auto& rank : ranks_) {
    // A launcher may kill the other ranks before we see the first one's death.
    // Their times must still tell which came first.
    constexpr double kBetweenEndsSeconds = 1e-5;
    const Time seen = {
        now.s, now.unix_s + kBetweenEndsSeconds *
                                ends_.CountEndedBefore(rank->process_end())};
    look.news |= rank->Look(seen, interval.seconds, one_may_be_gone);
  }
  std::erase_if(ranks_, [&](const auto& rank) {
    if (rank->machine().state() != RankState::kWithdrawn) return false;
    Dismiss(rank->slot());
    return look.news = job_.any_withdrawn = true;
  });
  // MPI_Init may give a rank another number than the launcher's.
  std::ranges::sort(ranks_, {}, &WatchedRank::rank);
  machines_.clear();
  // Whoever speaks must be able to say that we were killed.
  auto speaker = std::ranges::find_if(
      ranks_, [](const auto& rank) { return rank->machine().MayPrint(); });
  if (speaker == ranks_.end()) speaker = ranks_.begin();
  ListenForDeaths();
  for (const auto& rank : ranks_) {
    machines_.push_back(&rank->machine());
    slot::Mailbox& mailbox = rank->slot().mailbox;
    mailbox.speaks_for_node = rank == *speaker;
    mailbox.check_helper_ns = base::ToNs(deadline::HelperCheck(pace.timeout_s));
    mailbox.helper_looks += 1;
    look.reports_asked += mailbox.reports_asked;
    if (const double at_s = rank->machine().last_look().init_at_s;
        !job_.init_at_s && at_s > 0)
      job_.init_at_s = at_s;
  }
  if (!ranks_.empty()) {
    first_pid_ = ranks_[0]->slot().pid;
    look.job_size = ranks_[0]->slot().size;
  }
  AlignDeaths(ranks_);
  look.news |= sampler_->Look(ranks_, now, interval, ElapsedSeconds(now), pace);
  look.ranks = machines_;
  look.abandoned = abandoned();
  look.from_outside = !ranks_.empty() && ranks_[0]->outside() != nullptr;
  look.named = Named();
  return look;
}

// To hold up one of several MPI ranks would change the order in which they end.
// Tasks under `exec` end one by one or all at once, so the first that still
// lives counts on none of the others.
void NodeWatch::ListenForDeaths() {
  using enum WatchedRank::Company;
  bool earlier_ones_are_gone = true;
  for (const auto& rank : ranks_) {
    const bool may_be_last =
        ranks_.size() == 1 ||
        (rank->slot().task && !tasks_ && earlier_ones_are_gone);
    rank->Listen(!may_be_last ? kOtherRanks
                 : tasks_     ? kOtherSteps
                              : kNone,
                 ring_);
    earlier_ones_are_gone &= rank->machine().state() == RankState::kGone;
  }
}

bool NodeWatch::Named() const {
  return namer_.IsIdle() && !sampler_->usage().Describing() &&
         std::ranges::none_of(ranks_, [](const auto& rank) {
           return rank->inspector().taking_snapshot() ||
                  rank->limits().reading();
         });
}

void NodeWatch::TakeSnapshots(Time now) {
  for (const auto& rank : ranks_) {
    if (rank->progress().still_s() + rank->progress().stopped_s() > 0 &&
        rank->machine().phase() != Phase::kFinalized)
      rank->inspector().Begin(RankInspector::Depth::kStacks, now);
  }
}

void NodeWatch::SampleStacks(const SamplingOrder& order) {
  std::vector<int> own;
  own.reserve(ranks_.size());
  for (const auto& rank : ranks_) own.push_back(rank->rank());
  sampler_->stacks().Follow(order, own);
}

NodeRecord NodeWatch::MakeRecord(Time now) {
  char host[HOST_NAME_MAX + 1] = {};
  gethostname(host, HOST_NAME_MAX);
  const char* slurm_name = getenv("SLURMD_NODENAME");
  if (addresses_.empty()) addresses_ = ReadAddresses();
  NodeRecord record = {
      .job_id = job_.id,
      .name = slurm_name != nullptr ? slurm_name : host,
      .host = host,
      .addresses = addresses_,
      .job_size = job_.size,
      .unix_time = now.unix_s,
      .elapsed_s = ElapsedSeconds(now),
      .abandoned = abandoned(),
      .fabric_busy = sampler_->transfers().fabric_busy(),
      .stuck_connections = sampler_->transfers().StuckConnections()};
  ReduceRanks(ranks_, namer_, now, record);
  sampler_->usage().Fill(record);
  sampler_->stacks().Fill(record);
  for (size_t i = 0; i < ranks_.size(); ++i)
    record.ranks[i].usage.lockstep_ranks = ReadLockstepRanks(ranks_[i]->slot());
  if (record.from_outside) record.rest_of_job = tasks_->rest_of_job;
  if (record.from_outside && !defects_ &&
      std::ranges::any_of(record.ranks, [](const RankRecord& rank) {
        return rank.ending && rank.ending->code != 0;
      })) {
    const auto read = std::make_shared<std::vector<NodeDefect>>();
    defects_ = ReadOrGiveUp([read] { *read = ReadNodeDefects(); })
                   ? *read
                   : std::vector<NodeDefect>();
  }
  if (defects_) record.defects = *defects_;
  if (std::ranges::any_of(ranks_, [](const auto& rank) {
        return rank->outside() != nullptr && rank->outside()->threads().refused;
      })) {
    record.limits_hit.emplace_back(
        "The kernel did not let mpiwatch read the system calls and stacks of "
        "some processes (see kernel.yama.ptrace_scope), so their files and "
        "lines are not known.");
  }
  // After a helper is killed, its successor's record must take the same file.
  record.key = absl::StrCat(
      record.host, record.tasks ? absl::StrCat("-", syscall(SYS_gettid)) : "",
      "-", absl::Hex(base::HashText(slots_.path() + "/")));
  std::ranges::replace(record.key, '/', '_');
  return record;
}

void NodeWatch::Post(const node::PostVerdict& post) {
  if (posted_ == post) return;
  posted_ = post;
  for (const auto& rank : ranks_)
    WriteBulletin(post.verdict, post.node, post.directory,
                  rank->slot().api.bulletin);
}

WatchedRank& NodeWatch::WithPid(pid_t pid) const {
  return **std::ranges::find(ranks_, pid, [](const auto& rank) {
    return rank->machine().last_look().pid;
  });
}

void NodeWatch::Print(pid_t pid, const std::string& text) {
  slot::Rank& rank = WithPid(pid).slot();
  base::CopyText(rank.mailbox.message, text.c_str());
  OrderWatcher(rank, slot::kPrint);
}

void NodeWatch::Release(pid_t pid) { WithPid(pid).Release(); }

void NodeWatch::EndAll(Time now) {
  for (const auto& rank : ranks_) rank->End(now);
}

void NodeWatch::DismissAll(const node::DismissRanks& how) {
  const bool exits_first =
      how.helper_exits_first && !(tasks_ && tasks_->helper_outlives_step);
  for (const auto& rank : ranks_) {
    rank->slot().mailbox.helper_exits_first = exits_first;
    if (exits_first) rank->HoldDeathUntilExit();
  }
  DismissTogether(ranks_);
  slots_.Remove();
  machines_.clear();
  ranks_.clear();
  if (!tasks_) return;
  // The job's helper lets the tasks go, as only it knows whether it will exit.
  tasks_->helper_exits_with_step = exits_first;
  tasks_->dismissed = true;
  kill(getpid(), SIGURG);
}

Launch NodeWatch::DescribeLaunch() const { return ReadLaunch(first_pid_); }

}  // namespace mpiwatch
