#include "diagnose/mistakes/mistakes.h"

#include <csignal>

#include "diagnose/hangs/hung_jobs.h"
#include "diagnose/hangs/saved_figures.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace mpiwatch {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

// Rank 1 ends in `call`, and the launcher then kills rank 0.
StillJob FailedIn(const std::string& call, const std::string& error_class) {
  StillJob job(2, 2);
  job.Ends(1, EndKind::kAbort, 15, 900);
  job.Ends(0, EndKind::kSignal, SIGTERM, 901);
  job.nodes[0].stacks = {{{{.function = "P" + call, .runtime = true},
                           {"solve", "a.c", 7, "app"}}}};
  job[1].ending->stack = 0;
  job[1].ending->mpi_error = MpiError{error_class};
  return job;
}

TEST(FailedCallTest, GivesTheCallTheClassAndTheLine) {
  const Report report =
      FailedIn("MPI_Send", "MPI_ERR_RANK").Judge(Occasion::kEnd);
  EXPECT_EQ(Gist(report), "crashed: rank-died 1");
  EXPECT_EQ(SavedFigures<FailedCallFigures>(report).failed.call, "MPI_Send");
  EXPECT_THAT(Told(report),
              HasSubstr("(a.c:7) ended rank 1 with MPI_ERR_RANK"));
}

TEST(FailedCallTest, IsExplainedByARankWhoseHelperWasKilledWithIt) {
  StillJob job = FailedIn("MPI_Bcast", "MPI_ERR_TRUNCATE");
  for (const int rank : {0, 1}) {
    job.Collective(rank, kWorldComm, 1, "MPI_Bcast");
    job.Still(rank, 0.01).collectives[0].last[0].data.emplace().bytes =
        rank == 0 ? 1000 : 40;
  }
  job[0].ending.reset();
  job.nodes[0].done = false;
  job.nodes[0].unanswered = true;
  EXPECT_THAT(job.Judge(Occasion::kEnd).verdict, HasSubstr("size"));
}

TEST(FailedCallTest, AnErrorWhoseHandlerMayReturnIsNoCrash) {
  StillJob job(2, 2);
  job[1].ending = {.kind = EndKind::kFault, .mpi_error = MpiError()};
  EXPECT_EQ(Gist(job.Judge()), "running:");
}

TEST(FailedCallTest, AnErrorOfMpisOwnDoesNotClearTheNodes) {
  EXPECT_THAT(
      Told(FailedIn("MPI_Send", "MPI_ERR_INTERN").Judge(Occasion::kEnd)),
      Not(HasSubstr("not the nodes")));
}

TEST(FailedCallTest, AFailedStartIsNoKillFromOutside) {
  StillJob job = FailedIn("MPI_Init", "");
  job[1].phase = Phase::kInInit;
  EXPECT_THAT(job.Judge(Occasion::kEnd).verdict,
              HasSubstr("rank 1 on n0 could not start MPI"));
}

TEST(FailedCallTest, APileExplainsOnlyTheCallThatMadeIt) {
  StillJob job = FailedIn("MPI_Comm_dup", "MPI_ERR_OTHER");
  job.nodes[0].sites = {{"MPI_Comm_dup"}, {"MPI_Irecv"}};
  job[1].piles = {{.kind = PileKind::kCommunicators, .count = 2046, .site = 0}};
  EXPECT_THAT(Told(job.Judge(Occasion::kEnd)), HasSubstr("MPI_Comm_free"));
  job[1].piles = {{.count = 2046, .site = 1}};
  EXPECT_FALSE(SavedFigures<FailedCallFigures>(job.Judge(Occasion::kEnd)).pile);
}

TEST(PileTest, WarnsOnlyWhileItGrowsSteadily) {
  const auto gist = [](int rises, double growing_s, double level_s) {
    StillJob job(2, 2);
    job[1].piles = {{PileKind::kRequests, 9000, -1, rises, growing_s, level_s}};
    return Gist(job.Judge());
  };
  EXPECT_EQ(gist(40, 60, 1), "running: pile-up 1");
  EXPECT_EQ(gist(40, 60, 600), "running:") << "they were made at the start";
  EXPECT_EQ(gist(2, 60, 1), "running:") << "they were made in two batches";
  EXPECT_EQ(gist(40, 10, 1), "running:") << "it may be one long step";
}

StillJob WithRootAhead(int ranks_per_node, int64_t ahead) {
  StillJob job(2, ranks_per_node);
  job[0].flow = {.begun = 90000, .entered = 90000, .peak_per_s = 1000};
  job[1].flow = {.entered = 90000 - ahead};
  return job;
}

TEST(BacklogTest, ARootRunsFarAhead) {
  const Report report = WithRootAhead(2, 50000).Judge();
  EXPECT_EQ(Gist(report), "running: pile-up 0");
  EXPECT_EQ(SavedFigures<BacklogFigures>(report).ahead, 50000);
  EXPECT_EQ(Gist(WithRootAhead(2, 500).Judge()), "running:");
}

TEST(BacklogTest, AnOlderRecordIsNoLag) {
  StillJob job = WithRootAhead(1, 25000);
  EXPECT_EQ(Gist(job.Judge()), "running: pile-up 0");
  job.nodes[1].elapsed_s -= 25;
  EXPECT_EQ(Gist(job.Judge()), "running:");
}

TEST(BacklogTest, MessagesThatAreNotCountedAreNoLag) {
  StillJob job(2, 2);
  job[0].flow = {.peer = 1, .sent = 90000};
  job[1].flow = {.most_received = 20000};
  EXPECT_EQ(Gist(job.Judge()), "running: pile-up 0");
  job[1].flow = {.most_received = -1};
  EXPECT_EQ(Gist(job.Judge()), "running:");
}

// Two ranks on two nodes, which have made ten collectives alike.
StillJob WithFinalCounts() {
  StillJob job(2, 1);
  for (const int rank : {0, 1}) {
    job[rank].phase = Phase::kFinalized;
    job.Ends(rank, EndKind::kExit, 0, 1000);
    const CollectiveCall sum = {
        .call = "MPI_Allreduce",
        .data = CollectiveData{4, "MPI_INT", "MPI_SUM"}};
    job.nodes[rank].final_counts = {
        .counted = true,
        .tallies = {{absl::StrCat(rank), {kWorldComm, 10, {sum}, 77}}}};
  }
  return job;
}

std::string LeftoverOf(StillJob job) {
  const Report report = job.Judge(Occasion::kEnd);
  EXPECT_EQ(Gist(report), "completed:");
  for (const Finding& finding : report.findings) {
    if (Info(finding.kind).family == KindFamily::kLogic)
      return absl::StrJoin(finding.evidence, " ") + finding.title;
  }
  return "";
}

TEST(LeftoversTest, AMessageThatNoNodeReceived) {
  StillJob job = WithFinalCounts();
  job.nodes[0].final_counts->surplus = 1;
  job.nodes[0].final_counts->accounts = {
      {0, {.peer = 1, .sent = 1, .last_sent = {{17}}, .sent_tags = 17}}};
  EXPECT_THAT(LeftoverOf(job), HasSubstr("to send to rank 1 (tag 17)"));
  job.nodes[1].final_counts->counted = false;
  EXPECT_EQ(LeftoverOf(job), "");
  job.nodes[1].final_counts->counted = true;
  job.nodes[1].final_counts->surplus = UINT32_MAX;
  EXPECT_EQ(LeftoverOf(job), "");
}

TEST(LeftoversTest, CollectivesThatDisagreed) {
  const auto with = [](const CollectiveData& data, uint32_t digest) {
    StillJob job = WithFinalCounts();
    CollectiveCount& count = job.nodes[1].final_counts->tallies[0].count;
    count.last[0].data = data;
    count.digest = digest;
    return LeftoverOf(job);
  };
  EXPECT_EQ(with({4, "MPI_INT", "MPI_SUM"}, 77), "");
  EXPECT_EQ(with({4, "MPI_INTEGER", "MPI_SUM"}, 77), "");
  EXPECT_THAT(with({4, "MPI_FLOAT", "MPI_SUM"}, 77), HasSubstr("MPI_FLOAT"));
  EXPECT_THAT(with({4, "MPI_INT", "MPI_MAX"}, 77), HasSubstr("MPI_MAX"));
  EXPECT_THAT(with({4, "MPI_INT", "MPI_SUM"}, 78), HasSubstr("root or size"));
}

TEST(SpawnedTest, AHangOfSpawnedRanksLastsAsLongAsTheirReportSaysSo) {
  StillJob children(2, 2);
  children.Receives(0, 1);
  children.Receives(1, 0);
  JobView job = StillJob(1, 1).Judge().job;
  job.spawned = {{.id = "7-spawn-1",
                  .ranks = 2,
                  .hung = true,
                  .findings = {children.Judge().findings.at(0)}}};
  Report report = Diagnose(job);
  EXPECT_EQ(Gist(report), "hung: deadlock");
  report.job.spawned = {{.id = "7-spawn-1", .ranks = 2}};
  report = Diagnose(report.job);
  EXPECT_EQ(Gist(report), "running:");
  EXPECT_THAT(report.verdict, HasSubstr("and 2 spawned ranks"));
}

TEST(SpawnedTest, ARankThatIsKilledAfterASpawnedOneFailedIsNoCulprit) {
  StillJob children(2, 2);
  children.Ends(1, EndKind::kFault, SIGSEGV, 900);
  const auto verdict_if_killed_at = [&](double at_s) {
    StillJob parent(2, 2);
    parent.Ends(0, EndKind::kVanished, SIGKILL, at_s);
    JobView job = parent.Judge().job;
    job.spawned = {{.id = "7-spawn-1",
                    .ranks = 2,
                    .started_unix_time = job.unix_time - job.elapsed_s,
                    .crashed = true,
                    .findings = {children.Judge().findings.at(0)}}};
    return Diagnose(job).verdict;
  };
  EXPECT_THAT(verdict_if_killed_at(901), HasSubstr("SIGSEGV"));
  EXPECT_THAT(verdict_if_killed_at(899), HasSubstr("SIGKILL"));
  EXPECT_THAT(verdict_if_killed_at(990), HasSubstr("SIGKILL"));
}

}  // namespace
}  // namespace mpiwatch
