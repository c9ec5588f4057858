#include "node/courier.h"

#include <unistd.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "model/json.h"
#include "node/reporter.h"
#include "probe/launch.h"

namespace mpiwatch {
namespace {

constexpr int kMostRunsOfOneId = 1000;
// All nodes hear the signal at about the same time, and want one report.
constexpr double kSignalEchoSeconds = 3;

constexpr double kHurrySeconds = 0.25;

using Seconds = std::chrono::duration<double>;

void WakeMainThread() { kill(getpid(), SIGURG); }

}  // namespace

Courier::Courier(JobDirectory directory, Settings settings, pid_t first_rank)
    : directory_(std::move(directory)),
      settings_(std::move(settings)),
      first_rank_(first_rank) {
  news_.pace = {settings_.timeout_s, 0};
  news_.directory = directory_.path();
}

Courier& Courier::Start(JobDirectory directory, Settings settings,
                        pid_t first_rank) {
  auto* courier =
      new Courier(std::move(directory), std::move(settings), first_rank);
  std::thread([courier] { courier->RunSaving(); }).detach();
  return *courier;
}

void Courier::Save(NodeRecord record, bool urgent) {
  const std::lock_guard lock(mutex_);
  urgent_ |= urgent || record.done;
  unsaved_ = std::make_shared<NodeRecord>(std::move(record));
  changed_.notify_all();
}

void Courier::AddGathered(std::vector<NodeRecord> records) {
  const std::lock_guard lock(mutex_);
  gathered_ = std::move(records);
}

void Courier::AskForReport() {
  const std::lock_guard lock(mutex_);
  asks_for_report_ = true;
  changed_.notify_all();
}

Courier::News Courier::TakeNews() {
  const std::lock_guard lock(mutex_);
  News news = news_;
  news.blocked_s = saving_since_ > 0 ? Now() - saving_since_ : 0;
  news_.requests.clear();
  news_.messages.clear();
  return news;
}

absl::Status Courier::CheckIn() {
  const JobDirectory first = directory_;
  for (int run = 2; run < kMostRunsOfOneId && directory_.IsFinal(); ++run)
    directory_ = first.Run(run);
  return directory_.Create();
}

void Courier::PollRequests() {
  const std::optional<Request> request = directory_.ReadRequest();
  const std::string text = request ? request->text : "";
  if (std::exchange(last_request_, text).value_or(text) == text || !request)
    return;
  const std::lock_guard lock(mutex_);
  news_.requests.push_back(request->kind);
  report_asked_ |= request->kind == Request::kReport;
  changed_.notify_all();
  WakeMainThread();
}

void Courier::RunSaving() {
  bool checked_in = false;
  bool reporting = false;
  double polled_at = 0;
  std::unique_lock lock(mutex_);
  for (;;) {
    const double poll_s = news_.pace.PollRequests();
    changed_.wait_for(
        lock, Seconds(checked_in ? polled_at + poll_s - Now() : 60), [&] {
          return unsaved_ != nullptr || (checked_in && asks_for_report_);
        });
    const std::shared_ptr<const NodeRecord> record = std::move(unsaved_);
    const bool urgent = std::exchange(urgent_, false);
    const bool asks = checked_in && std::exchange(asks_for_report_, false);
    saving_since_ = Now();
    lock.unlock();

    absl::Status status;
    if (record != nullptr && !checked_in)
      checked_in = (status = CheckIn()).ok();
    if (record != nullptr && checked_in)
      status = directory_.WriteRecord(record->key, ToJson(*record));
    // Another node has written the final report without waiting for us.
    if (checked_in && absl::IsNotFound(status) && directory_.IsFinal())
      status = absl::OkStatus();
    const bool others_can_write =
        !status.ok() && !reporting && directory_.ReadLease().has_value();
    if (record != nullptr && status.ok() && !std::exchange(reporting, true)) {
      std::thread([this, record] { RunReporting(*record); }).detach();
    }
    if (record != nullptr) {
      lock.lock();
      news_.settled_sequence = record->sequence;
      news_.save_status = status;
      news_.others_can_write = others_can_write;
      news_.directory = directory_.path();
      if (status.ok()) saved_ = record;
      wakes_reporter_ |= urgent;
      changed_.notify_all();
      lock.unlock();
      WakeMainThread();
    }
    if (asks) directory_.WriteRequest(Request::kReport).IgnoreError();
    if (checked_in && (asks || Now() >= polled_at + poll_s)) {
      PollRequests();
      polled_at = Now();
    }
    lock.lock();
    saving_since_ = 0;
  }
}

bool Courier::Print(const std::string& text) {
  auto printed = std::make_shared<std::promise<bool>>();
  {
    const std::lock_guard lock(mutex_);
    if (news_.reported) return false;  // The ranks have been let go.
    news_.messages.push_back({text, printed});
  }
  WakeMainThread();
  return printed->get_future().get();
}

void Courier::RunReporting(const NodeRecord& first) {
  const int priority =
      first.ranks.empty() ? first.job_size : first.ranks[0].rank;
  Reporter reporter(directory_, settings_,
                    Election(first.key, priority, first.job_size),
                    [this](const std::string& text) { return Print(text); });
  bool launch_written = false;
  double answered_at = 0;
  double hurry_until = 0;
  std::unique_lock lock(mutex_);
  for (bool done = false; !done;) {
    const std::shared_ptr<const NodeRecord> own = std::move(saved_);
    std::vector<NodeRecord> gathered = std::exchange(gathered_, {});
    const bool asked = std::exchange(report_asked_, false) &&
                       Now() - answered_at > kSignalEchoSeconds;
    // When ranks are being killed, the other nodes' last records follow ours
    // within the time that the ranks hold still.
    if (std::exchange(wakes_reporter_, false))
      hurry_until = Now() + kHurrySeconds;
    lock.unlock();
    for (NodeRecord& record : gathered)
      reporter.records().Add(std::move(record));
    done = own != nullptr && own->done;
    if (own != nullptr && !own->ranks.empty()) {
      reporter.set_priority(own->ranks[0].rank);
      // The monitor knows more, but may be absent or on another file system.
      if (own->ranks[0].rank == 0 &&
          (!HasMonitor() || own->elapsed_s > 1 || done) &&
          !std::exchange(launch_written, true) && !directory_.ReadLaunch()) {
        directory_.WriteLaunch(ReadLaunch(first_rank_));
      }
    }
    const bool settled = done && reporter.Finish();
    if (!done) reporter.Step();
    if (asked && !done) {
      reporter.AnswerSignal();
      answered_at = Now();
    }
    lock.lock();
    news_.pace = reporter.pace();
    news_.standing = reporter.standing();
    news_.reported = done;
    if (!done)
      changed_.wait_for(lock,
                        Seconds(Now() < hurry_until ? kHurrySeconds / 10
                                                    : reporter.pace().Lease()),
                        [&] { return wakes_reporter_ || report_asked_; });
    if (!done) continue;
    lock.unlock();
    WakeMainThread();
    if (!settled) reporter.StandBy();
    lock.lock();
  }
  news_.finished = true;
  WakeMainThread();
}

}  // namespace mpiwatch
