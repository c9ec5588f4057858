#include "control/election.h"

#include "control/pace.h"
#include "gtest/gtest.h"

namespace mpiwatch {
namespace {

constexpr Pace kThreeNodes = {120, 3};

TEST(Pace, ARunningJobStaysUnder200FileOperationsASecond) {
  for (const double timeout_s : {3.0, 120.0, 900.0}) {
    for (const int nodes : {1, 3, 50, 1000, 10000}) {
      const Pace pace = {timeout_s, nodes};
      // Each node writes and polls; the reporter reads every record once a
      // lease.
      const double each = 4 / pace.SoonestRecord() + 3 / pace.PollRequests() +
                          2 * 3 / pace.Lease();
      EXPECT_LE(nodes * each, 200.001) << nodes << " nodes";
    }
  }
}

TEST(Election, TheNextNodeTakesOverAndGivesWayAgain) {
  Election second("b", 4, 12);
  Election third("c", 8, 12);
  Lease lease = {.holder = "a", .priority = 0, .renewal = 1};
  for (int look = 0; look < 100 && !second.leading(); ++look) {
    second.Observe(lease, 0.5, kThreeNodes);
    third.Observe(lease, 0.5, kThreeNodes);
  }
  EXPECT_TRUE(second.leading());
  EXPECT_FALSE(third.leading());
  ++lease.renewal;
  second.Observe(lease, 0.5, kThreeNodes);
  EXPECT_FALSE(second.leading());
}

TEST(Election, AHolderMayRestButNotForEver) {
  const auto taken_over_after = [](double rest_s) {
    Election monitor("launcher", kMonitorPriority, 0);
    int seconds = 0;
    for (; !monitor.leading(); ++seconds)
      monitor.Observe(Lease{.holder = "a", .rest_s = rest_s}, 1, Pace());
    return seconds;
  };
  EXPECT_EQ(taken_over_after(10), taken_over_after(0) + 10);
  EXPECT_EQ(taken_over_after(1e9), taken_over_after(0) + 30);
}

TEST(Election, AnyNodeTakesTheLeaseFromTheMonitor) {
  Election last("c", 8, 12);
  last.Observe(Lease{.holder = "launcher", .priority = kMonitorPriority}, 0,
               kThreeNodes);
  EXPECT_TRUE(last.leading());
}

TEST(Election, AResignedLeaseIsVacant) {
  Election first("a", 0, 12);
  Election second("b", 4, 12);
  first.Observe(std::nullopt, 0, kThreeNodes);
  second.Observe(first.Renew(kThreeNodes, {}), 0, kThreeNodes);
  second.ClaimIfVacant();
  EXPECT_FALSE(second.leading());
  first.Resign();
  second.Observe(first.Renew(kThreeNodes, {}), 0, kThreeNodes);
  second.ClaimIfVacant();
  EXPECT_TRUE(second.leading());
}

}  // namespace
}  // namespace mpiwatch
