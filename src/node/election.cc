#include "node/election.h"

#include <algorithm>
#include <tuple>

namespace mpiwatch {

void Election::Observe(const std::optional<Lease>& lease, double seconds,
                       const Pace& pace) {
  const std::string text = lease ? lease->text : "";
  const bool renewed = std::exchange(last_text_, text) != text;
  unchanged_s_ = renewed ? 0 : unchanged_s_ + seconds;
  renewals_seen_ += renewed ? 1 : 0;
  vacant_ = !lease || lease->resigned;

  if (!vacant_ && lease->holder == name_) {
    leading_ = true;  // It may be ours from an earlier helper on this node.
    return;
  }
  const bool outranked = !vacant_ && std::tie(lease->priority, lease->holder) <
                                         std::tie(priority_, name_);
  if (leading_ || priority_ == 0) leading_ = !outranked;
  if (!vacant_ && lease->priority == kMonitorPriority) leading_ = true;

  // Nodes take their turns in the order of their ranks.
  const double patience_s = std::max(3 * pace.Lease(), 1.0);
  const double turn_s = priority_ != kMonitorPriority
                            ? patience_s * (1 + static_cast<double>(priority_) /
                                                    std::max(job_size_, 1))
                        : lease ? 3 * patience_s
                                : pace.timeout_s;
  leading_ |= unchanged_s_ >= turn_s;
}

}  // namespace mpiwatch
