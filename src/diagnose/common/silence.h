#ifndef MPIWATCH_DIAGNOSE_COMMON_SILENCE_H_
#define MPIWATCH_DIAGNOSE_COMMON_SILENCE_H_

#include <algorithm>

#include "base/deadlines.h"
#include "model/job_view.h"
#include "model/node_record.h"

namespace mpiwatch {

// No record is this much later than promised for a slow file server's sake.
inline constexpr double kLatestRecordSeconds = 60;

inline bool MissedRecords(const NodeRecord& node, double silent_s) {
  return silent_s > node.interval_s + 0.5 +
                        std::min(2 * node.interval_s, kLatestRecordSeconds);
}

// The node is long overdue with the record that it promised. That alone
// is no reason to blame it: it may only be unable to write to the directory.
inline bool IsOverdue(const NodeRecord& node) {
  return !node.done && !node.abandoned &&
         (node.unanswered || MissedRecords(node, node.silent_s));
}

// Its record is late, though not by enough to be overdue.
inline bool IsLate(const NodeRecord& node, double silent_s) {
  constexpr double kLateSeconds = 10;
  return !node.done && !node.abandoned &&
         silent_s > node.interval_s + kLateSeconds;
}

// The launcher has ended, and the node has saved no last record. In a large job
// it is not overdue for that: it looks for requests too seldom to be asked.
inline bool LacksLastRecord(const JobView& job, const NodeRecord& node) {
  return job.launch.ended && !node.done && !node.abandoned &&
         !node.from_outside && node.silent_s >= deadline::kAnswer / 2;
}

// For how long `peer` went on saving records after the last one of `node`.
// While the whole job is suspended or its file system fails, all nodes are
// silent, and that says nothing against any of them.
inline double SilenceWitnessedBy(const NodeRecord& peer,
                                 const NodeRecord& node) {
  return peer.elapsed_s - std::max(node.elapsed_s, peer.steady_since_s);
}

inline double WitnessedSilence(const JobView& job, const NodeRecord& node) {
  double longest_s = 0;
  for (const NodeRecord& peer : job.nodes)
    longest_s = std::max(longest_s, SilenceWitnessedBy(peer, node));
  return longest_s;
}

inline bool PacketsGoUnanswered(const JobView& job, const NodeRecord& silent) {
  return std::ranges::any_of(job.nodes, [&](const NodeRecord& node) {
    return std::ranges::any_of(
        node.stuck_connections, [&](const StuckConnection& connection) {
          return std::ranges::count(silent.addresses, connection.address) > 0;
        });
  });
}

}  // namespace mpiwatch

#endif  // MPIWATCH_DIAGNOSE_COMMON_SILENCE_H_
