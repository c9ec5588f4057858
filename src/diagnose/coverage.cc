#include "diagnose/coverage.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "diagnose/common/silence.h"
#include "diagnose/slowness/gpus.h"
#include "model/host_list.h"
#include "model/words.h"

namespace mpiwatch {

BlindSpots FindBlindSpots(const Report& report) {
  const JobView& job = report.job;
  BlindSpots spots = {.ranks_without_record = job.ranks - job.watched_ranks,
                      .oldest_record_s = job.elapsed_s};
  for (const NodeRecord& node : job.nodes) {
    if (HasUnreadGpus(node)) spots.nodes_with_unread_gpus.push_back(node.name);
    const auto has_ended = [](const RankRecord& rank) {
      return rank.ending.has_value();
    };
    if ((node.done && !node.last_record_lost) ||
        std::ranges::all_of(node.ranks, has_ended))
      continue;
    const double gap_s = job.elapsed_s - node.elapsed_s;
    if (report.outcome == Outcome::kCompleted || node.last_record_lost ||
        IsOverdue(node) || MissedRecords(node, gap_s) ||
        IsLate(node, std::min(gap_s, node.silent_s)) ||
        LacksLastRecord(job, node)) {
      spots.lagging_nodes.push_back(node.name);
      spots.oldest_record_s = std::min(spots.oldest_record_s, node.elapsed_s);
    }
  }
  return spots;
}

std::string DescribeBlindSpots(const BlindSpots& spots, const char* rank_noun) {
  std::string clause;
  if (spots.ranks_without_record > 0) {
    clause = absl::StrCat("there is no record of ",
                          Count(spots.ranks_without_record, rank_noun));
  }
  if (!spots.lagging_nodes.empty()) {
    absl::StrAppend(&clause, clause.empty() ? "" : ", and ",
                    AbbreviateHosts(spots.lagging_nodes),
                    " went unheard after ", Duration(spots.oldest_record_s));
  }
  if (!spots.nodes_with_unread_gpus.empty()) {
    absl::StrAppend(&clause, clause.empty() ? "" : ", and ", "the GPUs of ",
                    AbbreviateHosts(spots.nodes_with_unread_gpus),
                    " could not be read");
  }
  return clause;
}

}  // namespace mpiwatch
