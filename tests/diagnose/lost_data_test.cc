// Data that is lost or late is evidence neither of health nor of a fault.

#include <csignal>

#include "diagnose/hangs/hung_jobs.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace mpiwatch {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

TEST(LostData, RanksWithoutARecordAreNotCalledHealthy) {
  for (StillJob job : {StillJob(6, 2), TaskJob(6, 2)}) {
    EXPECT_THAT(job.Judge().verdict, HasSubstr("no problem found"));
    job.nodes.pop_back();
    const std::string verdict = job.Judge().verdict;
    EXPECT_THAT(verdict, HasSubstr("4 of 6"));
    EXPECT_THAT(verdict, Not(HasSubstr("no problem found")));
  }
}

TEST(LostData, TheTimeAfterANodesLastRecordIsNotCalledHealthy) {
  StillJob job(6, 2);
  job.nodes[2].elapsed_s = 400;
  const Report report = job.Judge();
  EXPECT_THAT(report.verdict, HasSubstr("n2 went unheard after"));
  EXPECT_EQ(report.exclude, "");
}

TEST(LostData, ANodeThatEndedWithoutItsLastRecordIsOnlyUnheard) {
  StillJob job(3, 1);
  for (NodeRecord& node : job.nodes) node.tasks = node.done = true;
  job.Ends(0, EndKind::kExit, 0, 1000);
  job.Ends(1, EndKind::kExit, 0, 1000);
  job.nodes[2].last_record_lost = true;
  const Report report = job.Judge(Occasion::kEnd);
  EXPECT_EQ(report.outcome, Outcome::kCompleted);
  EXPECT_THAT(report.verdict, HasSubstr("n2 went unheard after"));
  EXPECT_EQ(report.exclude, "");
}

TEST(LostData, ATaskMayHaveEndedWhileTheFileSystemFailedForAll) {
  const auto judge = [](double outage_at_s) {
    StillJob job(3, 1);
    for (NodeRecord& node : job.nodes) {
      node.tasks = true;
      node.done = node.name != "n2";
      node.elapsed_s = node.done ? 1000 : 500;
      node.unix_time = 1e9 + node.elapsed_s;
      node.silent_s = 1000 - node.elapsed_s;
      node.interval_s = 30;
      if (node.done)
        node.outages = {{1e9 + outage_at_s, 1e9 + outage_at_s + 60}};
    }
    job.Ends(0, EndKind::kExit, 0, 1000);
    job.Ends(1, EndKind::kExit, 0, 1000);
    return job.Judge(Occasion::kEnd);
  };
  EXPECT_EQ(judge(400).exclude, "n2");
  EXPECT_EQ(judge(600).exclude, "n2");
  EXPECT_EQ(judge(520).exclude, "");
  EXPECT_EQ(judge(520).outcome, Outcome::kCompleted);
  EXPECT_THAT(judge(520).verdict, HasSubstr("n2 went unheard"));
}

TEST(LostData, AFindingOutlivesTheSilenceOfItsNode) {
  StillJob job = InBarrierWithout({5});
  job.Still(5);
  ASSERT_EQ(Gist(job.Judge()), "hung: rank-stuck 5");
  for (NodeRecord& node : job.nodes)
    node.elapsed_s += node.name == "n2" ? 0 : 200;
  job.nodes[2].silent_s = 200;
  EXPECT_THAT(Gist(job.Judge()), testing::AllOf(HasSubstr("node-silent"),
                                                HasSubstr("rank-stuck 5")));
}

TEST(LostData, ACallThatReturnsDoesNotEndADeadlockUntilTheRankLivesOn) {
  StillJob job(2, 1);
  job.Receives(0, 1);
  job.Receives(1, 0);
  ASSERT_EQ(job.Judge().outcome, Outcome::kHung);
  // The record of the kill that made these calls return has not come.
  for (const int rank : {0, 1}) job[rank] = {.rank = rank, .progress = 12};
  EXPECT_EQ(job.Judge().outcome, Outcome::kHung);
  for (const int rank : {0, 1}) job[rank].progress = 100;
  EXPECT_EQ(job.Judge().outcome, Outcome::kRunning);
}

// Slurm kills a node's helper with its last rank, and the launcher takes
// seconds to end the rest.
TEST(LostData, ANodeThatIsKilledFirstIsNotBlamed) {
  StillJob job(3, 1);
  for (const int rank : {0, 1}) {
    job.Collective(rank, kWorldComm, 5);
    job.Still(rank, 3);
    job.Ends(rank, EndKind::kSignal, SIGTERM, 1000);
  }
  job.nodes[2].interval_s = 0.5;
  job.nodes[2].elapsed_s = 996.8;
  job.nodes[2].silent_s = 6;
  EXPECT_EQ(job.Judge(Occasion::kEnd).exclude, "");
}

TEST(LostData, ALostLastRecordIsNotTheCauseOfACancelledStandstill) {
  const auto judge = [](double interval_s) {
    StillJob job(3, 1);
    for (const int rank : {0, 1}) {
      job.Collective(rank, kWorldComm, 5);
      job.Still(rank, 25);
      job.Ends(rank, EndKind::kSignal, SIGTERM, 1000);
    }
    for (NodeRecord& node : job.nodes) node.timeout_s = 120;
    job.nodes[2].interval_s = interval_s;
    job.nodes[2].elapsed_s = 980;
    job.nodes[2].silent_s = 23;
    job.nodes[2].unanswered = true;
    return job.Judge(Occasion::kEnd);
  };
  EXPECT_EQ(judge(/*interval_s=*/30).exclude, "");
  EXPECT_THAT(judge(/*interval_s=*/30).verdict, HasSubstr("n2 went unheard"));
  EXPECT_EQ(judge(/*interval_s=*/10).exclude, "n2");
}

TEST(LostData, ALateNodeIsNotCalledHealthyThoughItIsNotOverdue) {
  StillJob job(6, 2);
  job.nodes[2].interval_s = 30;
  job.nodes[2].elapsed_s = 965;
  EXPECT_THAT(job.Judge().verdict, HasSubstr("no problem found"));
  // It may only have been read early in a slow reading.
  job.nodes[2].elapsed_s = 955;
  EXPECT_THAT(job.Judge().verdict, HasSubstr("no problem found"));
  job.nodes[2].silent_s = 45;
  EXPECT_THAT(job.Judge().verdict, HasSubstr("n2 went unheard after"));
}

TEST(LostData, ALargeJobsLostDaemonIsOfTheOnlyNodeWithoutALastRecord) {
  const auto judge = [](int without_last_record) {
    StillJob job(6, 1);
    job.launch = {.launcher = "openmpi", .ended = true, .exit_status = 205};
    for (int rank = 0; rank < 6; ++rank) {
      job.nodes[rank].interval_s = 100;
      job.nodes[rank].silent_s = 3;
      if (rank >= without_last_record)
        job.Ends(rank, EndKind::kSignal, SIGTERM, 1000);
    }
    return job.Judge(Occasion::kEnd);
  };
  EXPECT_EQ(judge(1).exclude, "n0");
  EXPECT_EQ(judge(2).exclude, "");
  EXPECT_THAT(judge(2).verdict, HasSubstr("n[0-1] went unheard"));
}

TEST(LostData, TheDaemonThatWasLostMayBeOfANodeWithoutARecord) {
  StillJob job(3, 1);
  job.launch = {.launcher = "openmpi", .ended = true, .exit_status = 205};
  job.Ends(0, EndKind::kSignal, SIGTERM, 1000);
  job.Ends(2, EndKind::kSignal, SIGTERM, 1000);
  job.nodes[1].unanswered = true;
  EXPECT_EQ(job.Judge(Occasion::kEnd).exclude, job.nodes[1].name);
  job.nodes.pop_back();
  EXPECT_EQ(job.Judge(Occasion::kEnd).exclude, "");
}

}  // namespace
}  // namespace mpiwatch
