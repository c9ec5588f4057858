// The report's machine from a judgement to what is saved, said and set going.

#include <algorithm>
#include <utility>

#include "base/deadlines.h"
#include "control/discretion.h"
#include "control/report_machine.h"
#include "diagnose/diagnose.h"

namespace mpiwatch {

Report ReportMachine::Judge(Occasion occasion) {
  JobView job = records_.View(occasion);
  if (job.nodes.empty()) {
    job.id = role_.job_id;
    job.elapsed_s = now_.s - started_at_s_;
    job.unix_time = now_.unix_s;
  }
  if (job.timeout_s <= 0) job.timeout_s = role_.settings.timeout_s;
  pace_ = {job.timeout_s, std::max(records_.size(), 1)};
  Report report = Diagnose(std::move(job));
  records_.RememberHangs(report.job);
  return report;
}

void ReportMachine::PublishIfNew(Report report) {
  const bool is_new =
      GistOf(report) != saved_->gist ||
      now_.s - saved_->at_s > Pace::RefreshReport(report.job.elapsed_s);
  if (is_new &&
      (saved_->edition.number > 0 || IsWorthSaving(report, role_.settings)))
    return Publish(std::move(report), Stage::kInterim);
  const Publication unchanged = {report, role_.directory};
  for (Announcement& mistake : AnnounceMistakes(unchanged, role_.settings))
    Say(std::move(mistake));
  AfterInterim(unchanged);
}

void ReportMachine::Publish(Report report, Stage stage) {
  report.edition = {saved_->edition.number + 1, stage};
  if (role_.site != nullptr) {
    duties_ = TakeOnDuties(
        report, role_.settings,
        {.has_monitor = role_.has_monitor,
         .near_time_limit = state_ == ReportState::kNearTimeLimit});
  }
  actions_.emplace_back(
      report::PublishReport{std::make_shared<Report>(std::move(report))});
}

void ReportMachine::On(const report::Published& published) {
  // Somebody else has published. The next wake reads that, and tries again.
  if (absl::IsAborted(published.status)) {
    // In a large job we and the monitor could foil each other for long.
    if (state_ == ReportState::kFinishing && role_.has_monitor &&
        !is_monitor() && pace_.IsLarge())
      Enter(ReportState::kDone);
    return saved_.reset();
  }
  const Report& report = *published.report;
  const std::string replaced_key = saved_->verdict_key;
  saved_->gist.clear();
  const Duties duties = published.status.ok() ? duties_ : Duties();
  if (published.status.ok()) {
    saved_ = {report.edition, GistOf(report), now_.s, VerdictKey(report)};
    records_.RememberActs(report.job);
  }
  StartErrands(report, duties.new_verdict, report.edition.final());
  AfterPublishing({report, role_.directory, published.status}, replaced_key);
  if (report.edition.final() || duties.move_job) AwaitErrands();
  if (duties.move_job)
    actions_.emplace_back(
        report::MoveJob{report.exclude, report.findings[0].title});
}

void ReportMachine::AfterPublishing(const Publication& publication,
                                    const std::string& replaced_key) {
  const Report& report = publication.report;
  if (state_ == ReportState::kAmending) {
    if (VerdictKey(report) != replaced_key)
      Say({.text = AnnounceVerdict(publication).text});
    return Enter(ReportState::kDone);
  }
  for (Announcement& mistake : AnnounceMistakes(publication, role_.settings))
    Say(std::move(mistake));
  if (!report.edition.final()) return AfterInterim(publication);
  AfterFinal(publication, replaced_key);
}

void ReportMachine::StartErrands(const Report& report, bool new_verdict,
                                 bool is_last) {
  const Settings& settings = role_.settings;
  if (role_.site == nullptr) return;
  if (new_verdict && !settings.on_verdict.empty()) {
    last_s_.verdict_command = now_.s;
    actions_.emplace_back(report::RunVerdictCommand{settings.on_verdict});
  }
  if ((new_verdict || is_last) && !settings.ledger.empty() &&
      !report.job.nodes.empty()) {
    actions_.emplace_back(report::EnterInLedger{
        settings.ledger,
        MakeLedgerEntry({report.outcome, report.verdict, report.exclude,
                         Summarize(report.job), report.findings})});
  }
}

void ReportMachine::AwaitErrands() {
  if (role_.site == nullptr) return;
  actions_.emplace_back(report::AwaitErrands{std::max(
      deadline::kLedgerAtEnd,
      last_s_.verdict_command + deadline::kVerdictCommandAtEnd - now_.s)});
}

void ReportMachine::Say(Announcement announcement, bool known_to_be_new) {
  if (announcement.key.empty() || !said_.contains(announcement.key))
    actions_.emplace_back(
        report::Announce{std::move(announcement), known_to_be_new});
}

}  // namespace mpiwatch
