#ifndef MPIWATCH_NODE_QUERY_H_
#define MPIWATCH_NODE_QUERY_H_

#include <string>

#include "absl/status/statusor.h"
#include "model/report.h"

// A job directory as seen from outside the job.

namespace mpiwatch {

// Asks a running job's nodes for fresh records with stacks, and diagnoses them
// within ten seconds. For a job that has ended it is RebuildReport.
absl::StatusOr<Report> QueryJob(const std::string& directory);

// The final report if there is one, else a new one from whatever the nodes
// saved. It writes nothing.
absl::StatusOr<Report> RebuildReport(const std::string& directory);

// Replaces report.txt, report.html and report.json, each atomically.
absl::Status SaveReport(const Report& report, const std::string& directory);

}  // namespace mpiwatch

#endif  // MPIWATCH_NODE_QUERY_H_
