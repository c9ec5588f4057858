// The report's machine from the end of a node's ranks to the final report.

#include <algorithm>
#include <utility>

#include "base/deadlines.h"
#include "control/discretion.h"
#include "control/report_machine.h"
#include "diagnose/diagnose.h"
#include "diagnose/endings/ending.h"

namespace mpiwatch {
namespace {

constexpr double kSpawnedReportSeconds = 1;

}  // namespace

// ---- When this node's ranks have ended

void ReportMachine::AwaitNodes() {
  const bool stragglers = state_ == ReportState::kAwaitingStragglers;
  if (records_.JobHasEnded(Waited())) return Finish();
  if (Waited() < (stragglers ? deadline::kStragglers : deadline::kOtherNodes))
    return;
  if (!stragglers) {
    Report report = Judge(Occasion::kRoutine);
    const bool running = report.outcome == Outcome::kRunning;
    // Tasks end when they like, so one that is done does not wait for the rest.
    if (!running || !report.job.nodes[0].tasks) {
      Enter(ReportState::kAwaitingStragglers);
      // We may be killed with the job at any moment.
      if (!running && role_.has_monitor) PublishIfNew(std::move(report));
      return;
    }
  }
  // First resign, then read again. A node that ends in between is then either
  // seen by us, or sees that the report is left to it.
  Enter(ReportState::kHandingOver);
  election_.Resign();
  RenewLease();
  Read();
}

void ReportMachine::HandOver() {
  if (records_.JobHasEnded(0)) return Finish();
  PublishIfNew(Judge(Occasion::kRoutine));
}

// ---- When the launcher has ended

void ReportMachine::AwaitLastRecords() {
  if (role_.only_for_mpi && !records_.has_mpi())
    return Enter(ReportState::kDone);
  // The failure may be a spawned rank's, whose own report is about to say so.
  if (launcher_end_->exit_status != 0 && !records_.spawned().empty() &&
      std::ranges::none_of(records_.spawned(), &SpawnedWorld::crashed) &&
      Waited() < kSpawnedReportSeconds)
    return;
  if (records_.JobHasEnded(Waited()) && records_.AllDone()) return Finish();
  // Slurm may kill the helper of a plain task before its last record.
  if (records_.from_outside() &&
      (launcher_end_->exit_status == 0 || records_.AllDone()))
    return Finish();
  if (Waited() < deadline::kOtherNodes) return;
  if (MustTellCrashNow()) return Finish();
  AskNodes(ReportState::kAskingLastRecords);
  AskWhetherAllNodesFailed();
}

// In a large job, to ask and read again can outlast the launcher's hold, and we
// may be killed after that. A rank that failed by itself was saved before the
// others. One that was killed may yet prove to be one of all.
bool ReportMachine::MustTellCrashNow() {
  const double reading_s = Waited();
  if (!Pace{.nodes = records_.size()}.IsLarge() ||
      2 * reading_s + deadline::kAnswer + deadline::kPrint <
          deadline::kMonitorFinish)
    return false;
  records_.NoteLauncherEnded(launcher_end_->exit_status);
  const Report report = Judge(Occasion::kEnd);
  return report.outcome == Outcome::kCrashed &&
         AnyRank(report.job, [&](const RankRecord& rank) {
           return rank.ending && !WasKilled(*rank.ending) &&
                  std::ranges::binary_search(report.findings[0].ranks,
                                             rank.rank);
         });
}

// srun exits with 0 if it loses all its nodes, as no task's status reaches it.
void ReportMachine::AskWhetherAllNodesFailed() {
  const std::vector<const NodeRecord*> live = records_.LiveNodes();
  if (launcher_end_->exit_status != 0 || records_.launch().launcher != "srun" ||
      live.empty() || std::ssize(live) < records_.size() ||
      role_.ask_which_are_down == nullptr)
    return;
  report::AskWhichAreDown ask;
  for (const NodeRecord* node : live) ask.nodes.push_back(node->name);
  actions_.emplace_back(std::move(ask));
}

// The report is final at MPI_Finalize, and the job may yet fail.
void ReportMachine::Amend(Report earlier) {
  if (earlier.outcome == Outcome::kCompleted &&
      earlier.job.launch.exit_status.value_or(0) == 0) {
    saved_->verdict_key = VerdictKey(earlier);
    earlier.job.launch.exit_status = launcher_end_->exit_status;
    Report report = Diagnose(std::move(earlier.job));
    if (report.findings.size() > earlier.findings.size())
      return Publish(std::move(report), Stage::kAmended);
  }
  Enter(ReportState::kDone);
}

// ---- The final report

void ReportMachine::Finish() {
  Enter(ReportState::kFinishing);
  if (launcher_end_) {
    if (saved_->edition.stage >= Stage::kLauncherEnded) return RecordsAreGone();
    records_.NoteLauncherEnded(launcher_end_->exit_status);
  }
  Report report = Judge(Occasion::kEnd);
  // A node that is still to save its last record would find no directory.
  const bool may_remove =
      !named_the_report_ &&
      (records_.AllDone() || launcher_end_ || IsFromOutside(report.job));
  if (may_remove && !IsWorthKeeping(report, role_.settings))
    return LeaveNothing(report);
  Publish(std::move(report),
          launcher_end_ ? Stage::kLauncherEnded : Stage::kFinal);
}

void ReportMachine::LeaveNothing(const Report& report) {
  StartErrands(report, /*new_verdict=*/false, /*is_last=*/true);
  const Publication unsaved = {report, ""};
  for (Announcement& mistake : AnnounceMistakes(unsaved, role_.settings))
    Say(std::move(mistake));
  if (IsWorthTelling(report) && !role_.settings.quiet)
    Say({.text = AnnounceVerdict(unsaved).text});
  actions_.emplace_back(report::RemoveDirectory{});
  AwaitErrands();
  Enter(ReportState::kDone);
}

void ReportMachine::AfterFinal(const Publication& publication,
                               const std::string& replaced_key) {
  const Report& report = publication.report;
  const bool completed = report.outcome == Outcome::kCompleted;
  // After a bad end, the records stay for the monitor to have the last word.
  const bool removes = publication.saved.ok() && records_.AllDone() &&
                       (completed || launcher_end_ || !role_.has_monitor);
  // Where the directory is not shared, each node has one. One of them speaks.
  const bool one_of_many = completed && !launcher_end_ &&
                           report.job.nodes.size() == 1 &&
                           !report.job.nodes[0].ranks.empty() &&
                           report.job.nodes[0].ranks[0].rank != 0;
  Announcement verdict = AnnounceVerdict(publication);
  if ((role_.settings.quiet && completed && !HasProblem(report)) ||
      said_.contains(verdict.key) || !IsWorthTelling(report)) {
    if (removes) actions_.emplace_back(report::RemoveRecords{});
  } else if (!one_of_many) {
    const bool known_to_be_new = launcher_end_ && verdict.key != replaced_key;
    Say(std::move(verdict), known_to_be_new);
    if (removes) return;  // Once it has been said.
  }
  Enter(ReportState::kDone);
}

void ReportMachine::On(const report::Announced& announced) {
  if (announced.said) said_.insert(announced.key);
  if (state_ != ReportState::kFinishing || announced.key != saved_->verdict_key)
    return;
  if (announced.said) actions_.emplace_back(report::RemoveRecords{});
  Enter(ReportState::kDone);
}

}  // namespace mpiwatch
