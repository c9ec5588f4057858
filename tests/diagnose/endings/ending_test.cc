#include <csignal>

#include "diagnose/hangs/hung_jobs.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace mpiwatch {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

TEST(EndingTest, AtAKillOnlyAnUnusualStandstillIsAFinding) {
  StillJob job(2, 1);
  job.Receives(0, 1, 1, 8);
  job.Still(1, 8);
  for (int rank = 0; rank < 2; ++rank)
    job.Ends(rank, EndKind::kSignal, SIGTERM, 1000);
  EXPECT_EQ(Gist(job.Judge(Occasion::kEnd)), "terminated: rank-stuck 1");
  job.nodes[0].longest_ordinary_wait_s = 6;
  EXPECT_EQ(Gist(job.Judge(Occasion::kEnd)), "terminated:");
}

TEST(EndingTest, RanksThatOutliveTheFirstSignalDoNotBlameTheDead) {
  StillJob job(2, 1);
  job.Still(0, 0);
  job.Ends(0, EndKind::kSignal, SIGTERM, 1000);
  job.Receives(1, 0, 1, 3);
  job.Ends(1, EndKind::kFault, SIGABRT, 1003);
  EXPECT_EQ(Gist(job.Judge(Occasion::kEnd)), "terminated:");
}

TEST(EndingTest, OneVanishedRankIsACrashAndAllAtOnceIsAKill) {
  StillJob job(4, 2);
  for (int rank = 0; rank < 4; ++rank)
    job.Ends(rank, EndKind::kVanished, SIGKILL, 1000 + rank * 0.001);
  EXPECT_EQ(Gist(job.Judge(Occasion::kEnd)), "terminated:");
  job.Ends(2, EndKind::kVanished, SIGKILL, 999);
  EXPECT_EQ(Gist(job.Judge(Occasion::kEnd)), "crashed: rank-died 2");
  job[2].ending->out_of_memory = true;
  job[2].ending->memory_limit_bytes = int64_t{4} << 30;
  EXPECT_THAT(Told(job.Judge(Occasion::kEnd)),
              HasSubstr("limit on this node is 4 GiB"));
}

TEST(EndingTest, OpenMpisStatusTellsADeathFromACancellation) {
  StillJob job(4, 2);
  for (int rank = 0; rank < 4; ++rank)
    job.Ends(rank, EndKind::kVanished, SIGKILL, rank == 2 ? 1000 : 1000.01);
  job.launch = {.launcher = "openmpi"};
  job.launch.exit_status = 1;
  EXPECT_EQ(Gist(job.Judge(Occasion::kEnd)), "terminated:");
  job.launch.exit_status = 137;
  EXPECT_EQ(Gist(job.Judge(Occasion::kEnd)), "crashed: rank-died 2");
  job.Ends(0, EndKind::kSignal, SIGTERM, 999.999);
  EXPECT_EQ(Gist(job.Judge(Occasion::kEnd)), "crashed: rank-died 2");
}

TEST(EndingTest, ACancellationMayReachOneNodeAsSigkill) {
  StillJob job(2, 1);
  job.Ends(1, EndKind::kVanished, SIGKILL, 1000);
  job.Ends(0, EndKind::kSignal, SIGTERM, 1000.001);
  job.launch = {.launcher = "openmpi", .exit_status = 1};
  EXPECT_EQ(Gist(job.Judge(Occasion::kEnd)), "terminated:");
  job.launch.exit_status = 137;
  EXPECT_EQ(Gist(job.Judge(Occasion::kEnd)), "crashed: rank-died 1");
  job.launch.exit_status.reset();
  job.launch.ended = true;
  EXPECT_EQ(Gist(job.Judge(Occasion::kEnd)), "terminated:");
}

TEST(EndingTest, SrunsStatusTellsOfASigkillThatNoHelperSaw) {
  StillJob job(2, 1);
  job.launch = {.launcher = "srun", .ended = true, .exit_status = 137};
  EXPECT_THAT(job.Judge(Occasion::kEnd).verdict,
              HasSubstr("TERMINATED by SIGKILL"));
}

TEST(EndingTest, TheOnlyDeathThatWasSavedMayBeOneOfAll) {
  StillJob job(6, 2);
  job.launch = {.launcher = "srun", .ended = true, .exit_status = 137};
  for (NodeRecord& node : job.nodes) node.unix_time = 1e9 + 999;
  job.Ends(2, EndKind::kVanished, SIGKILL, 1000);
  EXPECT_THAT(job.Judge(Occasion::kEnd).findings.at(0).summary,
              HasSubstr("whole job may"));
  EXPECT_THAT(job.Judge(Occasion::kEnd).verdict,
              HasSubstr("perhaps with the whole job"));
  job.nodes[0].unix_time = 1e9 + 1001;
  EXPECT_THAT(job.Judge(Occasion::kEnd).findings.at(0).summary,
              testing::Not(HasSubstr("whole job may")));
}

TEST(EndingTest, ACrashOnANodeThatDiffersSaysSo) {
  StillJob job(3, 1);
  for (NodeRecord& node : job.nodes)
    node.usage.facts["limit on stack size"] =
        node.name == "n1" ? "1 MiB" : "8 MiB";
  job.Ends(1, EndKind::kFault, SIGSEGV, 5);
  const Report report = job.Judge(Occasion::kEnd);
  EXPECT_THAT(Told(report), HasSubstr("1 MiB"));
  EXPECT_THAT(report.findings[0].advice, HasSubstr("how the node differs"));
  EXPECT_EQ(report.exclude, "");
}

TEST(EndingTest, ABadStatusAfterFinalizeExplainsTheKillThatFollows) {
  StillJob job(2, 1);
  job[0].phase = Phase::kInFinalize;
  job[1].phase = Phase::kFinalized;
  job.Ends(1, EndKind::kExit, 42, 1000);
  job.Ends(0, EndKind::kVanished, SIGKILL, 1000.01);
  EXPECT_EQ(Gist(job.Judge(Occasion::kEnd)), "crashed: rank-left 1");
}

TEST(EndingTest, AdvisesNoFlagThatTheJobHas) {
  StillJob job(3, 1);
  for (NodeRecord& node : job.nodes) node.tasks = true;
  job.launch = {
      .launcher = "srun", .batch_options = {"--nodes=3"}, .slurm_job = "7"};
  StillJob lost = job;
  job.Ends(1, EndKind::kExit, 7, 5);
  EXPECT_EQ(Gist(job.Judge()), "running: rank-died 1");
  for (const int rank : {0, 2}) job.Ends(rank, EndKind::kSignal, SIGTERM, 6);
  EXPECT_THAT(Told(job.Judge(Occasion::kEnd)),
              HasSubstr("0 finished, 1 failed and 2 were killed"));
  EXPECT_THAT(Told(job.Judge(Occasion::kEnd)),
              HasSubstr("--kill-on-bad-exit=0"));
  job.launch.launcher_options = {"--kill-on-bad-exit=0"};
  EXPECT_THAT(Told(job.Judge(Occasion::kEnd)),
              Not(HasSubstr("--kill-on-bad-exit")));

  lost.nodes[2].silent_s = 300;
  for (const int rank : {0, 1}) lost.Ends(rank, EndKind::kSignal, SIGTERM, 6);
  lost.launch.launcher_options = {"--no-kill"};
  const Report report = lost.Judge(Occasion::kEnd);
  EXPECT_EQ(Gist(report), "terminated: node-silent 2");
  EXPECT_THAT(Told(report), HasSubstr("#SBATCH --no-kill"));
  EXPECT_THAT(Told(report), Not(HasSubstr("on the srun line")));
}

TEST(EndingTest, TasksHaveNotCompletedIfANodeDiedUnderSome) {
  StillJob job = TaskJob(6, 2);
  for (int task = 0; task < 5; ++task) job.Ends(task, EndKind::kExit, 0, 5);
  job.nodes[2].silent_s = 100;
  EXPECT_EQ(Gist(job.Judge(Occasion::kEnd)), "terminated: node-silent 4-5");

  NodeRecord successor = job.nodes[2];
  successor.key = "next helper";
  successor.unix_time += 1;
  successor.abandoned = true;
  job.nodes.push_back(successor);
  EXPECT_EQ(job.Judge(Occasion::kEnd).exclude, "");
}

TEST(EndingTest, AnOldFailureOfATaskDoesNotExplainTheEnd) {
  StillJob job = TaskJob(4, 1);
  job.Ends(1, EndKind::kExit, 7, 5);
  for (const int task : {0, 2, 3})
    job.Ends(task, EndKind::kSignal, SIGTERM, 1000);
  const Report report = job.Judge(Occasion::kEnd);
  EXPECT_EQ(Gist(report), "terminated: rank-died 1");
  EXPECT_THAT(Told(report), HasSubstr("not what ended it"));
  EXPECT_THAT(Told(report), Not(HasSubstr("--kill-on-bad-exit")));
}

TEST(EndingTest, ACrashHidesNoNodeThatWasLostBeforeIt) {
  StillJob job(3, 1);
  job.Ends(0, EndKind::kAbort, 1, 1000);
  job.Ends(1, EndKind::kSignal, SIGTERM, 1000.5);
  job.nodes[2].silent_s = 100;
  EXPECT_EQ(job.Judge(Occasion::kEnd).exclude, "");
  job.nodes[2].elapsed_s = 900;
  EXPECT_EQ(job.Judge(Occasion::kEnd).exclude, "n2");
}

TEST(EndingTest, MoreMemoryIsAskedForInTheJobsOwnTerms) {
  StillJob job = TaskJob(1, 1);
  job.launch.environment["SLURM_MEM_PER_CPU"] = "512";
  job.Ends(0, EndKind::kVanished, SIGKILL, 5);
  job[0].ending->out_of_memory = true;
  job[0].ending->memory_limit_bytes = 1 << 30;
  const Report report = job.Judge(Occasion::kEnd);
  EXPECT_EQ(report.findings.at(0).paste, "--mem=0");
  EXPECT_THAT(Told(report), HasSubstr("in place of --mem-per-cpu"));
}

TEST(EndingTest, NamesTheNodesFromWhichNoTaskReported) {
  StillJob job = TaskJob(3, 1);
  job.launch.allocated_nodes = "n[0-2]";
  job.nodes.pop_back();
  for (const int task : {0, 1}) job.Ends(task, EndKind::kExit, 0, 5);
  const Report report = job.Judge(Occasion::kEnd);
  EXPECT_THAT(Told(report), HasSubstr("Nothing came from n2"));
  EXPECT_EQ(report.exclude, "");
}

TEST(CancelledStart, IsNoCrashThoughTheRanksHaveNoHandlerYet) {
  for (const int others_signal : {SIGTERM, SIGKILL}) {
    StillJob job(2, 2);
    job.launch = {.launcher = "hydra"};
    job.launch.exit_status = SIGTERM;
    job.Ends(0, EndKind::kVanished, SIGTERM, 999.999);
    job.Ends(1, EndKind::kVanished, others_signal, 1000);
    EXPECT_EQ(job.Judge(Occasion::kEnd).outcome, others_signal == SIGTERM
                                                     ? Outcome::kTerminated
                                                     : Outcome::kCrashed);
  }
}

}  // namespace
}  // namespace mpiwatch
