#include "watch/rank_inspector.h"

#include <algorithm>
#include <utility>

#include "base/deadlines.h"
#include "watch/blocked_call.h"
#include "watch/inner_ids.h"
#include "watch/patient_reading.h"

namespace mpiwatch {
namespace {

constexpr double kCodeMapFreshSeconds = 0.1;
constexpr double kCodeMapOfSamplesSeconds = 5;

// Outside MPI, and at work that takes no CPU.
bool IsOnErrand(const slot::Rank& rank, pid_t tid,
                const std::optional<Blocked>& blocked) {
  const slot::Thread* thread = FindRecordedThread(rank, tid);
  return thread != nullptr && thread->frame == 0 && blocked &&
         (blocked->kind == BlockKind::kFile ||
          blocked->kind == BlockKind::kPipe ||
          blocked->kind == BlockKind::kChild);
}

}  // namespace

void OrderWatcher(slot::Rank& rank, slot::Order order) {
  rank.mailbox.orders.fetch_or(order);
  base::Wake(rank.mailbox.orders);
}

RankInspector::RankInspector(slot::Rank& slot, const RankMachine& machine,
                             Namer& namer, BusyChildren& busy_children,
                             const OutsideTask* outside)
    : slot_(slot),
      machine_(machine),
      namer_(namer),
      busy_children_(busy_children),
      outside_(outside) {}

double RankInspector::BlockSeconds(const Snapshot::Thread& thread) const {
  const ThreadClock clock = clocks_.Of(thread.tid);
  return clock.times.switches == thread.switches ? clock.asleep_s : 0;
}

double RankInspector::FileBlockSeconds() const {
  double longest = 0;
  for (size_t i = 0; snapshot_ && i < snapshot_->threads.size(); ++i) {
    if (IsOnFile(snapshot_->standstill.threads[i].blocked))
      longest = std::max(longest, BlockSeconds(snapshot_->threads[i]));
  }
  return longest;
}

// While it stands still, a loop may start new processes, and a worker may move
// from its own code into a collective.
bool RankInspector::OutsideTaskNeedsSnapshot(double threshold_s) const {
  const double still_s = machine_.progress().still_s();
  return still_s >= threshold_s &&
         snapshot_age_s_ >= std::clamp(still_s / 4, threshold_s / 2, 30.0);
}

bool RankInspector::NeedsSnapshot(double threshold_s, double timeout_s) const {
  if (machine_.ending() || machine_.phase() == Phase::kFinalized ||
      (pending_ && pending_->depth != Depth::kSample))
    return false;
  if (outside_ != nullptr && OutsideTaskNeedsSnapshot(threshold_s)) return true;
  const RankProgress& progress = machine_.progress();
  if (!slot_.task && progress.still_s() + progress.stopped_s() < threshold_s)
    return false;
  if (!slot_.task && !snapshot_) return true;
  // The child that was working for it may have ended. To find out costs a scan
  // of /proc, so it is done often only when a verdict is about to rest on it.
  const double fresh_s = machine_.NearTimeout(timeout_s)
                             ? std::min(timeout_s / 8, 2.0)
                             : std::clamp(progress.still_s() / 8, threshold_s,
                                          std::max(threshold_s, 30.0));
  if (snapshot_ && snapshot_->child_works && snapshot_age_s_ >= fresh_s)
    return true;
  // With no progress, a thread may since have begun or ceased to poll,
  for (size_t i = 0; !slot_.task && i < snapshot_->threads.size(); ++i) {
    const std::optional<Wait>& wait = snapshot_->standstill.threads[i].wait;
    const ThreadClock clock = clocks_.Of(snapshot_->threads[i].tid);
    if ((!wait || wait->polling) &&
        wait.has_value() != clock.waits_by_polling &&
        clock.same_polling_s >= threshold_s && snapshot_age_s_ >= threshold_s)
      return true;
  }
  // or have blocked.
  return std::ranges::any_of(clocks_.all(), [&](const auto& entry) {
    const ThreadClock& clock = entry.second;
    return clock.asleep_s >= threshold_s && snapshot_age_s_ > clock.asleep_s;
  });
}

void RankInspector::Begin(Depth depth, Time now) {
  if (machine_.ending() || (pending_ && pending_->depth >= depth)) return;
  // It would take an earlier answer for its own.
  if (depth == Depth::kSample && !HasAnswered()) return;
  // A stopped rank's watcher is stopped too.
  const double patience_s =
      machine_.progress().stopped() ? 0 : deadline::kInspection;
  pending_ = {depth, now.s + patience_s, machine_.progress().count()};
  // A watcher that has not finished the last order may still be using its plan.
  if (!HasAnswered()) return;
  if (depth == Depth::kSample) {
    PlanSample(slot_);
  } else {
    PlanInspection(slot_, clocks_, depth == Depth::kStacks,
                   slot_.mailbox.inspection);
  }
  OrderWatcher(slot_, slot::kInspect);
}

std::optional<RankInspector::Result> RankInspector::Finish(Time now) {
  if (machine_.ending()) pending_.reset();
  const bool answered = HasAnswered();
  if (!pending_ || (!answered && now.s <= pending_->deadline_s))
    return std::nullopt;
  const Pending asked = *std::exchange(pending_, std::nullopt);
  if (asked.depth != Depth::kStacks && !answered) return std::nullopt;
  if (asked.depth == Depth::kSyscalls)
    return Result{Depth::kSyscalls, ReadSyscalls()};
  if (asked.depth == Depth::kSample)
    return Result{.depth = Depth::kSample, .sample = ReadSample(now)};
  if (!slot_.task && machine_.progress().count() != asked.progress)
    return Result{};  // It has moved, so there is no standstill to show.
  const slot::Inspection& inspection = slot_.mailbox.inspection;
  if (answered && inspection.count > 0 &&
      (inspection.is_sample || !inspection.threads[0].wants_stack)) {
    Begin(Depth::kStacks, now);  // That answer was to a sample.
    return std::nullopt;
  }
  ReadCode(now);
  if (answered) {
    KeepSnapshot(&inspection);
  } else {
    const auto own = std::make_shared<slot::Inspection>();
    PlanInspection(slot_, clocks_, /*with_stacks=*/true, *own);
    const bool read = ReadOrGiveUp([own] { InspectFromOutside(*own); });
    KeepSnapshot(read ? own.get() : nullptr);
  }
  return Result{};
}

// The main thread's call, unless another thread is at a file.
std::optional<Blocked> RankInspector::ReadSyscalls() {
  const slot::Inspection& inspection = slot_.mailbox.inspection;
  std::optional<Blocked> telling;
  for (int i = 0; i < std::min(inspection.count, slot::kMostInspectedThreads);
       ++i) {
    const slot::InspectedThread& thread = inspection.threads[i];
    std::optional<Blocked> blocked = DescribeCall(thread);
    clocks_.NoteSyscallSample(thread.tid,
                              IsOnErrand(slot_, thread.tid, blocked));
    if ((i == 0 || IsOnFile(blocked)) && !IsOnFile(telling))
      telling = std::move(blocked);
  }
  return telling;
}

StackSample RankInspector::ReadSample(Time now) {
  // The program may have opened more libraries since the map was read.
  if (now.s - code_read_at_s_ > kCodeMapOfSamplesSeconds) ReadCode(now);
  const slot::StackCopy& copy = slot_.mailbox.inspection.threads[0].interrupted;
  if (copy.bytes != 0) FindCode(copy.registers.pc, now);
  return NameSample(slot_, code_, namer_);
}

void RankInspector::KeepSnapshot(const slot::Inspection* inspection) {
  Snapshot fresh = TakeSnapshot(
      slot_, inspection, clocks_, code_, namer_,
      outside_ != nullptr ? std::optional(outside_->threads()) : std::nullopt);
  // A rank may poll for orders while a command does its work.
  const std::optional<Wait>& wait = fresh.standstill.threads[0].wait;
  fresh.child_works = inspection != nullptr && fresh.standstill.waiting &&
                      (!wait || wait->polling) && busy_children_.Of(slot_.pid);
  if (fresh.child_works) fresh.standstill.waiting = false;
  for (size_t i = 0; snapshot_ && (!slot_.task || outside_ != nullptr) &&
                     i < snapshot_->threads.size();
       ++i) {
    const Snapshot::Thread& earlier = snapshot_->threads[i];
    const auto same =
        std::ranges::find(fresh.threads, earlier.tid, &Snapshot::Thread::tid);
    if (same != fresh.threads.end() &&
        (!slot_.task || same->switches == earlier.switches))
      same->earlier_stack = earlier.BestStack();
  }
  snapshot_ = std::move(fresh);
  snapshot_age_s_ = 0;
}

Snapshot RankInspector::Glance() const {
  return TakeSnapshot(slot_, nullptr, clocks_, code_, namer_, std::nullopt);
}

bool RankInspector::DropSnapshot() {
  ending_stack_.reset();
  return std::exchange(snapshot_, std::nullopt).has_value();
}

void RankInspector::KeepLastStacks(bool end_was_noted) {
  RefreshThreadIds(slot_);
  if (end_was_noted) ending_stack_ = NameEndingStack(slot_, code_, namer_);
  if (snapshot_ || machine_.phase() == Phase::kFinalized) return;
  KeepSnapshot(nullptr);
  if (machine_.ending()->kind == EndKind::kSignal &&
      snapshot_->threads[0].tid == OuterId(slot_, slot_.ending.tid))
    snapshot_->threads[0].stack = ending_stack_;
}

void RankInspector::ReadCode(Time now) {
  code_read_at_s_ = now.s;
  // The pid of a rank that is gone may be somebody else's by now.
  if (machine_.state() == RankState::kGone) return;
  if (CodeMap code = ReadCodeMap(slot_.pid); !code.empty())
    code_ = std::make_shared<CodeMap>(std::move(code));
}

void RankInspector::PlaceCode(const slot::LoadedCode& loaded,
                              KnownPrograms& programs, Time now) {
  if (std::optional<CodeMap> code = programs.Place(loaded)) {
    code_ = std::make_shared<CodeMap>(*std::move(code));
    return;
  }
  ReadCode(now);
  programs.Learn(loaded, *code_);
}

CodePlace RankInspector::FindCode(uintptr_t address, Time now) {
  if (code_->FindRange(address) == nullptr &&
      now.s - code_read_at_s_ > kCodeMapFreshSeconds)
    ReadCode(now);
  return code_->Find(address);
}

}  // namespace mpiwatch
