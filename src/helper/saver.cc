#include "helper/saver.h"

#include <algorithm>
#include <utility>

namespace mpiwatch {
namespace {

constexpr int kMostRunsOfOneId = 1000;
constexpr double kClockSkewSeconds = 60;

// Whether a final report is that of the run which `record` belongs to, and not
// that of an earlier program of the launch. A node that was held up before its
// first record must not begin a second report.
bool IsOwnRun(const JobView& job, const NodeRecord& record) {
  if (record.abandoned) return true;
  if (std::ranges::any_of(job.nodes, [&](const NodeRecord& node) {
        return node.key == record.key && node.sequence >= record.sequence;
      }))
    return true;  // MPI has carried a later record there.
  const double started_unix_s = record.unix_time - record.elapsed_s;
  return job.watched_ranks < job.ranks &&
         job.unix_time > started_unix_s - kClockSkewSeconds &&
         !AnyRank(job, [&](const RankRecord& rank) {
           return std::ranges::count(record.ranks, rank.rank,
                                     &RankRecord::rank) > 0;
         });
}

}  // namespace

Saver::Saver(Runtime& runtime, JobDirectory directory, Inbox<node::Event>& node,
             ReporterThread& reporter, Log log)
    : runtime_(runtime),
      directory_(std::move(directory)),
      node_(node),
      reporter_(reporter),
      log_(std::move(log)),
      doorbell_(runtime.NewDoorbell()) {}

void Saver::Save(node::SaveRecord save, const Pace& pace) {
  {
    const std::lock_guard lock(mutex_);
    if (const std::optional<node::SaveRecord>& waiting = errands_.save) {
      save.urgent |= waiting->urgent;
      save.timed_out |= waiting->timed_out;
      save.expects_abort |= waiting->expects_abort;
    }
    errands_.save = std::move(save);
    errands_.pace = pace;
  }
  doorbell_->Ring();
}

void Saver::Order(bool Errands::*errand) {
  {
    const std::lock_guard lock(mutex_);
    errands_.*errand = true;
  }
  doorbell_->Ring();
}

void Saver::AskForReport() { Order(&Errands::ask_for_report); }
void Saver::ReadRequestNow() { Order(&Errands::read_request); }
void Saver::Stop() { Order(&Errands::stop); }

void Saver::Run() {
  bool ask = false;
  double poll_at_s = 0;
  double alert_until_s = 0;
  for (uint64_t round = 1;; ++round) {
    doorbell_->Wait(state_ == State::kSaving ? poll_at_s - runtime_.Now().s
                                             : kNever);
    Errands errands;
    {
      const std::lock_guard lock(mutex_);
      errands = std::exchange(errands_, {.pace = errands_.pace});
    }
    if (errands.stop) return;
    ask |= errands.ask_for_report;
    const Pace& pace = errands.pace;
    if (errands.read_request) poll_at_s = 0;
    if (errands.save && errands.save->expects_abort) {
      const double now_s = runtime_.Now().s;
      alert_until_s = now_s + pace.Alert();
      poll_at_s = std::min(poll_at_s, now_s + 2 * pace.Burst());
    }
    operation_ = round;
    if (errands.save) Write(*std::move(errands.save));
    if (state_ == State::kSaving && (ask || runtime_.Now().s >= poll_at_s)) {
      if (!last_request_) PollRequests();
      if (std::exchange(ask, false))
        log_.IfFailed(directory_.SendRequest(Request::kReport),
                      "ask for a report");
      // A node that is woken with no request answers a roll call.
      if (!PollRequests() && errands.read_request)
        node_.Post(node::RequestArrived{Request::kStacks});
      const double now_s = runtime_.Now().s;
      poll_at_s = now_s + (now_s < alert_until_s ? pace.PollRequestsOnAlert()
                                                 : pace.PollRequests());
    }
    operation_ = 0;
  }
}

absl::Status Saver::CheckIn(const NodeRecord& record) {
  for (int run = 1; run < kMostRunsOfOneId; ++run) {
    JobDirectory directory = directory_.Run(run);
    absl::Status status = directory.Create();
    if (absl::IsAlreadyExists(status)) {
      const absl::StatusOr<Report> final_report = directory.ReadReport();
      if (!final_report.ok() && !IsUnusableContent(final_report.status()))
        return final_report.status();
      if (!final_report.ok() || !IsOwnRun(final_report->job, record)) continue;
    } else if (!status.ok()) {
      return status;
    }
    state_ = status.ok() ? State::kSaving : State::kTooLate;
    directory_ = std::move(directory);
    log_.Line("saver: ", status.ok() ? "checked in at " : "came too late for ",
              directory_.path());
    return absl::OkStatus();
  }
  return absl::ResourceExhaustedError("too many jobs have had this id");
}

void Saver::Write(node::SaveRecord save) {
  const NodeRecord& record = save.record;
  absl::Status status;
  if (state_ == State::kCheckingIn) status = CheckIn(record);
  if (state_ == State::kSaving) status = directory_.SendRecord(record);
  if (absl::IsNotFound(status) && directory_.IsFinal()) {
    log_.Line("saver: the report is final, and has removed the records");
    state_ = State::kTooLate;
    status = absl::OkStatus();
  }
  log_.IfFailed(status, "save the record");
  // The other tasks go on, and would take this node for a dead one.
  if (!status.ok() && state_ == State::kSaving && record.tasks && record.done)
    log_.IfFailed(directory_.MarkLastRecordLost(record.key), "mark the end");
  node_.Post(node::RecordSaved{.sequence = record.sequence,
                               .status = status,
                               .others_can_write = !status.ok() &&
                                                   !reporter_.started() &&
                                                   directory_.ReadLease().ok(),
                               .directory = directory_.path()});
  if (status.ok() && !record.abandoned)
    reporter_.NoteSaved(directory_, std::move(save));
}

// A request that is there at the first look may have been meant for others, so
// it is not obeyed. It is still answered, or this node might be called silent.
bool Saver::PollRequests() {
  const absl::StatusOr<std::optional<Request>> read = directory_.ReadRequest();
  log_.IfFailed(read.status(), "read the request");
  if (!read.ok()) return false;
  const std::optional<Request>& request = *read;
  const std::string id = request ? request->id : "";
  const std::optional<std::string> earlier = std::exchange(last_request_, id);
  if (!request || earlier == id) return false;
  const Request::Kind kind = earlier ? request->kind : Request::kStacks;
  node_.Post(node::RequestArrived{kind});
  if (kind == Request::kReport) reporter_.AskForReport();
  return true;
}

}  // namespace mpiwatch
