#include "diagnose/hang_history.h"

#include <algorithm>
#include <utility>

#include "base/deadlines.h"
#include "diagnose/common/silence.h"
#include "diagnose/hangs/hang.h"

namespace mpiwatch {
namespace {

constexpr size_t kMostHangs = 8;
constexpr double kLeastStandstillSeconds = 2;
// A healthy node may be this much later than the rest with a checkpoint.
constexpr double kLongestInnocentPauseSeconds = 10;

// At a kill or a query there is no time to wait for the timeout. A standstill
// then counts if it is much longer than the job's ordinary waits.
double ShortTimeout(const JobView& job) {
  double usual_s = 0;
  for (const NodeRecord& node : job.nodes)
    usual_s = std::max(usual_s, node.longest_ordinary_wait_s);
  const double unusual_s = std::min(5 * usual_s, 1.5 * usual_s + 10);
  return std::min(job.timeout_s, std::max(kLeastStandstillSeconds, unusual_s));
}

bool AnyWasKilled(const JobView& job) {
  return AnyRank(job, [](const RankRecord& rank) {
    return rank.ending && WasKilled(*rank.ending);
  });
}

// Some ranks can leave MPI_Init or MPI_Finalize, or trade data in it, while the
// call never returns for the rest.
bool IsStillInStartOrEnd(const JobView& job, const Hang& hang) {
  if (hang.findings.empty()) return false;
  const Kind kind = hang.findings[0].kind;
  return AnyRank(job, [&](const RankRecord& rank) {
    return (kind == Kind::kShutdownStall && rank.phase == Phase::kInFinalize) ||
           (kind == Kind::kStartupStall && rank.phase == Phase::kInInit);
  });
}

bool HasMovedOn(const JobView& job, const Hang& hang) {
  const RankRecord* witness = FindWitness(job, hang);
  if (witness == nullptr || witness->progress == hang.witness_progress ||
      IsStillInStartOrEnd(job, hang))
    return false;
  // A call may return just because its peer was killed, and the record of that
  // kill may be late or lost. A few calls count only if the rank lives on, or
  // if it was not in a call at all.
  constexpr uint64_t kMostProgressInAKill = 8;
  const bool was_working =
      !hang.findings.empty() && Info(hang.findings[0].kind).may_be_working;
  return witness->progress - hang.witness_progress > kMostProgressInAKill ||
         (!AnyWasKilled(job) &&
          (was_working || witness->still_s > deadline::kSlowestKill));
}

// A long serial phase may end in a crash, which then is what ended the job.
bool EndedInACrash(const JobView& job, const Hang& hang,
                   const JobEnding& ending) {
  if (ending.outcome != Outcome::kCrashed || hang.findings.empty() ||
      !Info(hang.findings[0].kind).may_be_working)
    return false;
  return AnyRank(job, [&](const RankRecord& rank) {
    return rank.ending && !WasKilled(*rank.ending) &&
           std::ranges::binary_search(hang.findings[0].ranks, rank.rank) &&
           std::ranges::binary_search(ending.findings[0].ranks, rank.rank);
  });
}

bool IsCritical(const Hang& hang) {
  return !hang.findings.empty() &&
         hang.findings[0].severity == Severity::kCritical;
}

// As FindHang, but it finds none that rests on a silence which may be innocent.
std::optional<Hang> FindCertainHang(const JobView& job, double timeout_s,
                                    Outcome outcome,
                                    const Hang* open = nullptr) {
  std::optional<Hang> found = FindHang(job, timeout_s, open);
  if (!found) return found;
  const auto silent =
      std::ranges::find(found->findings, Kind::kNodeSilent, &Finding::kind);
  if (silent == found->findings.end()) return found;
  const bool killed = outcome == Outcome::kTerminated;
  // Short of the timeout, a kill may also have begun that we have not heard of.
  const double innocent_s = deadline::InnocentSilence(
      job.timeout_s, killed || timeout_s < job.timeout_s);
  const bool certain =
      std::ranges::none_of(job.nodes, [&](const NodeRecord& node) {
        if (!IsOverdue(node) ||
            std::ranges::count(silent->nodes, node.name) == 0)
          return false;
        if (!killed) return node.silent_s < innocent_s;
        // Once the job is killed, every node falls silent. One whose next
        // record was not yet due by then may only have lost its last.
        const double witnessed_s = WitnessedSilence(job, node);
        return witnessed_s < node.interval_s + deadline::kSlowestKill ||
               std::min(witnessed_s, job.elapsed_s - found->onset_s) <
                   innocent_s;
      });
  return certain ? found : std::nullopt;
}

// A node that falls silent takes its evidence with it. What had been found on
// it is not over for that, and stays beside the new finding.
void KeepFindingsOnSilentNodes(const Hang& earlier, Hang& found) {
  const auto silent =
      std::ranges::find(found.findings, Kind::kNodeSilent, &Finding::kind);
  if (silent == found.findings.end()) return;
  const std::vector<int> lost_ranks = silent->ranks;
  for (const Finding& finding : earlier.findings) {
    const bool lost_its_evidence = std::ranges::any_of(
        finding.ranks,
        [&](int rank) { return std::ranges::binary_search(lost_ranks, rank); });
    if (lost_its_evidence &&
        std::ranges::count(found.findings, finding.kind, &Finding::kind) == 0)
      found.findings.push_back(finding);
  }
}

// A node that still answered once a hang had been found elsewhere is not its
// cause. An abort may have ended that node before it could say so.
bool RestsOnLaterSilence(const JobView& job, const Hang& open,
                         const Hang& found) {
  const auto silent =
      std::ranges::find(found.findings, Kind::kNodeSilent, &Finding::kind);
  if (silent == found.findings.end() || open.findings.empty() ||
      open.findings[0].kind == Kind::kNodeSilent)
    return false;
  // Most nodes at once: the job was killed, or its file system has failed.
  if (2 * std::ssize(silent->nodes) > CountNodes(job)) return true;
  return std::ranges::all_of(job.nodes, [&](const NodeRecord& node) {
    return std::ranges::count(silent->nodes, node.name) == 0 ||
           (node.elapsed_s >= open.onset_s + job.timeout_s &&
            std::ranges::count(open.findings[0].nodes, node.name) == 0);
  });
}

// Its witness, or ranks that waited for it, can no longer be seen.
bool LostItsEvidence(const JobView& job, const Hang& hang) {
  return !hang.findings.empty() && hang.findings[0].kind != Kind::kNodeSilent &&
         std::ranges::any_of(job.nodes, IsOverdue);
}

// A silence has a threshold of its own.
void BlameNoNodeForAPause(Hang& hang) {
  if (hang.seconds >= kLongestInnocentPauseSeconds) return;
  for (Finding& finding : hang.findings) {
    if (finding.kind == Kind::kNodeSilent ||
        !std::exchange(finding.node_at_fault, false))
      continue;
    finding.paste.clear();
    finding.advice =
        "That is too short a time to blame a node. If it happens there again, "
        "send this report to support.";
  }
}

// A standstill that is no declared hang. SIGKILL may come at any time, so it is
// looked for in every report. `found` is a warning that has passed the timeout.
std::optional<Hang> TrackStandstill(JobView& job, Outcome outcome,
                                    std::optional<Hang> found,
                                    std::optional<Hang> earlier) {
  const bool running = outcome == Outcome::kRunning;
  if (!found) {
    found = FindCertainHang(job, ShortTimeout(job), outcome);
    if (found && !IsCritical(*found) && running &&
        job.occasion == Occasion::kRoutine)
      found.reset();
    if (found) BlameNoNodeForAPause(*found);
  }
  if (found && IsCritical(*found)) {
    if (earlier) KeepFindingsOnSilentNodes(*earlier, *found);
    job.last_standstill = found;
  } else if (earlier && (!running || LostItsEvidence(job, *earlier))) {
    found = job.last_standstill = std::move(earlier);
  }
  if (!found || !running) return found;
  for (Finding& finding : found->findings) {
    if (std::exchange(finding.severity, Severity::kWarning) ==
        Severity::kCritical)
      finding.summary +=
          found->seconds < job.timeout_s
              ? " That is short of the timeout, so it may yet move on."
              : " It may yet move on.";
  }
  return found;
}

}  // namespace

const RankRecord* FindWitness(const JobView& job, const Hang& hang) {
  for (const NodeRecord& node : job.nodes) {
    const auto rank = std::ranges::lower_bound(node.ranks, hang.witness, {},
                                               &RankRecord::rank);
    if (rank != node.ranks.end() && rank->rank == hang.witness) return &*rank;
  }
  return nullptr;
}

std::optional<Hang> TrackHangs(JobView& job, const JobEnding& ending) {
  const Outcome outcome = ending.outcome;
  Hang* open = !job.stalls.empty() && !job.stalls.back().over
                   ? &job.stalls.back()
                   : nullptr;
  if (open != nullptr) {
    open->seconds = std::max(open->seconds, job.elapsed_s - open->onset_s);
    open->over = outcome == Outcome::kCompleted || HasMovedOn(job, *open) ||
                 EndedInACrash(job, *open, ending);
    if (open->over) open = nullptr;
  }
  std::optional<Hang> earlier =
      std::exchange(job.last_standstill, std::nullopt);
  if (earlier && HasMovedOn(job, *earlier)) earlier.reset();
  // Killing a job that was declared hung adds nothing to know.
  if (outcome == Outcome::kCompleted || outcome == Outcome::kCrashed ||
      (open != nullptr && outcome != Outcome::kRunning))
    return std::nullopt;

  std::optional<Hang> found =
      FindCertainHang(job, job.timeout_s, outcome, open);
  if (found && IsCritical(*found)) {
    if (open != nullptr && RestsOnLaterSilence(job, *open, *found))
      return std::nullopt;
    if (open != nullptr || earlier)
      KeepFindingsOnSilentNodes(open != nullptr ? *open : *earlier, *found);
    (open != nullptr ? *open : job.stalls.emplace_back()) = *std::move(found);
    if (job.stalls.size() > kMostHangs) job.stalls.erase(job.stalls.begin());
    return std::nullopt;
  }
  if (open != nullptr) return std::nullopt;
  return TrackStandstill(job, outcome, std::move(found), std::move(earlier));
}

}  // namespace mpiwatch
