#include "helper/reporter_thread.h"

#include <algorithm>
#include <utility>

#include "base/deadlines.h"
#include "exchange/spawned_worlds.h"

namespace mpiwatch {
namespace {

bool IsWholeJob(const NodeRecord& record) {
  return std::ssize(record.ranks) == record.job_size && !HasSpawned(record);
}

}  // namespace

ReporterThread::ReporterThread(Runtime& runtime, Inbox<node::Event>& node,
                               const LocalRanks& ranks, Exchange& gathered,
                               ReporterRole role, Log log)
    : runtime_(runtime),
      node_(node),
      ranks_(ranks),
      gathered_(gathered),
      role_(std::move(role)),
      log_(std::move(log)) {}

void ReporterThread::NoteSaved(const JobDirectory& directory,
                               node::SaveRecord save) {
  const NodeRecord& record = save.record;
  const int lowest_rank =
      record.ranks.empty() ? record.job_size : record.ranks[0].rank;
  const int likely_nodes =
      record.job_size / std::max(static_cast<int>(record.ranks.size()), 1);
  Election election(record.key, lowest_rank, record.job_size);
  // The monitor knows more of the launch, so it gets the first chance. But it
  // may be absent, or on another file system.
  Saved saved = {
      .own = {lowest_rank, save.urgent, save.timed_out, likely_nodes,
              save.calm && IsWholeJob(record) ? record.interval_s : 0},
      .gathered = save.gathered,
      .describes_launch = !record.ranks.empty() && lowest_rank == 0 &&
                          (!role_.has_monitor || record.done ||
                           record.elapsed_s > deadline::kCheckIn),
      .post = FindPost(record),
      .timeout_s = record.timeout_s,
      .elapsed_s = record.elapsed_s};
  const std::string job_id = record.job_id;
  if (record.done) saved.own.last_record = std::move(save.record);
  inbox_.Post(std::move(saved));
  if (std::exchange(started_, true)) return;
  role_.directory = directory.path();
  role_.job_id = job_id;
  runtime_.StartThread([this, directory, election = std::move(election)] {
    Run(directory, election);
  });
}

void ReporterThread::Run(const JobDirectory& directory, Election election) {
  Reporter reporter(runtime_, directory, *this, log_, role_,
                    std::move(election));
  bool launch_described = false;
  node::ReporterNews last_news;
  std::optional<Leader> leader;
  for (;;
       doorbell_->Wait(std::min(reporter.SecondsToWake(),
                                leader ? leader->SecondsToWake() : kNever))) {
    bool report_wanted = false;
    for (auto& message : inbox_.Take()) {
      Saved* saved = std::get_if<Saved>(&message);
      report_wanted |= saved == nullptr;
      if (saved == nullptr) continue;
      if (saved->describes_launch && !std::exchange(launch_described, true) &&
          !directory.ReadLaunch())
        log_.IfFailed(directory.WriteLaunch(ranks_.DescribeLaunch()),
                      "describe the launch");
      if (saved->gathered) reporter.Use(gathered_);
      // A node misjudges its post until all its ranks have appeared.
      if (!saved->post) {
        leader.reset();
      } else if (!leader || leader->post() != *saved->post) {
        leader.emplace(runtime_, directory, log_, *saved->post,
                       role_.wake_nodes);
      }
      if (leader && saved->own.timed_out) {
        leader->TimedOut(
            std::max(saved->timeout_s, reporter.machine().pace().timeout_s),
            saved->elapsed_s);
      }
      reporter.Handle(std::move(saved->own));
    }
    if (std::optional<Report> early =
            leader ? leader->WakeIfDue() : std::nullopt) {
      reporter.Handle(
          report::EarlyVerdict{std::make_shared<Report>(*std::move(early))});
    }
    reporter.WakeIfDue();
    if (report_wanted) reporter.Handle(report::ReportWanted{});
    const ReportMachine& machine = reporter.machine();
    node::ReporterNews news = {machine.pace(), machine.verdict(),
                               machine.NeedsRanks(), reporter.done(),
                               machine.sampling()};
    if (std::exchange(last_news, news) != news) node_.Post(std::move(news));
    if (reporter.done() || stopped_) return;
  }
}

bool ReporterThread::Print(const std::string& text) {
  node_.Post(node::PrintWanted{text});
  for (; !stopped_; print_doorbell_->Wait(kNever)) {
    if (const std::vector<bool> answers = print_answers_.Take();
        !answers.empty())
      return answers[0];
  }
  return false;
}

void ReporterThread::Stop() {
  stopped_ = true;
  doorbell_->Ring();
  print_doorbell_->Ring();
}

}  // namespace mpiwatch
