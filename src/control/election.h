#ifndef MPIWATCH_CONTROL_ELECTION_H_
#define MPIWATCH_CONTROL_ELECTION_H_

#include <climits>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "control/pace.h"
#include "model/messages.h"

namespace mpiwatch {

// The launcher's monitor reports only when no node does.
inline constexpr int kMonitorPriority = INT_MAX;

// Decides whether we are the one who merges and reports: the node with the
// lowest rank, or the next once the lease has not changed for a while. Two may
// lead for a moment. That only wastes work, because a report is published on
// top of the one that it was made from, or not at all.
class Election {
 public:
  Election(std::string name, int priority, int job_size)
      : name_(std::move(name)), priority_(priority), job_size_(job_size) {}

  // `lease` is what the exchange holds, `seconds` after the last look.
  void Observe(const std::optional<Lease>& lease, double seconds,
               const Pace& pace);

  // If the next lease that we see is held by one of these, we take it over.
  void NoteSilent(std::set<std::string> names) { silent_ = std::move(names); }

  // At the job's end there is no time to wait for one's turn.
  void ClaimIfVacant() { leading_ |= vacant_; }
  void Resign() { leading_ = false; }
  // Of many that claim at once, the one whose lease stands.
  void YieldUnlessOurs(const std::optional<Lease>& lease) {
    if (lease && !lease->resigned && lease->holder != name_) leading_ = false;
  }

  // The lease to write next: ours, or our resignation.
  Lease Renew(const Pace& pace, LatestVerdict verdict);

  void set_priority(int priority) { priority_ = priority; }
  bool leading() const { return leading_; }
  double unchanged_s() const { return unchanged_s_; }
  int renewals_seen() const { return renewals_seen_; }

 private:
  std::string name_;
  int priority_;
  int job_size_;
  bool leading_ = false;
  bool vacant_ = true;
  uint64_t renewal_ = 0;
  std::pair<std::string, uint64_t> last_seen_;  // Holder and renewal.
  std::set<std::string> silent_;
  double unchanged_s_ = 0;
  int renewals_seen_ = 0;
};

}  // namespace mpiwatch

#endif  // MPIWATCH_CONTROL_ELECTION_H_
