#include "helper/monitor.h"

#include <algorithm>
#include <utility>

#include "control/abort_policy.h"

namespace mpiwatch {
namespace {

// The first looks for the job directory, which grow to the pace of the lease.
constexpr double kFirstLookSeconds = 0.02;

bool ShowsAbort(const JobDirectory& directory, OnHang on_hang, bool was) {
  const absl::StatusOr<Report> report = directory.ReadReport();
  return report.ok() && IsBeingAborted(*report, directory.path(), on_hang, was);
}

}  // namespace

Monitor::Monitor(Runtime& runtime, Launcher& launcher, JobDirectory directory,
                 ReporterRole role, bool follows_job, Log log)
    : runtime_(runtime),
      launcher_(launcher),
      first_run_(std::move(directory)),
      role_(std::move(role)),
      follows_job_(follows_job),
      log_(std::move(log)) {}

void Monitor::Run() {
  runtime_.StartThread([this] { ReportOnAllRuns(); });
  MonitorMachine machine(first_run_.path());
  for (;; launcher_.Wait(machine.deadline_s() - runtime_.Now().s)) {
    const MonitorState before = machine.state();
    const MonitorActions actions =
        machine.Step({launcher_.HasEnded(), abort_ordered_, report_finished_},
                     runtime_.Now());
    log_.Change(before, machine.state(), "monitor");
    if (!actions.print.empty()) launcher_.Print(actions.print);
    if (actions.signal_launcher != 0) launcher_.Signal(actions.signal_launcher);
    if (actions.release_launcher) launcher_.Release();
    if (actions.finish_report) {
      launcher_ended_ = true;
      reporter_doorbell_->Ring();
    }
    if (machine.state() == MonitorState::kExited) return;
  }
}

void Monitor::ReportOnAllRuns() {
  role_.launch = follows_job_ ? launcher_.Describe() : Launch();
  bool last_run = false;
  for (int run = 1; !last_run; ++run) {
    const JobDirectory directory = first_run_.Run(run);
    const JobDirectory next = first_run_.Run(run + 1);
    role_.directory = directory.path();
    Reporter reporter(runtime_, directory, launcher_, log_, role_,
                      Election("launcher", kMonitorPriority, 0));
    const bool saw_records = follows_job_ && Follow(reporter, directory, next);
    while (!follows_job_ && !launcher_ended_) reporter_doorbell_->Wait(kNever);
    last_run = launcher_ended_ && !next.Exists();
    const std::optional<int> status =
        last_run ? launcher_.ExitStatus() : std::nullopt;
    if (follows_job_ && last_run && status != 0)
      ExplainFailure(reporter, directory, saw_records);
    reporter.Handle(
        report::LauncherEnded{status, follows_job_ && directory.HasRecords()});
    while (!reporter.done()) {
      runtime_.Sleep(reporter.SecondsToWake());
      reporter.Handle(report::Wake{});
    }
  }
  report_finished_ = true;
  launcher_.Ring();
}

bool Monitor::Investigate(LaunchStage stage, Reporter& reporter) {
  if (!launcher_.Investigate(stage, role_.settings.timeout_s, *role_.launch))
    return false;
  reporter.Handle(report::LauncherSeen{*role_.launch});
  return true;
}

// A launch that failed before any rank came has no directory yet. Nor has one
// of plain tasks under srun, though they may well have run.
void Monitor::ExplainFailure(Reporter& reporter, const JobDirectory& directory,
                             bool saw_records) {
  Investigate(LaunchStage::kFailed, reporter);
  if (!role_.launch->troubles.empty() && role_.launch->launcher != "srun" &&
      !saw_records && !directory.Exists())
    log_.IfFailed(directory.Create(), "create the job directory");
}

bool Monitor::Follow(Reporter& reporter, JobDirectory directory,
                     const JobDirectory& next) {
  bool launch_written = false;
  bool may_be_aborted = role_.settings.on_hang != OnHang::kReport;
  for (double pause_s = kFirstLookSeconds; !launcher_ended_;
       pause_s *= launch_written ? kNever : 1.3) {
    const bool news = Investigate(reporter.machine().has_seen_nodes()
                                      ? LaunchStage::kHasRanks
                                      : LaunchStage::kNoRankYet,
                                  reporter);
    if (launch_written ? news : (launch_written = directory.HasRecords()))
      log_.IfFailed(directory.WriteLaunch(*role_.launch),
                    "describe the launch");
    if (reporter.SecondsToWake() == 0) {
      reporter.Handle(report::Wake{});
      if (next.Exists() && directory.IsFinal()) break;
      if (may_be_aborted) {
        const std::optional<Request> request =
            directory.ReadRequest().value_or(std::nullopt);
        // A final report does not change, so it is read once.
        const bool final = directory.IsFinal();
        const bool was = abort_ordered_;
        abort_ordered_ =
            (was || final || (request && request->kind == Request::kAbort)) &&
            ShowsAbort(directory, role_.settings.on_hang, was);
        may_be_aborted = !final;
        if (abort_ordered_ != was) launcher_.Ring();
      }
    }
    reporter_doorbell_->Wait(std::min(pause_s, reporter.SecondsToWake()));
  }
  return launch_written;
}

}  // namespace mpiwatch
