#include "reporting/query.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/deadlines.h"
#include "control/pace.h"
#include "control/record_table.h"
#include "diagnose/diagnose.h"
#include "reporting/reading.h"

namespace mpiwatch {
namespace {

// Allows for clocks that differ, and for a file server that caches.
constexpr double kStaleMarginSeconds = 60;

bool ShowsAnEnd(const JobView& job) {
  return job.launch.ended ||
         std::ranges::any_of(job.nodes, [](const NodeRecord& node) {
           return node.done || node.abandoned ||
                  (!node.tasks &&
                   std::ranges::any_of(node.ranks, [](const RankRecord& rank) {
                     return rank.ending.has_value();
                   }));
         });
}

// False if the job cannot be asked, as when it is somebody else's.
bool AskNodes(Runtime& runtime, Exchange& exchange, RecordTable& records,
              const NodeWaker& wake) {
  records.ExpectAnswers();
  if (!exchange.SendRequest(Request::kStacks).ok()) return false;
  const Pace pace = {.nodes = records.size()};
  const bool woken = pace.PollRequests() > deadline::kStatusAnswer / 2 &&
                     wake != nullptr &&
                     wake(records.launch(), records.LiveNodes());
  const double patience_s =
      deadline::kStatusAnswer + (woken ? pace.LaterAnswers() : 0);
  const Time start = runtime.Now();
  AwakeClock clock(start);
  for (double waited_s = 0; !records.AllAnswered() && waited_s < patience_s;
       waited_s = runtime.Now().s - start.s) {
    const double pause_s = pace.PollRecords(waited_s);
    runtime.Sleep(pause_s);
    RecordNews news = TakeReading(runtime, exchange).value_or(RecordNews());
    records.Update(std::move(news),
                   clock.Advance(runtime.Now(), pause_s).seconds);
  }
  records.MarkUnanswered(deadline::kStatusAnswer);
  return true;
}

absl::StatusOr<Report> Examine(Runtime& runtime, JobDirectory& directory,
                               bool ask, const NodeWaker& wake) {
  const std::string& path = directory.path();
  absl::StatusOr<Report> earlier = directory.ReadReport();
  if (earlier.ok() && earlier->edition.final()) return earlier;
  absl::StatusOr<RecordNews> news = TakeReading(runtime, directory);
  if (!news.ok()) {
    earlier = directory.ReadReport();  // The job may have ended just now.
    if (earlier.ok()) return earlier;
    return absl::Status(
        earlier.status().code(),
        absl::StrCat(path, "/report.json: ", earlier.status().message()));
  }
  // A report that is damaged past its head may be replaced too.
  const uint64_t edition =
      earlier.ok() ? earlier->edition.number
      : IsUnusableContent(earlier.status())
          ? directory.ReadHead().value_or(ReportHead()).edition.number
          : 0;
  RecordTable records;
  if (std::optional<Launch> launch = directory.ReadLaunch())
    records.SetLaunch(*std::move(launch));
  if (earlier.ok()) records.Resume(*std::move(earlier));
  records.Update(*std::move(news), 0);
  const bool asked = ask && AskNodes(runtime, directory, records, wake);
  if (asked && directory.IsFinal()) return directory.ReadReport();
  const bool all_done = records.AllDone();
  JobView job = std::move(records).View(Occasion::kQuery);
  if (job.nodes.empty() && !job.skipped.empty())
    return absl::DataLossError(
        absl::StrCat(path, ": no record can be read; ", job.skipped[0]));

  job.data_age_s = job.nodes.empty()
                       ? 0
                       : std::max(0.0, runtime.Now().unix_s - job.unix_time);
  const bool nobody_lives =
      std::ranges::all_of(job.nodes, [&](const NodeRecord& node) {
        return node.done || (asked && node.unanswered) ||
               job.data_age_s > 3 * node.interval_s + kStaleMarginSeconds;
      });
  if (!job.nodes.empty() && nobody_lives) {
    job.out_of_reach = asked && !ShowsAnEnd(job);
    if (!job.out_of_reach)
      job.occasion = all_done ? Occasion::kEnd : Occasion::kPostMortem;
    for (NodeRecord& node : job.nodes) {
      if (std::exchange(node.unanswered, false))
        node.silent_s = std::max(0.0, node.silent_s - deadline::kStatusAnswer);
    }
  }
  Report report = Diagnose(std::move(job));
  report.edition.number = edition + 1;
  return report;
}

}  // namespace

absl::StatusOr<Report> QueryJob(Runtime& runtime, JobDirectory directory,
                                const NodeWaker& wake) {
  return Examine(runtime, directory, true, wake);
}

absl::StatusOr<Report> RebuildReport(Runtime& runtime, JobDirectory directory) {
  return Examine(runtime, directory, false, nullptr);
}

}  // namespace mpiwatch
