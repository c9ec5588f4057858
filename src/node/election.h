#ifndef MPIWATCH_NODE_ELECTION_H_
#define MPIWATCH_NODE_ELECTION_H_

#include <climits>
#include <optional>
#include <string>

#include "node/job_directory.h"
#include "node/pace.h"

namespace mpiwatch {

// The launcher's monitor reports only when no node does.
inline constexpr int kMonitorPriority = INT_MAX;

// Decides whether we are the one who merges and reports: the node with the
// lowest rank, or the next once the lease has not changed for a while. Two may
// lead for a moment, which is harmless, as each replaces the report atomically.
class Election {
 public:
  Election(std::string name, int priority, int job_size)
      : name_(std::move(name)), priority_(priority), job_size_(job_size) {}

  // `lease` is what the directory holds, `seconds` after the last look.
  void Observe(const std::optional<Lease>& lease, double seconds,
               const Pace& pace);

  // At the job's end there is no time to wait for one's turn.
  void ClaimIfVacant() { leading_ |= vacant_; }
  void Resign() { leading_ = false; }

  void set_priority(int priority) { priority_ = priority; }
  bool leading() const { return leading_; }
  int renewals_seen() const { return renewals_seen_; }
  Lease OwnLease(const Pace& pace) const {
    return {priority_, !leading_, pace.timeout_s, pace.nodes, name_};
  }

 private:
  std::string name_;
  int priority_;
  int job_size_;
  bool leading_ = false;
  bool vacant_ = true;
  std::string last_text_;
  double unchanged_s_ = 0;
  int renewals_seen_ = 0;
};

}  // namespace mpiwatch

#endif  // MPIWATCH_NODE_ELECTION_H_
