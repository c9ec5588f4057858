#include "model/report.h"

#include <algorithm>
#include <utility>

#include "model/host_list.h"

namespace mpiwatch {

JobSummary Summarize(const JobView& job) {
  std::vector<std::string> names;
  names.reserve(job.nodes.size());
  for (const NodeRecord& node : job.nodes) names.push_back(node.name);
  return {.ranks = job.ranks,
          .watched_ranks = job.watched_ranks,
          .id = job.id,
          .program = job.nodes.empty() ? "" : job.nodes.front().program,
          .nodes = FormatHosts(std::move(names)),
          .elapsed_s = job.elapsed_s,
          .unix_time = job.unix_time};
}

std::map<std::string, CallTotal> TotalCalls(const JobView& job) {
  std::map<std::string, CallTotal> totals;
  for (const NodeRecord& node : job.nodes) {
    for (const CallSite& site : node.sites) {
      CallTotal& total = totals[site.call];
      total.count += site.count;
      total.seconds += site.seconds;
    }
  }
  return totals;
}

bool HasProblem(const Report& report) {
  return std::ranges::any_of(report.findings, [](const Finding& finding) {
    return finding.severity != Severity::kNote;
  });
}

}  // namespace mpiwatch
