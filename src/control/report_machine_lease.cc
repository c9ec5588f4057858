// The report's machine as it reads, claims and renews the lease.

#include <algorithm>
#include <utility>

#include "base/deadlines.h"
#include "control/report_machine.h"

namespace mpiwatch {
namespace {

// A holder that has renewed its lease this often needs nobody behind it.
constexpr int kRenewalsOfALiveHolder = 3;

}  // namespace

// Silence counts only while we were looking. If we were suspended, or the file
// system hung, then the same may be true of those who seem silent.
double ReportMachine::CountableSeconds(double& since_s) const {
  const double passed_s = now_.s - std::exchange(since_s, now_.s);
  return passed_s == kNever ? 0 : std::min(passed_s, 2 * pace_.Lease() + 0.25);
}

void ReportMachine::On(const report::LeaseRead& read) {
  if (state_ == ReportState::kClaiming) return SettleClaim(read.lease);
  election_.Observe(read.lease, CountableSeconds(last_s_.lease_read),
                    LikelyPace());
  if (read.lease && !election_.leading())
    pace_ = {read.lease->timeout_s, std::max(read.lease->nodes, 1)};
  if (state_ == ReportState::kStandingBy && !election_.leading()) {
    election_.ClaimIfVacant();
    if (election_.leading() && LikelyPace().IsLarge()) return Claim();
  }
  if (election_.leading()) {
    Enter(state_ == ReportState::kStandingBy ? ReportState::kAwaitingNodes
                                             : ReportState::kLeading);
    last_s_.lease_renewed = -kNever;
    return Read();
  }
  if (read.lease) {
    verdict_ = read.lease->verdict;
    sampling_ = read.lease->sampling;
  }
  saved_.reset();
  last_s_.records_read = -kNever;
  if (state_ == ReportState::kStandingBy) return StandBy();
  Enter(ReportState::kFollowing);
}

// If all nodes of a large job led at once, each would read the records of all.
void ReportMachine::Claim() {
  Enter(ReportState::kClaiming);
  RenewLease();
  actions_.emplace_back(report::ReadLease{});
}

// Whoever has written the lease after us will read our last record.
void ReportMachine::SettleClaim(const std::optional<Lease>& lease) {
  election_.YieldUnlessOurs(lease);
  if (!election_.leading()) return Enter(ReportState::kDone);
  Enter(ReportState::kAwaitingNodes);
  Read();
}

void ReportMachine::StandBy() {
  // A large job's polling would only slow the monitor, which has the last word.
  if ((role_.has_monitor && pace_.IsLarge()) || Waited() > deadline::kStandBy ||
      election_.renewals_seen() > renewals_at_entry_ + kRenewalsOfALiveHolder)
    Enter(ReportState::kDone);
}

void ReportMachine::RenewLease() {
  last_s_.lease_renewed = now_.s;
  Lease lease = election_.Renew(pace_, verdict_);
  lease.sampling = sampling_;
  if (state_ == ReportState::kLeading && records_.size() == 1)
    lease.rest_s = std::max(0.0, no_news_before_s_ - now_.s);
  rests_until_s_ = now_.s + lease.rest_s;
  actions_.emplace_back(report::WriteLease{std::move(lease)});
}

void ReportMachine::On(const report::LeaseWritten& written) {
  lease_status_ = written.status;
}

}  // namespace mpiwatch
