#include "reporting/reporter.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/deadlines.h"
#include "base/text.h"
#include "diagnose/common/silence.h"
#include "model/words.h"
#include "reporting/publish.h"
#include "reporting/reading.h"

namespace mpiwatch {

Reporter::Reporter(Runtime& runtime, JobDirectory directory, Printer& printer,
                   Log log, ReporterRole role, Election election)
    : runtime_(runtime),
      directory_(std::move(directory)),
      printer_(printer),
      log_(std::move(log)),
      ask_time_limit_(role.ask_time_limit),
      ask_which_are_down_(role.ask_which_are_down),
      wake_nodes_(role.wake_nodes),
      site_(role.site),
      machine_(std::move(role), std::move(election), runtime.Now()) {}

void Reporter::Handle(report::Event event) {
  if (std::holds_alternative<report::Wake>(event)) {
    for (report::Event& told : answers_->inbox.Take()) Handle(std::move(told));
    Do(report::AwaitErrands{});
  }
  const ReportState before = machine_.state();
  const TimeLimitState limit_before = machine_.time_limit_state();
  const report::Actions actions =
      machine_.Step(std::move(event), runtime_.Now());
  log_.Change(before, machine_.state(), "report");
  log_.Change(limit_before, machine_.time_limit_state(), "time limit");
  for (const report::Action& action : actions)
    std::visit([&](const auto& what) { Do(what); }, action);
}

double Reporter::SecondsToWake() const {
  return std::max(0.0, machine_.wake_at_s() - runtime_.Now().s);
}

void Reporter::WakeIfDue() {
  if (SecondsToWake() == 0) Handle(report::Wake{});
}

void Reporter::Do(const report::ReadLease&) {
  absl::StatusOr<Lease> lease = exchange_->ReadLease();
  if (lease.ok()) return Handle(report::LeaseRead{*std::move(lease)});
  if (!absl::IsNotFound(lease.status()))
    log_.IfFailed(lease.status(), "read the lease");
  Handle(report::LeaseRead{});
}

void Reporter::Do(const report::WriteLease& write) {
  const absl::Status status = exchange_->WriteLease(write.lease);
  log_.IfFailed(status, "write the lease");
  Handle(report::LeaseWritten{status});
}

void Reporter::Do(const report::ReadReport& read) {
  const absl::StatusOr<ReportHead> head = directory_.ReadHead();
  if (head.ok() && head->edition.final() && !read.even_if_final)
    return Handle(report::ReportRead{head->edition});
  absl::StatusOr<Report> saved =
      head.ok() ? directory_.ReadReport() : head.status();
  if (saved.ok()) {
    const Edition edition = saved->edition;
    return Handle(report::ReportRead{edition, *std::move(saved)});
  }
  if (!absl::IsNotFound(saved.status()))
    log_.IfFailed(saved.status(), "read the saved report");
  // A damaged report may be replaced. One that we failed to read may not, and
  // Publish refuses that for want of its edition.
  const bool damaged = head.ok() && IsUnusableContent(saved.status());
  Handle(report::ReportRead{damaged ? head->edition : Edition()});
}

void Reporter::Do(const report::ReadRecords& read) {
  report::RecordsRead records = {TakeReading(runtime_, *exchange_)};
  log_.IfFailed(records.news.status(), "list the records");
  if (records.news.ok()) {
    for (const std::string& sentence : records.news->skipped)
      log_.Line("error: ", sentence);
    if (read.with_launch) records.launch = directory_.ReadLaunch();
    for (const NodeRecord& record : records.news->changed)
      spawned_.Notice(record);
    records.spawned = spawned_.Read(directory_.files(), directory_.path());
  }
  Handle(std::move(records));
}

void Reporter::Do(const report::CreateDirectory&) {
  log_.Line("report: creates the job directory");
  log_.IfFailed(directory_.Create(), "create the job directory");
}

void Reporter::Do(const report::SendRequest& send) {
  log_.Line("report: sends request ", std::string(1, send.kind));
  const absl::Status status = exchange_->SendRequest(send.kind);
  log_.IfFailed(status, "send the request");
  Handle(report::RequestSent{status});
}

void Reporter::Do(const report::WakeNodes& wake) {
  log_.Line("report: wakes ", wake.nodes.size(), " nodes");
  Handle(report::NodesWoken{wake_nodes_(wake.launch, wake.nodes)});
}

void Reporter::Do(const report::PublishReport& publish) {
  const Report& report = *publish.report;
  log_.Line("report: publishes edition ", report.edition.number, ", ",
            NameOf(report.edition.stage), ": ", report.verdict);
  for (const NodeRecord& node : report.job.nodes) {
    if (IsOverdue(node))
      log_.Line("report: ", node.name, " is silent for ", node.silent_s, " s",
                node.unanswered ? ", and did not answer" : "");
  }
  const absl::Status status = Publish(directory_, report, Author::kJob);
  log_.IfFailed(status, "publish");
  Handle(report::Published{publish.report, status});
}

void Reporter::Do(const report::Announce& announce) {
  const auto& [key, text] = announce.announcement;
  const bool said = key.empty() ? printer_.Print(text) : PrintOnce(announce);
  log_.Line("report: announcement '", key,
            said ? "' has been made" : "' could not be made");
  Handle(report::Announced{key, said});
}

bool Reporter::PrintOnce(const report::Announce& announce) {
  const auto& [key, text] = announce.announcement;
  if (!printer_.CanPrint()) return directory_.WasPrinted(key);
  absl::Status claim = directory_.Claim(key);
  // Whoever has claimed it may yet find that no rank is left to print it.
  for (const double until_s = runtime_.Now().s + deadline::kPrint;
       absl::IsAlreadyExists(claim) && !directory_.WasPrinted(key) &&
       runtime_.Now().s < until_s;
       claim = directory_.Claim(key))
    runtime_.Sleep(deadline::kPrint / 50);
  // The claims are removed with the records, when all has been said.
  if (absl::IsAlreadyExists(claim) ||
      (absl::IsNotFound(claim) && !announce.known_to_be_new))
    return true;
  // With a directory that fails, a message twice is better than none.
  log_.IfFailed(claim, "claim the announcement");
  const bool printed = printer_.Print(text);
  if (claim.ok())
    log_.IfFailed(directory_.SettleClaim(key, printed), "settle the claim");
  return printed;
}

void Reporter::Do(const report::RemoveRecords&) {
  log_.Line("report: removes the records");
  log_.IfFailed(directory_.RemoveRecords(), "remove the records");
}

void Reporter::Do(const report::RemoveDirectory&) {
  log_.Line("report: removes the job directory");
  log_.IfFailed(directory_.Remove(), "remove the job directory");
}

void Reporter::Do(const report::RunVerdictCommand& run) {
  log_.Line("report: runs ", run.command);
  errands_.Start([site = site_, run, path = directory_.path()] {
    return site->RunVerdictCommand(run.command, path);
  });
}

void Reporter::Do(const report::EnterInLedger& enter) {
  errands_.Start([site = site_, enter] {
    return site->EnterInLedger(enter.ledger, enter.entry);
  });
}

void Reporter::Do(const report::AwaitErrands& await) {
  for (const std::string& failure : errands_.Await(await.most_s))
    PrintLine(absl::StrCat("errand-", absl::Hex(base::HashText(failure))),
              failure);
}

void Reporter::Do(const report::MoveJob& move) {
  const absl::Status status = Requeue(move);
  log_.IfFailed(status, "requeue the job");
  if (status.ok()) return;
  if (!absl::IsCancelled(status))
    PrintLine("stays",
              absl::StrCat("cannot requeue the job: ", status.message()));
  if (move.is_hung) Handle(report::HungJobStays{});
}

absl::Status Reporter::Requeue(const report::MoveJob& move) {
  const absl::StatusOr<QueuedJob> job = site_->DescribeJob();
  if (!job.ok()) return job.status();
  const absl::StatusOr<JobMove> plan = PlanMove(*job, move.bad_nodes);
  if (!plan.ok()) return plan.status();
  PrintLine("requeue", plan->notice);
  return site_->Requeue(
      plan->exclusions, directory_.path(),
      absl::StrCat("an earlier attempt was requeued to run without ",
                   move.bad_nodes, ": ", move.cause));
}

void Reporter::Do(const report::RecallMoves&) {
  if (const std::string lines = site_->RecallMoves(directory_.path());
      !lines.empty())
    printer_.Print(lines);
}

void Reporter::PrintLine(const std::string& key, absl::string_view line) {
  if (!lines_printed_.insert(key).second) return;
  PrintOnce(
      {{key, absl::StrCat("mpiwatch: ", Printable(absl::StrCat(line)), "\n")},
       /*known_to_be_new=*/true});
}

void Reporter::Do(const report::AskWhichAreDown& ask) {
  runtime_.StartThread(
      [ask_which = ask_which_are_down_, nodes = ask.nodes, answers = answers_] {
        answers->inbox.Post(report::DownNodesTold{ask_which(nodes)});
      });
}

void Reporter::Do(const report::AskTimeLimit&) {
  runtime_.StartThread([ask = ask_time_limit_, answers = answers_] {
    answers->inbox.Post(report::TimeLimitTold{ask()});
  });
}

}  // namespace mpiwatch
