#include "node/query.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "diagnose/diagnose.h"
#include "node/job_directory.h"
#include "node/pace.h"
#include "node/record_reader.h"

namespace mpiwatch {
namespace {

constexpr double kStatusAnswerSeconds = 5;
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

absl::StatusOr<Report> Examine(const std::string& path, bool ask) {
  const JobDirectory directory(path);
  absl::StatusOr<Report> earlier = directory.ReadReport();
  if (!directory.HasRecords() || (directory.IsFinal() && earlier.ok())) {
    if (earlier.ok()) return earlier;
    return absl::Status(
        earlier.status().code(),
        absl::StrCat(path, "/report.json: ", earlier.status().message()));
  }
  RecordReader records(directory);
  if (earlier.ok()) records.Resume(*std::move(earlier));
  records.Refresh(0);
  // Somebody else's job cannot be asked, but what it has saved can be read.
  const bool asked =
      ask && records.Ask(Request::kStacks, kStatusAnswerSeconds).ok();
  const bool all_done = records.AllDone();
  JobView job = records.TakeView(Occasion::kQuery);
  if (job.nodes.empty() && !job.skipped.empty())
    return absl::DataLossError(
        absl::StrCat(path, ": no record can be read; ", job.skipped[0]));

  job.data_age_s =
      job.nodes.empty() ? 0 : std::max(0.0, UnixNow() - job.unix_time);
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
        node.silent_s = std::max(0.0, node.silent_s - kStatusAnswerSeconds);
    }
  }
  return Diagnose(std::move(job));
}

}  // namespace

absl::StatusOr<Report> QueryJob(const std::string& directory) {
  return Examine(directory, true);
}

absl::StatusOr<Report> RebuildReport(const std::string& directory) {
  return Examine(directory, false);
}

absl::Status SaveReport(const Report& report, const std::string& directory) {
  // The user may well have named the directory through a link of their own.
  return JobDirectory(directory + "/.").WriteReport(report);
}

}  // namespace mpiwatch
