#include "diagnose/endings/death.h"

#include <algorithm>
#include <csignal>
#include <string>

#include "diagnose/endings/ending.h"
#include "diagnose/hangs/observe.h"

namespace mpiwatch {
namespace {

// Ranks that fail this close together in the same way share a cause.
constexpr double kSameMomentSeconds = 1;

// A rank that vanishes is noticed from outside, up to this much later.
constexpr double kNoticeSeconds = 0.05;

// The type of the Python exception that made a rank exit or call MPI_Abort.
std::string FatalException(const RankRecord& rank) {
  const bool fatal = rank.ending && rank.ending->code != 0 &&
                     (rank.ending->kind == EndKind::kExit ||
                      rank.ending->kind == EndKind::kAbort);
  return fatal ? rank.uncaught : "";
}

// Whether a later rank failed by itself, in the same way and place as the
// first.
bool FailedAlike(const Member& first, const Member& later) {
  const Ending& a = *first.record->ending;
  const Ending& b = *later.record->ending;
  if (WasKilled(a) || a.out_of_memory || a.kind != b.kind || a.code != b.code ||
      b.unix_time - a.unix_time >= kSameMomentSeconds)
    return false;
  const Stack* a_stack = FindStack(*first.node, a.stack);
  const Stack* b_stack = FindStack(*later.node, b.stack);
  return a_stack == nullptr || b_stack == nullptr ? a_stack == b_stack
                                                  : *a_stack == *b_stack;
}

// A script's own failure is in its output already. We have something to add if
// it took others with it, or if its node stands out.
bool IsSelfExplanatory(const Roster& roster, const DeathFigures& death,
                       const LaterEndings& later) {
  if (death.out_of_memory || later.killed > 0 || !death.defects.empty())
    return false;
  if (death.ending == EndKind::kFault) return death.code == SIGPIPE;
  if (death.ending != EndKind::kExit || death.code == 128 + SIGILL)
    return false;
  const std::vector<std::string>& failing = death.culprits.nodes;
  // Slurm may have killed the other nodes' helpers with their tasks.
  const bool others_were_cut_short =
      roster.job().launch.ended &&
      std::ranges::any_of(roster.job().nodes, [&](const NodeRecord& node) {
        return !node.done && std::ranges::count(failing, node.name) == 0;
      });
  return !others_were_cut_short;
}

// When Slurm kills a whole step, it kills the helpers too, and only a few are
// quick enough to save a death. That looks like the death of one rank.
bool MayBeJobKill(const JobView& job, const Member& member) {
  constexpr double kStepKillSeconds = 0.3;
  const Ending& first = *member.record->ending;
  return first.kind == EndKind::kVanished && !first.out_of_memory &&
         !member.node->tasks && job.nodes.size() > 1 &&
         job.launch.launcher == "srun" &&
         job.launch.exit_status == 128 + SIGKILL &&
         std::ranges::none_of(job.nodes, [&](const NodeRecord& node) {
           return node.unix_time > first.unix_time + kStepKillSeconds;
         });
}

}  // namespace

DeathFigures DetectDeath(const Roster& roster, const std::vector<int>& failed) {
  const Member& member = roster[failed[0]];
  const Ending& first = *member.record->ending;
  std::vector<int> ranks = {failed[0]};
  LaterEndings later;
  for (size_t i = 1; i < failed.size(); ++i) {
    const Member& other = roster[failed[i]];
    if (FailedAlike(member, other)) {
      ranks.push_back(failed[i]);
    } else {
      if (later.count++ == 0)
        later.after_s = other.record->ending->unix_time - first.unix_time;
      later.killed += WasKilled(*other.record->ending) ? 1 : 0;
    }
  }
  if (later.count > 0) {
    later.order_unsure = first.kind == EndKind::kVanished &&
                         !first.out_of_memory && later.after_s < kNoticeSeconds;
  }

  DeathFigures figures = {.culprits = Blame(roster, std::move(ranks)),
                          .later = later,
                          .node = member.node->name,
                          .pid = member.record->pid,
                          .is_task = member.node->tasks,
                          .phase = member.record->phase,
                          .ending = first.kind,
                          .code = first.code,
                          .at_s = first.at_s,
                          .sender = first.sender,
                          .detail = first.detail,
                          .out_of_memory = first.out_of_memory,
                          .memory_limit_bytes = first.memory_limit_bytes,
                          .exception = FatalException(*member.record)};
  figures.defects = member.node->defects;
  figures.may_be_job_kill = MayBeJobKill(roster.job(), member);
  figures.self_explanatory = member.node->from_outside &&
                             !member.node->training &&
                             IsSelfExplanatory(roster, figures, later);
  figures.culprits.stack = StackAt(*member.node, first.stack);
  if (figures.is_task && roster.size() > 1) figures.tasks = CountTasks(roster);
  if (!figures.is_task && FindStack(*member.node, first.stack) == nullptr)
    figures.last_call = LastCall(member);
  return figures;
}

TaskCounts CountTasks(const Roster& roster) {
  TaskCounts tasks = {.total = roster.size(),
                      .job_ended = HasEnded(roster.job())};
  for (int rank = 0; rank < roster.size(); ++rank) {
    const RankRecord* record = roster[rank].record;
    if (record == nullptr || !record->ending) continue;
    const Ending& ending = *record->ending;
    if (WasKilled(ending)) {
      ++tasks.killed;
    } else if (ending.kind == EndKind::kExit && ending.code == 0) {
      ++tasks.finished;
    } else {
      ++tasks.failed;
    }
  }
  return tasks;
}

std::optional<UntidyExitFigures> DetectUntidyExit(const Roster& roster) {
  std::vector<int> unfinalized;
  std::vector<int> bad_status;
  for (int rank = 0; rank < roster.size(); ++rank) {
    const RankRecord* record = roster[rank].record;
    if (record == nullptr || !record->ending || roster[rank].node->tasks ||
        record->ending->kind != EndKind::kExit)
      continue;
    if (record->phase == Phase::kRunning) unfinalized.push_back(rank);
    if (record->ending->code != 0) bad_status.push_back(rank);
  }
  const std::vector<int>& ranks = bad_status.empty() ? unfinalized : bad_status;
  if (ranks.empty()) return std::nullopt;
  const Member& first = roster[ranks[0]];
  const Ending& ending = *first.record->ending;
  UntidyExitFigures figures = {.culprits = Blame(roster, ranks),
                               .status = ending.code,
                               .at_s = ending.at_s,
                               .exception = FatalException(*first.record)};
  if (const Stack* traceback = FindStack(*first.node, ending.stack);
      traceback != nullptr && !figures.exception.empty())
    figures.culprits.stack = Describe(*traceback);
  return figures;
}

// A rank is watched only for a moment after MPI_Finalize, but may go on to
// write its results. If that fails, only the launcher's status shows it.
std::optional<LateFailureFigures> DetectLateFailure(const JobView& job) {
  const int status = job.launch.exit_status.value_or(0);
  if (status == 0 || job.nodes.empty() || job.nodes[0].tasks)
    return std::nullopt;
  return LateFailureFigures{.status = status, .elapsed_s = job.elapsed_s};
}

}  // namespace mpiwatch
