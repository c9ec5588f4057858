#include "control/rank_machine.h"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "base/deadlines.h"

namespace mpiwatch {
namespace {

// A script that outlives a failed tool by this long has not failed with it.
constexpr double kScriptSeconds = 1;
// The kernel gives a wait status soon after a process's end, or never.
constexpr double kWaitStatusSeconds = 2;
// A shorter rest of a task is no standstill.
constexpr double kLeastIdleSeconds = 0.4;

}  // namespace

RankActions RankMachine::Step(const RankLook& look, Time now) {
  look_ = look;
  RankActions actions;
  if (look.abandoned) state_ = RankState::kWithdrawn;
  // One look may take a rank through several states, in this order.
  if (state_ == RankState::kSignalled) StepSignalled(now, actions);
  if (state_ == RankState::kFailedInScript) StepFailedInScript(now, actions);
  if (state_ == RankState::kLive) StepLive(now, actions);
  // After a fault, a rank waits for the report only if it is sure to die.
  if (state_ == RankState::kSignalled && look.hold == Hold::kForReport)
    ending_->gone = true;
  if (look.process_ended &&
      (state_ == RankState::kLive || state_ == RankState::kSignalled ||
       state_ == RankState::kExiting)) {
    if (!ending_) BeginEnding({.unix_time = now.unix_s}, now, actions);
    state_ = RankState::kGone;
    ending_->gone = true;
    actions.save_record = true;
    NoteMemoryKill();
  }
  if (state_ == RankState::kGone) StepGone(now, actions);
  return actions;
}

RankActions RankMachine::Step(EndOrder, Time now) {
  RankActions actions;
  if (state_ == RankState::kGone || state_ == RankState::kWithdrawn)
    return actions;
  if (!ending_) {
    BeginEnding({.kind = EndKind::kEndedByUs,
                 .code = kStatusOfEndedRank,
                 .unix_time = now.unix_s},
                now, actions);
    state_ = RankState::kExiting;
    actions.order_exit = true;
  }
  // A stopped rank's watcher is stopped too, and cannot follow the order.
  actions.kill = progress_.stopped() ||
                 now.unix_s - ending_->unix_time > deadline::kRankAfterAbort;
  return actions;
}

void RankMachine::StepLive(Time now, RankActions& actions) {
  const std::optional<Ending>& noted = look_.noted_end;
  if (noted && look_.script == RankLook::Script::kRuns) {
    // A tool that is linked with MPI, and that the rank's script runs first.
    state_ =
        noted->code == 0 ? RankState::kWithdrawn : RankState::kFailedInScript;
    script_deadline_s_ = now.s + kScriptSeconds;
    return;
  }
  // From the first sign of its end, a rank stays as it was: what happens to a
  // job that is being killed says nothing about why.
  FollowProgress(now, actions);
  if (!noted) return;
  const bool seen_before =
      std::exchange(last_note_unix_s_, noted->unix_time) == noted->unix_time;
  // Runtimes that mend faults all the time do not hold still for us. If such a
  // fault is real, we hear of it when the process ends.
  if (noted->kind == EndKind::kFault && look_.hold == Hold::kNone &&
      !look_.process_ended) {
    actions.erase_noted_end = seen_before;
    return;
  }
  BeginEnding(*noted, now, actions);
  NoteMemoryKill();
  state_ = noted->kind == EndKind::kFault || noted->kind == EndKind::kSignal
               ? RankState::kSignalled
               : RankState::kExiting;
}

void RankMachine::StepSignalled(Time now, RankActions& actions) {
  if (look_.noted_end && look_.noted_end->unix_time == last_note_unix_s_) {
    actions.erase_noted_end =
        look_.hold == Hold::kNone && !look_.process_ended &&
        now.unix_s - last_note_unix_s_ > deadline::kSurvival;
    return;
  }
  ending_.reset();
  state_ = RankState::kLive;
  actions.drop_snapshot = actions.save_record = true;
}

void RankMachine::StepFailedInScript(Time now, RankActions& actions) {
  if (look_.script == RankLook::Script::kEnded) {
    state_ = RankState::kLive;  // Where its noted end now counts.
  } else if (now.s > script_deadline_s_) {
    state_ = RankState::kWithdrawn;
    actions.save_record = true;
  }
}

// A rank that left no word: its wait status may tell how it ended.
void RankMachine::StepGone(Time now, RankActions& actions) {
  if (!AwaitsWaitStatus(now) || !look_.wait_status) return;
  const int status = *look_.wait_status;
  if (const std::optional<Ending> end =
          std::exchange(masked_end_, std::nullopt)) {
    if (!WIFSIGNALED(status) || !IsFaultSignal(WTERMSIG(status))) return;
    ending_ = end;
  }
  ending_->code = WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status);
  if (WIFEXITED(status)) {
    ending_->kind = EndKind::kExit;
  } else if (IsFaultSignal(ending_->code)) {
    ending_->kind = EndKind::kFault;  // Our handler was not in place.
  }
  if (WIFEXITED(status) || ending_->code != SIGKILL) {
    ending_->out_of_memory = false;
    ending_->memory_limit_bytes = 0;
  }
  actions.save_record = true;
}

void RankMachine::FollowProgress(Time now, RankActions& actions) {
  const Phase before = std::exchange(phase_, look_.phase);
  if (phase_ != before && phase_ == Phase::kFinalized) finalized_at_s_ = now.s;
  outside_ = look_.outside;
  if (outside_ && outside_->progress && look_.file_block_s == 0) {
    // Its bytes or its stack have changed, which counts as a call does.
    actions.drop_snapshot |= progress_.Update(
        {.epochs = 2 * *outside_->progress}, look_.seconds, false);
  } else if (look_.task) {
    const double idle_s = outside_ ? outside_->idle.seconds : 0;
    const bool moved = progress_.UpdateTask(
        std::max(look_.file_block_s, idle_s >= kLeastIdleSeconds ? idle_s : 0));
    actions.save_record |= moved && !outside_;
    actions.drop_snapshot |= moved && outside_;
  } else {
    actions.drop_snapshot |= progress_.Update(look_.counters, look_.seconds,
                                              before == Phase::kRunning);
  }
}

// Whether an end is the program's answer to a signal, as after a checkpoint.
// Any other end is the rank's own, whatever signal it has survived.
bool RankMachine::AnswersHandledSignal(const Ending& ending) const {
  const bool finished =
      phase_ == Phase::kFinalized ||
      (look_.task && ending.kind == EndKind::kExit && ending.code == 0);
  if (!look_.handled_signal || finished || look_.memory_kill_limit_bytes)
    return false;
  // SIGHUP mostly asks a program to read its settings again.
  if (look_.survived_handler && look_.handled_signal->code == SIGHUP)
    return false;
  const double after_s = ending.unix_time - look_.handled_signal->unix_time;
  switch (ending.kind) {
    case EndKind::kExit:
      if (ending.code != 0 && ending.code != 128 + look_.handled_signal->code)
        return after_s < deadline::kFailureAfterSignal;
      [[fallthrough]];
    case EndKind::kVanished:
      return after_s < deadline::kSignalMemory;
    case EndKind::kAbort:
      return after_s < deadline::kSurvival;
    case EndKind::kFault:
      return ending.code == SIGABRT && !look_.survived_handler &&
             after_s < deadline::kSurvival;
    default:
      return false;
  }
}

void RankMachine::BeginEnding(Ending ending, Time now, RankActions& actions) {
  const auto dated = [&](Ending event) {
    const double ago_s = now.unix_s - event.unix_time;
    if (look_.init_at_s > 0)
      event.at_s = std::max(0.0, now.s - ago_s - look_.init_at_s);
    return event;
  };
  const bool answers = AnswersHandledSignal(ending);
  if (answers && ending.kind == EndKind::kVanished) masked_end_ = dated(ending);
  ending_ = dated(answers ? *look_.handled_signal : std::move(ending));
  actions.keep_last_stacks = actions.save_record = true;
}

void RankMachine::NoteMemoryKill() {
  const bool killed_in_script = look_.task && ending_->kind == EndKind::kExit &&
                                ending_->code == 128 + SIGKILL;
  if (ending_->kind != EndKind::kVanished && !killed_in_script) return;
  ending_->out_of_memory = look_.memory_kill_limit_bytes.has_value();
  ending_->memory_limit_bytes = look_.memory_kill_limit_bytes.value_or(0);
}

bool RankMachine::AwaitsWaitStatus(Time now) const {
  const std::optional<Ending>& end = masked_end_ ? masked_end_ : ending_;
  return state_ == RankState::kGone && end->kind == EndKind::kVanished &&
         end->code == 0 && now.unix_s - end->unix_time <= kWaitStatusSeconds;
}

bool RankMachine::Vanished() const {
  return state_ == RankState::kGone && !look_.noted_end &&
         phase() != Phase::kFinalized;
}

bool RankMachine::FailedUnannounced() const {
  return state_ == RankState::kGone && !look_.noted_end && ending_->code != 0 &&
         ending_->kind != EndKind::kSignal &&
         ending_->kind != EndKind::kEndedByUs;
}

bool RankMachine::Finished(Time now) const {
  if (state_ == RankState::kWithdrawn) return false;
  if (state_ == RankState::kGone) return true;
  if (ending_ &&
      (ending_->kind == EndKind::kExit ||
       ending_->kind == EndKind::kNotStarted || hold() == Hold::kForReport))
    return true;
  return phase_ == Phase::kFinalized &&
         now.s - finalized_at_s_ > deadline::kExitAfterFinalize;
}

bool RankMachine::MayBeFirstToLeave(Time now) const {
  return !look_.task && phase_ == Phase::kRunning && ending_ &&
         ending_->kind == EndKind::kExit && ending_->code == 0 &&
         now.unix_s - ending_->unix_time < deadline::kExitTogether;
}

bool RankMachine::NearTimeout(double job_timeout_s) const {
  const double limit_s = look_.timeout_s > 0 ? look_.timeout_s : job_timeout_s;
  const auto near = [&](double seconds) {
    return seconds > std::max(limit_s - 5, limit_s / 4) &&
           seconds < limit_s + 3;
  };
  return !ending_ && (near(progress_.still_s()) ||
                      near(progress_.stopped_s()) || near(look_.file_block_s));
}

bool RankMachine::HasPassedTimeout(double job_timeout_s, double share) const {
  const double limit_s =
      share * (look_.timeout_s > 0 ? look_.timeout_s : job_timeout_s);
  return state_ != RankState::kGone && look_.timeout_s >= 0 &&
         std::max(look_.file_block_s,
                  progress_.still_s() + progress_.stopped_s()) >= limit_s;
}

bool RankMachine::MayPrint() const {
  if (look_.outside) return true;  // The helper prints for it.
  return state_ != RankState::kGone && progress_.stopped_s() == 0 &&
         (!ending_ || hold() != Hold::kNone);
}

RankRecord RankMachine::Record() const {
  return {.rank = look_.rank,
          .pid = look_.pid,
          .phase = phase_,
          .progress = progress_.count(),
          .still_s = progress_.still_s(),
          .stopped_s = progress_.stopped_s(),
          .timeout_s = look_.timeout_s,
          .idle = outside_ && outside_->idle.seconds > 0
                      ? std::optional(outside_->idle)
                      : std::nullopt,
          .launches = outside_ && outside_->launches,
          .ending = ending_};
}

}  // namespace mpiwatch
