#ifndef MPIWATCH_CONTROL_PACE_H_
#define MPIWATCH_CONTROL_PACE_H_

#include <algorithm>

#include "base/deadlines.h"
#include "base/time.h"

namespace mpiwatch {

// How often things are done, in seconds. Intervals shrink with the timeout, and
// grow with the nodes so that a running job stays under 200 file operations a
// second: at most 76 to write records (open, write, close, rename), and at
// three for a read, 57 for requests, 29 for the lease and 29 for the merge.
// A standstill that reaches the timeout, or a request, may cost a burst.
struct Pace {
  double timeout_s = 120;
  int nodes = 1;
  bool operator==(const Pace&) const = default;

  // In which every node gets one turn at the file server.
  double Round() const { return nodes / 19.0; }
  // A look at the slots, which touches no file.
  double Look() const { return std::clamp(timeout_s / 20, 0.05, 0.5); }
  // The same once a job has started, while no rank pauses for longer than is
  // ordinary.
  double CalmLook() const { return OrdinaryPause() > 0 ? 1 : Look(); }
  // With a short timeout, any pause may be the start of a hang.
  double OrdinaryPause() const { return timeout_s < 60 ? 0 : 1.5; }
  double SoonestRecord() const { return std::max(0.1, Round()); }
  // The same for an answer, and for a standstill that has reached the timeout.
  double SoonestPromptRecord() const { return std::min(SoonestRecord(), 1.0); }
  // Its ordinary intervals are too long for trouble.
  bool IsLarge() const { return SoonestRecord() > SoonestPromptRecord(); }
  // What a file server needs if all nodes write a record at once, at 4,000
  // operations a second.
  double Burst() const { return 1 + nodes / 1000.0; }
  // How long one node may queue behind the others as the job starts or ends,
  // which takes each about 20 operations.
  double Queueing() const { return nodes / 200.0; }
  double Record(double elapsed_s) const {
    const double longest = std::clamp(timeout_s / 4, 0.25, 30.0);
    return std::max(std::clamp(elapsed_s / 4, std::min(1.0, longest), longest),
                    SoonestRecord());
  }
  // The same while all of a node's ranks start or get on. A record of many is
  // dear, so its interval at first doubles.
  double CalmRecord(double elapsed_s, double ranks) const {
    return std::clamp(std::min(elapsed_s, ranks / 8), Record(elapsed_s),
                      Record(kNever));
  }
  // While a standstill passes the timeout.
  double UrgentRecord() const {
    return std::max(std::min(1.0, timeout_s / 6), SoonestRecord());
  }
  double PollRequests() const {
    return std::max(std::min(deadline::kRequestPoll, timeout_s / 10), Round());
  }
  // Instead of that, for `Alert` seconds, on a node that expects an abort.
  double PollRequestsOnAlert() const {
    return std::min(PollRequests(), Burst());
  }
  double Alert() const { return 15 * Burst(); }
  // How much longer than in a small job the answers of such nodes take, and
  // those of nodes that have been woken.
  double LaterAnswers() const { return IsLarge() ? 4 * Burst() : 0; }
  double Lease() const {
    return std::max(std::min(2.0, timeout_s / 8), 2 * Round());
  }
  // A lease that has not been renewed for this long may be taken over.
  double LeaseExpiry() const { return std::max(3 * Lease(), 1.0); }
  // Between readings of the records, for a reader that has awaited some of them
  // for `waited_s`.
  double PollRecords(double waited_s) const {
    return std::clamp(waited_s / 3, 0.002, 0.1) + nodes / 2000.0;
  }
  // Likewise for the lease, which all nodes may be reading.
  double PollLease(double waited_s) const {
    return std::clamp(waited_s / 2, 0.015, 0.25) + nodes / 200.0;
  }
  // A rank that has stood still this long has its stacks saved.
  double Standstill(double longest_ordinary_s) const {
    return std::min(std::max(2.0, 2 * longest_ordinary_s), timeout_s / 2);
  }
  // The least for one in MPI_Init, which takes seconds in any large job.
  double SlowStart() const { return std::min(timeout_s / 6, 20.0); }
  // A report with nothing new is saved again, for its figures.
  static double RefreshReport(double elapsed_s) {
    return std::clamp(elapsed_s / 4, 10.0, 300.0);
  }
  static double ProbeCpus(double elapsed_s) {
    return std::max(2.0, elapsed_s / 4);
  }
};

}  // namespace mpiwatch

#endif  // MPIWATCH_CONTROL_PACE_H_
