// Decides how a job ended, and which rank or node failed first.

#include "diagnose/endings/ending.h"

#include <algorithm>
#include <csignal>

#include "base/deadlines.h"
#include "diagnose/common/silence.h"
#include "diagnose/endings/death.h"
#include "diagnose/hangs/rules.h"
#include "diagnose/mistakes/mistakes.h"
#include "model/training.h"

namespace mpiwatch {
namespace {

// A launcher that kills all ranks reaches the last within this time of the
// first.
constexpr double kTogetherSeconds = 0.3;

// If Slurm kills the other tasks because one failed, it does so well within
// this time.
constexpr double kConsequenceSeconds = 10;

bool EndedWell(const RankRecord& rank) {
  if (rank.phase == Phase::kFinalized)
    return !rank.ending || rank.ending->kind != EndKind::kFault;
  return rank.ending && rank.ending->kind == EndKind::kExit &&
         rank.ending->code == 0;
}

// Open MPI's mpirun exits with the status of the first rank that died, not of
// those that it then killed.
bool BeganWithSigkill(const Launch& launch) {
  return launch.launcher == "openmpi" && launch.exit_status == 128 + SIGKILL;
}

// A worker closes its connections well before it exits, and the others may be
// quicker to die of that.
bool FailedInCollective(const Member& member) {
  const Stack* stack = FindStack(*member.node, member.record->ending->stack);
  return member.node->training && stack != nullptr &&
         !FindCollective(*stack).empty();
}

bool UsedUpItsCpuTime(const RankRecord& rank) {
  return rank.limits &&
         std::ranges::any_of(rank.limits->gauges, [](const Gauge& gauge) {
           return gauge.resource == Resource::kCpuTime && IsAtHardLimit(gauge);
         });
}

// A rank that the launcher kills in answer may be gone before the one that was
// killed first. Of those that vanish together, one with a reason comes first.
void PutExplainedKillFirst(const Roster& roster, std::vector<int>& failed) {
  const auto explained = std::ranges::find_if(failed, [&](int rank) {
    const RankRecord& record = *roster[rank].record;
    const Ending& first = *roster[failed[0]].record->ending;
    return first.kind == EndKind::kVanished &&
           record.ending->kind == EndKind::kVanished &&
           record.ending->unix_time - first.unix_time < kTogetherSeconds &&
           UsedUpItsCpuTime(record);
  });
  if (explained != failed.end())
    std::rotate(failed.begin(), explained, explained + 1);
}

// The ranks that ended badly, earliest first. This compares the clocks of
// different nodes. Where they are synchronised, they differ by far less than a
// launcher takes to kill the other ranks.
std::vector<int> OrderFailures(const Roster& roster) {
  std::vector<int> failed;
  std::vector<int> exited;
  for (int rank = 0; rank < roster.size(); ++rank) {
    const RankRecord* record = roster[rank].record;
    if (record == nullptr || !record->ending) continue;
    // The program may have a handler that recovers from the fault.
    const bool may_survive =
        record->ending->kind == EndKind::kFault && !record->ending->gone &&
        !roster[rank].node->tasks && !HasEnded(roster.job());
    if (!EndedWell(*record) && !may_survive) failed.push_back(rank);
    const bool untidy =
        record->ending->kind == EndKind::kExit &&
        (record->phase != Phase::kFinalized || record->ending->code != 0);
    if (EndedWell(*record) && untidy && !roster[rank].node->tasks)
      exited.push_back(rank);
  }
  // An exit with status 0 without MPI_Finalize, or with another status after
  // it, counts only if some rank really failed: it may be why that one did.
  if (!failed.empty())
    failed.insert(failed.end(), exited.begin(), exited.end());
  std::ranges::sort(failed, {}, [&](int rank) {
    return std::tuple(FailedInCollective(roster[rank]),
                      roster[rank].record->ending->unix_time, rank);
  });
  // A rank records a signal at once, but a SIGKILL is noticed from outside, and
  // later. If the launcher says that a SIGKILL came first, put it first.
  const auto kind = [&](int rank) { return roster[rank].record->ending->kind; };
  const auto killed = std::ranges::find(failed, EndKind::kVanished, kind);
  if (BeganWithSigkill(roster.job().launch) && killed != failed.end() &&
      kind(failed[0]) == EndKind::kSignal)
    std::rotate(failed.begin(), killed, killed + 1);
  PutExplainedKillFirst(roster, failed);
  return failed;
}

// Removes from `failed`, and returns, the tasks that failed long before any was
// killed. The job outlived them, so something else ended it.
std::vector<int> TakeOutlived(const Roster& roster, std::vector<int>& failed) {
  const auto ending = [&](int rank) -> const Ending& {
    return *roster[rank].record->ending;
  };
  const auto kill = std::ranges::find_if(failed, WasKilled, ending);
  if (kill == failed.end() || !roster[*kill].node->tasks) return {};
  const auto recent = std::ranges::find_if(failed, [&](int rank) {
    return ending(*kill).unix_time - ending(rank).unix_time <
           kConsequenceSeconds;
  });
  std::vector<int> outlived(failed.begin(), recent);
  failed.erase(failed.begin(), recent);
  return outlived;
}

// Whether a silent node stopped answering by itself. Every node falls silent
// when the job is killed, so one is not lost if a rank of it recorded the job's
// end. A task that ended by itself is no such record, as the job went on. Nor
// is a node lost if a later helper on it has written a record.
bool NothingExplainsSilence(const JobView& job, const NodeRecord& node) {
  const auto saw_the_end = [&](const RankRecord& rank) {
    return rank.ending && (!node.tasks || WasKilled(*rank.ending));
  };
  const auto is_later_helper = [&](const NodeRecord& other) {
    return other.name == node.name && other.unix_time > node.unix_time;
  };
  return (!node.from_outside || node.down) &&
         std::ranges::none_of(node.ranks, saw_the_end) &&
         std::ranges::any_of(
             node.ranks, [](const RankRecord& rank) { return !rank.ending; }) &&
         std::ranges::none_of(job.nodes, is_later_helper);
}

bool IsLost(const JobView& job, const NodeRecord& node) {
  return IsOverdue(node) && NothingExplainsSilence(job, node);
}

// Whether most nodes that went on could not save records either, between the
// last one of `node` and the next that it promised. Its tasks may have ended
// during that outage, unheard.
bool FellSilentInAnOutage(const JobView& job, const NodeRecord& node) {
  const auto explains = [&](const Outage& outage) {
    return outage.from_unix_s < node.unix_time + node.interval_s &&
           outage.until_unix_s > node.unix_time;
  };
  int peers = 0;
  int troubled = 0;
  for (const NodeRecord& peer : job.nodes) {
    if (peer.unix_time <= node.unix_time || IsOverdue(peer)) continue;
    ++peers;
    troubled += std::ranges::any_of(peer.outages, explains) ? 1 : 0;
  }
  return 2 * troubled > peers;
}

// A helper may be killed with its ranks before it can save their end. Such a
// node is silent too, but only for as long as it takes to end a job and report
// on it.
bool FellSilentBeforeTheEnd(const JobView& job, const NodeRecord& node) {
  constexpr double kReportingSeconds =
      deadline::kOtherNodes + deadline::kStragglers;
  if (FellSilentInAnOutage(job, node)) return false;
  // The other tasks may have finished long before, and so be no witnesses.
  const double silent_s =
      std::max(WitnessedSilence(job, node),
               node.tasks ? node.silent_s - kReportingSeconds : 0);
  return MissedRecords(node, silent_s - deadline::kSlowestKill);
}

// Open MPI's mpirun then exits with one of its own error codes, which are small
// and negative, or with the bare signal that killed its connection to the node.
// A rank that is killed gives 128 plus the signal instead.
bool LauncherLostADaemon(const Launch& launch) {
  constexpr int kLastSignalStatus = 128 + 64;
  const int status = launch.exit_status.value_or(0);
  return launch.launcher == "openmpi" &&
         (status == SIGKILL || (status > kLastSignalStatus && status < 255));
}

// The launcher does not say which node it lost, so only one may be in doubt.
// It may also be one that died before its first record.
const NodeRecord* FindNodeThatLauncherLost(const JobView& job) {
  if (!LauncherLostADaemon(job.launch) || job.watched_ranks != job.ranks)
    return nullptr;
  const bool any_overdue = std::ranges::any_of(
      job.nodes, [&](const NodeRecord& node) { return IsLost(job, node); });
  const auto in_doubt = [&](const NodeRecord& node) {
    return any_overdue ? IsLost(job, node)
                       : LacksLastRecord(job, node) &&
                             NothingExplainsSilence(job, node);
  };
  const auto first = std::ranges::find_if(job.nodes, in_doubt);
  return first != job.nodes.end() &&
                 std::none_of(first + 1, job.nodes.end(), in_doubt)
             ? &*first
             : nullptr;
}

// Whether the whole job was ended from outside. If not, the first rank to end
// failed alone, and the others were killed because of it.
bool KilledWithTheRest(const Roster& roster, const std::vector<int>& failed) {
  const JobView& job = roster.job();
  const Ending& first = *roster[failed[0]].record->ending;
  if (first.kind == EndKind::kEndedByUs) return true;
  if (first.out_of_memory ||
      (first.kind != EndKind::kSignal && first.kind != EndKind::kVanished))
    return false;
  if (first.kind == EndKind::kSignal &&
      (first.sender.empty() || job.watched_ranks == 1))
    return true;
  // When a job is cancelled, Open MPI's daemon may kill its ranks outright just
  // before the scheduler's signal reaches the others. mpirun may crash then,
  // and leave no status.
  const bool daemon_was_quicker = first.kind == EndKind::kVanished &&
                                  job.launch.launcher == "openmpi" &&
                                  (job.launch.exit_status || job.launch.ended);
  const auto alike = std::ranges::count_if(failed, [&](int rank) {
    const Ending& ending = *roster[rank].record->ending;
    return (ending.kind == first.kind ||
            (daemon_was_quicker && ending.kind == EndKind::kSignal)) &&
           ending.sender.empty() == first.sender.empty() &&
           ending.unix_time - first.unix_time < kTogetherSeconds;
  });
  if (2 * alike <= job.watched_ranks) return false;
  if (first.kind == EndKind::kSignal) return true;
  if (IsFaultSignal(job.launch.exit_status.value_or(0) - 128)) return false;
  // Until MPI_Init returns, a rank has no handler, and vanishes at any signal.
  const auto by_same_signal = std::ranges::count(
      failed, first.code,
      [&](int rank) { return roster[rank].record->ending->code; });
  if (first.code != 0 && first.code != SIGKILL &&
      2 * by_same_signal > job.watched_ranks)
    return true;
  // Hydra sends SIGKILL with no SIGTERM before it only when a rank has died.
  return !(job.launch.launcher == "hydra" && job.launch.exit_status) &&
         !BeganWithSigkill(job.launch);
}

// For a job in which no rank failed: whether it ran to its end.
bool Completed(const JobView& job) {
  if (!HasEnded(job)) return false;
  if (job.launch.exit_status == 0) {
    // srun gives that status too if it has lost every node.
    return job.nodes.empty() ||
           !std::ranges::all_of(job.nodes, [&](const NodeRecord& node) {
             return node.down && IsLost(job, node);
           });
  }
  bool any = false;
  for (const NodeRecord& node : job.nodes) {
    if (node.ranks.empty()) continue;
    // MPI_Finalize waits for all ranks, so if one node is done, a node with no
    // last record has only failed to write it. That is not assumed if the
    // launcher ended badly, for a lost node of tasks, or in a post-mortem.
    if (node.done && !node.last_record_lost) {
      if (!std::ranges::all_of(node.ranks, EndedWell)) return false;
      any = true;
    } else if (job.launch.ended || job.occasion == Occasion::kPostMortem ||
               (node.tasks && IsLost(job, node) &&
                (node.down || !FellSilentInAnOutage(job, node)))) {
      return false;
    }
  }
  return any;
}

std::vector<Finding> FindingsOfCompletedJob(const Roster& roster) {
  if (const auto figures = DetectUntidyExit(roster)) return {Word(*figures)};
  if (const auto figures = DetectLateFailure(roster.job()))
    return {Word(*figures)};
  return {};
}

}  // namespace

bool WasKilled(const Ending& ending) {
  return ending.kind == EndKind::kSignal ||
         ending.kind == EndKind::kEndedByUs ||
         (ending.kind == EndKind::kVanished && !ending.out_of_memory);
}

JobEnding JudgeEnding(const JobView& job) {
  const Roster roster(job, job.timeout_s);
  std::vector<int> failed = OrderFailures(roster);
  if (failed.empty()) {
    if (Completed(job))
      return {Outcome::kCompleted, FindingsOfCompletedJob(roster)};
    if (!HasEnded(job)) return {Outcome::kRunning};
    // Slurm kills a helper about a millisecond after its node's last rank.
    const bool killed_unseen = job.launch.launcher == "srun" &&
                               job.launch.exit_status == 128 + SIGKILL;
    return {Outcome::kTerminated, {}, killed_unseen ? SIGKILL : 0};
  }
  std::vector<Finding> findings;
  if (const std::vector<int> outlived = TakeOutlived(roster, failed);
      !outlived.empty()) {
    DeathFigures earlier = DetectDeath(roster, outlived);
    earlier.job_went_on = true;
    findings.push_back(Word(earlier, job.launch));
  }
  const Ending& first = *roster[failed[0]].record->ending;
  if (KilledWithTheRest(roster, failed))
    return {Outcome::kTerminated, findings,
            first.kind == EndKind::kEndedByUs ? 0 : first.code};
  // Independent tasks go on without one of them, unless they are killed for it.
  const bool goes_on =
      roster[failed[0]].node->tasks && !roster[failed[0]].node->training &&
      !HasEnded(job) && std::ranges::none_of(failed, [&](int rank) {
        return roster[rank].record->ending->kind == EndKind::kSignal;
      });
  const DeathFigures death = DetectDeath(roster, failed);
  const auto call = DetectFailedCall(roster, death.culprits, failed[0]);
  findings.insert(findings.begin(),
                  call ? Word(*call) : Word(death, job.launch));
  return {goes_on ? Outcome::kRunning : Outcome::kCrashed, findings};
}

std::vector<Finding> FindLostNodes(const JobView& job, Outcome outcome) {
  const NodeRecord* lost_by_launcher =
      outcome == Outcome::kCrashed ? nullptr : FindNodeThatLauncherLost(job);
  const auto lost = [&](const NodeRecord& node) {
    return &node == lost_by_launcher ||
           (IsLost(job, node) &&
            (node.down || FellSilentBeforeTheEnd(job, node) ||
             PacketsGoUnanswered(job, node)));
  };
  const Roster roster(job, job.timeout_s);
  std::vector<int> ranks;
  for (const NodeRecord& node : job.nodes) {
    if (lost(node) && roster.Has(node.ranks[0].rank) &&
        roster[node.ranks[0].rank].node == &node)
      ranks.push_back(node.ranks[0].rank);
  }
  if (ranks.empty()) return {};
  LostNodesFigures figures = {.silent = DetectNodeSilent(roster, ranks, {})};
  figures.down = roster[ranks[0]].node->down;
  if (2 * figures.silent.silent_nodes > figures.silent.job_nodes &&
      !IsFromOutside(job) && !figures.down)
    return {};
  figures.silent.node_at_fault |= figures.down && figures.silent.job_nodes == 1;
  if (job.nodes[0].tasks) figures.tasks = CountTasks(roster);
  return {Word(figures, job.launch)};
}

Finding NobodyAnswers(const JobView& job) {
  return Word(NobodyAnswersFigures{.elapsed_s = job.elapsed_s,
                                   .data_age_s = job.data_age_s});
}

}  // namespace mpiwatch
