#include "control/election.h"

#include <algorithm>
#include <tuple>

#include "base/time.h"

namespace mpiwatch {

void Election::Observe(const std::optional<Lease>& lease, double seconds,
                       const Pace& pace) {
  const auto seen =
      lease ? std::pair(lease->holder, lease->renewal) : decltype(last_seen_)();
  const bool renewed = std::exchange(last_seen_, seen) != seen;
  unchanged_s_ = renewed ? 0 : unchanged_s_ + seconds;
  renewals_seen_ += renewed ? 1 : 0;
  vacant_ = !lease || lease->resigned;
  const bool holder_is_silent = std::exchange(silent_, {}).contains(seen.first);

  if (!vacant_ && lease->holder == name_) {
    leading_ = true;  // It may be ours from an earlier helper on this node.
    return;
  }
  const bool outranked = !vacant_ && std::tie(lease->priority, lease->holder) <
                                         std::tie(priority_, name_);
  if (leading_ || priority_ == 0) leading_ = !outranked;
  if (!vacant_ && lease->priority == kMonitorPriority) leading_ = true;
  leading_ |= holder_is_silent;

  // Nodes take their turns in the order of their ranks, and the monitor last.
  // If there has never been a lease, the ranks may only be queued.
  const double turn =
      priority_ != kMonitorPriority
          ? 1 + static_cast<double>(priority_) / std::max(job_size_, 1)
          : 3;
  const double rest_s =
      lease ? std::clamp(lease->rest_s, 0.0, pace.Record(kNever)) : 0;
  leading_ |= unchanged_s_ >= (priority_ == kMonitorPriority && !lease
                                   ? pace.timeout_s
                                   : turn * pace.LeaseExpiry() + rest_s);
}

Lease Election::Renew(const Pace& pace, LatestVerdict verdict) {
  return {.holder = name_,
          .priority = priority_,
          .renewal = ++renewal_,
          .resigned = !leading_,
          .timeout_s = pace.timeout_s,
          .nodes = pace.nodes,
          .verdict = std::move(verdict)};
}

}  // namespace mpiwatch
