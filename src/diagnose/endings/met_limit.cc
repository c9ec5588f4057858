// Decides which limit, if any, a rank had met. errno alone seldom settles it,
// as it may be from a call of long before.

#include "diagnose/endings/met_limit.h"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <map>
#include <optional>
#include <tuple>

#include "absl/strings/match.h"
#include "diagnose/endings/met_limit_figures.h"
#include "diagnose/hangs/observe.h"

namespace mpiwatch {
namespace {

enum class Met { kNo, kLikely, kSurely };

// What is known of a rank's end or standstill, besides its gauges.
struct Symptoms {
  bool failed = false;
  int error = 0;
  int signal = 0;
  bool gave_up = false;  // By exit, MPI_Abort or abort, as after a failed call.
  bool killed = false;   // Without warning.
  bool is_task = false;
  bool exact_error = false;        // It is that of the exception that ended it.
  bool allocation_failed = false;  // By its stack or its exception.
};

bool IsNear(const Gauge& gauge, double share) {
  return static_cast<double>(gauge.used) >=
         share * static_cast<double>(gauge.limit);
}

bool ReportsFailedAllocation(const Frame& frame) {
  return absl::StrContains(frame.function, "bad_alloc") ||
         frame.function.starts_with("operator new") ||
         frame.function == "_gfortran_os_error_at";
}

Symptoms ReadSymptoms(const Member& member, bool failed) {
  const RankRecord& rank = *member.record;
  Symptoms symptoms = {.is_task = member.node->tasks};
  if (!rank.uncaught.empty()) {
    symptoms.failed = symptoms.gave_up = symptoms.exact_error = true;
    symptoms.error = rank.limits->error;
    symptoms.allocation_failed = rank.uncaught.ends_with("MemoryError");
  }
  if (symptoms.failed || !failed || !rank.ending) return symptoms;
  const Ending& ending = *rank.ending;
  const bool exits =
      ending.kind == EndKind::kExit || ending.kind == EndKind::kAbort;
  symptoms.failed = true;
  symptoms.error = rank.limits->error;
  symptoms.signal = !exits             ? ending.code
                    : symptoms.is_task ? std::max(ending.code - 128, 0)
                                       : 0;
  symptoms.gave_up =
      (exits && symptoms.signal == 0) || symptoms.signal == SIGABRT;
  symptoms.killed = symptoms.signal == SIGKILL ||
                    (ending.kind == EndKind::kVanished && ending.code == 0);
  const Stack* stack = FindStack(*member.node, ending.stack);
  symptoms.allocation_failed =
      symptoms.gave_up && stack != nullptr &&
      std::ranges::any_of(stack->frames, ReportsFailedAllocation);
  return symptoms;
}

Met JudgeMemory(const Gauge& gauge, const Symptoms& symptoms) {
  if (gauge.refused > 0)
    return gauge.used + gauge.refused > gauge.limit ? Met::kSurely : Met::kNo;
  if (symptoms.error == ENOMEM || symptoms.allocation_failed)
    return IsNear(gauge, 0.9) ? Met::kSurely : Met::kLikely;
  return IsNear(gauge, 0.99) ? Met::kLikely : Met::kNo;
}

Met JudgeProcesses(const Gauge& gauge, const Symptoms& symptoms) {
  // Others, and our own, come and go between the refusal and the count.
  constexpr int64_t kPassingThreads = 3;
  const bool full = gauge.used + kPassingThreads >= gauge.limit;
  if (gauge.refused > 0 || (symptoms.error == EAGAIN && symptoms.exact_error))
    return full || IsNear(gauge, 0.9) ? Met::kSurely : Met::kNo;
  return gauge.used >= gauge.limit || (full && symptoms.error == EAGAIN)
             ? Met::kLikely
             : Met::kNo;
}

Met JudgeDisk(const Gauge& gauge, const Symptoms& symptoms) {
  if (gauge.use == FileUse::kFaultedIn) return Met::kSurely;
  if (symptoms.error ==
      (gauge.resource == Resource::kQuota ? EDQUOT : ENOSPC)) {
    if (gauge.limit == 0 && gauge.resource == Resource::kSpace)
      return symptoms.gave_up ? Met::kLikely : Met::kNo;
    return gauge.use <= FileUse::kWorksIn && gauge.limit > 0 ? Met::kSurely
                                                             : Met::kLikely;
  }
  if (symptoms.exact_error) return Met::kNo;
  // A script's command has closed its files by the time that the script fails.
  const bool used = gauge.use == FileUse::kWrites ||
                    (gauge.use == FileUse::kWorksIn && symptoms.is_task);
  // A file that is open needs no further inode.
  return used && (symptoms.gave_up ||
                  (!symptoms.failed && gauge.resource != Resource::kInodes))
             ? Met::kLikely
             : Met::kNo;
}

Met JudgeGauge(const Gauge& gauge, const Symptoms& symptoms) {
  const auto by = [](bool surely, bool likely) {
    return surely ? Met::kSurely : likely ? Met::kLikely : Met::kNo;
  };
  switch (gauge.resource) {
    case Resource::kStack:
    case Resource::kThreadStack:
    case Resource::kOpenMpStack:
    case Resource::kMappings:
      return Met::kSurely;
    case Resource::kOpenFiles:
      return by(symptoms.error == EMFILE &&
                    (symptoms.exact_error || IsNear(gauge, 0.9)),
                gauge.used >= gauge.limit ||
                    (symptoms.error == EMFILE && symptoms.gave_up));
    case Resource::kProcesses:
    case Resource::kCgroupProcesses:
      return JudgeProcesses(gauge, symptoms);
    case Resource::kLockedMemory:
      // Libraries try to lock memory, and do without it.
      return by(gauge.refused > 0 && symptoms.gave_up,
                (gauge.refused > 0 && !symptoms.failed) ||
                    (symptoms.error == ENOMEM && IsNear(gauge, 0.5)));
    case Resource::kVirtualMemory:
    case Resource::kDataSize:
      return JudgeMemory(gauge, symptoms);
    case Resource::kFileSize:
      return by(symptoms.signal == SIGXFSZ || symptoms.error == EFBIG,
                symptoms.gave_up || !symptoms.failed);
    case Resource::kCpuTime:
      return by(symptoms.signal == SIGXCPU,
                symptoms.killed && IsAtHardLimit(gauge));
    case Resource::kSpace:
    case Resource::kInodes:
    case Resource::kQuota:
      return JudgeDisk(gauge, symptoms);
  }
  return Met::kNo;
}

std::string FindRecursion(const Stack* stack) {
  constexpr int kLeastDepth = 8;
  if (stack == nullptr) return "";
  std::map<std::string, int> depths;
  for (const Frame& frame : stack->frames) {
    if (!frame.function.empty() && ++depths[frame.function] == kLeastDepth)
      return frame.function;
  }
  return "";
}

// `failed` asks about its end, and not about a standstill.
std::optional<MetLimitFigures> DetectMetLimit(const Roster& roster, int rank,
                                              bool failed) {
  if (!roster.Has(rank)) return std::nullopt;
  const Member& member = roster[rank];
  if (member.record == nullptr || !member.record->limits) return std::nullopt;
  const Symptoms symptoms = ReadSymptoms(member, failed);
  const auto weight = [&](const Gauge& gauge) {
    return std::tuple(
        JudgeGauge(gauge, symptoms), gauge.refused > 0,
        -static_cast<int>(gauge.use),
        static_cast<double>(gauge.used) /
            static_cast<double>(std::max<int64_t>(gauge.limit, 1)));
  };
  const std::vector<Gauge>& gauges = member.record->limits->gauges;
  const auto best = std::ranges::max_element(gauges, {}, weight);
  const Met met = best == gauges.end() ? Met::kNo : JudgeGauge(*best, symptoms);
  if (met == Met::kNo) return std::nullopt;
  return MetLimitFigures{
      .rank = rank,
      .node = member.node->name,
      .is_task = member.node->tasks,
      .several_nodes = CountNodes(roster.job()) > 1,
      .gauge = *best,
      .certain = symptoms.failed && met == Met::kSurely,
      .recurses =
          member.record->ending && best->resource <= Resource::kOpenMpStack
              ? FindRecursion(
                    FindStack(*member.node, member.record->ending->stack))
              : ""};
}

std::optional<MetLimitFigures> DetectCauseOf(const Roster& roster,
                                             const Finding& finding) {
  const bool death =
      finding.kind == Kind::kRankDied || finding.kind == Kind::kRankLeft;
  const bool stall = finding.kind == Kind::kRankStuck ||
                     finding.kind == Kind::kJobIdle ||
                     Info(finding.kind).family == KindFamily::kNothingMoves;
  if (finding.node_at_fault || (!death && !stall)) return std::nullopt;
  std::optional<MetLimitFigures> found;
  // Where no rank is to blame, any may have met the limit.
  const int count = finding.ranks.empty() && stall
                        ? roster.size()
                        : static_cast<int>(finding.ranks.size());
  for (int i = 0; i < count && !(found && found->certain); ++i) {
    std::optional<MetLimitFigures> met = DetectMetLimit(
        roster, finding.ranks.empty() ? i : finding.ranks[i], death);
    if (met && (!found || met->certain)) found = std::move(met);
  }
  // What is wrong with the node for sure has been given as the cause already.
  if (found && !found->certain && !roster[found->rank].node->defects.empty())
    return std::nullopt;
  return found;
}

std::optional<EndedAtLimitFigures> DetectEndAtLimit(const Roster& roster) {
  std::vector<int> ranks;
  for (int rank = 0; rank < roster.size(); ++rank) {
    const auto met = DetectMetLimit(roster, rank, /*failed=*/true);
    if (met && met->gauge.resource == Resource::kCpuTime &&
        roster[rank].record->ending)
      ranks.push_back(rank);
  }
  if (ranks.empty()) return std::nullopt;
  return EndedAtLimitFigures{.culprits = Blame(roster, ranks),
                             .at_s = roster[ranks[0]].record->ending->at_s};
}

}  // namespace

void ExplainByLimits(const JobView& job, Outcome outcome,
                     std::vector<Finding>& findings) {
  if (!AnyRank(job,
               [](const RankRecord& rank) { return rank.limits.has_value(); }))
    return;
  const Roster roster(job, job.timeout_s);
  if (outcome == Outcome::kTerminated) {
    if (const auto ended = DetectEndAtLimit(roster))
      findings.insert(findings.begin(), Word(*ended));
  }
  for (Finding& finding : findings) {
    if (const auto cause = DetectCauseOf(roster, finding))
      finding = Word(*cause, job.launch, std::move(finding));
  }
}

}  // namespace mpiwatch
