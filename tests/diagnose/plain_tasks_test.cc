// Tasks and training workers that are watched from outside.

#include <csignal>

#include "diagnose/hangs/hung_jobs.h"
#include "diagnose/slowness/slow_jobs.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "model/training.h"

namespace mpiwatch {
namespace {

// One task on each node.
class PlainTasks : public StillJob {
 public:
  explicit PlainTasks(int tasks, bool training = false) : StillJob(tasks, 1) {
    for (NodeRecord& node : nodes) {
      node.tasks = node.from_outside = true;
      node.training = training;
    }
  }

  void Idles(int task, Blocked blocked, int wakings = 0) {
    (*this)[task].idle = {kLong, wakings};
    Still(task).threads = {
        {.name = "app", .blocked = std::move(blocked), .leads_process = true}};
  }

  void Ends(int task, EndKind kind, int code, double unix_time = 10) {
    (*this)[task].ending = {
        .kind = kind, .code = code, .unix_time = unix_time, .gone = true};
    NodeOf(task).done = true;
  }

  void WaitsAt(int worker, const Stack& stack, bool on_gpu) {
    Standstill& standstill = Still(worker);
    standstill.threads[0].wait = FindTrainingWait(stack, on_gpu, on_gpu);
    standstill.waiting = standstill.threads[0].wait.has_value();
  }

  Report Judge(Occasion occasion = Occasion::kRoutine) const {
    JobView job = Merge(nodes);
    job.timeout_s = kTimeout;
    job.occasion = occasion;
    return Diagnose(std::move(job));
  }
};

Blocked OnASocket() {
  return {.kind = BlockKind::kNetwork, .operation = "recv", .path = "h port 1"};
}

Stack InAllReduce() {
  return {{{.function = "all_reduce", .file = "distributed_c10d.py"},
           {.function = "step", .file = "train.py", .line = 9}}};
}

TEST(JobIdle, NeedsEveryTaskAndTheRestOfTheJob) {
  PlainTasks job(2);
  job.Idles(0, OnASocket());
  EXPECT_FALSE(HasProblem(job.Judge()));
  job.Idles(1, OnASocket());
  const Report report = job.Judge();
  EXPECT_EQ(report.findings.at(0).kind, Kind::kJobIdle);
  EXPECT_EQ(report.outcome, Outcome::kRunning);
  EXPECT_EQ(report.exclude, "");
  job.nodes[1].rest_of_job = RestOfJob::kWorks;
  EXPECT_FALSE(HasProblem(job.Judge()));
  job.nodes[1].rest_of_job = RestOfJob::kUnknown;
  EXPECT_TRUE(HasProblem(job.Judge()));
  job.nodes[0].rest_of_job = RestOfJob::kUnknown;
  EXPECT_FALSE(HasProblem(job.Judge()));
}

TEST(JobIdle, IsNoneWhileAGpuComputes) {
  for (const double busy_s : {0.0, 0.4}) {
    PlainTasks job(1);
    job.Idles(0, OnASocket());
    job.nodes[0].usage.gpus = {{.used = true}};
    job.nodes[0].usage.windows = {
        {.seconds = 0.5, .gpus = {{.seconds = 0.5, .busy_s = busy_s}}}};
    EXPECT_EQ(std::ranges::count(job.Judge().findings, Kind::kJobIdle,
                                 &Finding::kind),
              busy_s == 0 ? 1 : 0);
  }
}

TEST(JobIdle, StaysWhenAHelperIsKilledWithTheJob) {
  PlainTasks job(2);
  for (const int task : {0, 1}) job.Idles(task, OnASocket());
  job.Ends(0, EndKind::kEndedByUs, 124);
  job.nodes[1].unanswered = true;
  EXPECT_EQ(job.Judge(Occasion::kEnd).findings.at(0).kind, Kind::kJobIdle);
}

TEST(JobIdle, ASleepWithAnEndIsOneOnlyInALoop) {
  PlainTasks job(1);
  Blocked sleep = {.kind = BlockKind::kSleep, .seconds = 1, .ends = true};
  job.Idles(0, sleep, /*wakings=*/2);
  EXPECT_FALSE(HasProblem(job.Judge()));
  job.Idles(0, sleep, /*wakings=*/40);
  EXPECT_TRUE(HasProblem(job.Judge()));
  sleep.seconds = PlainTasks::kLong;  // Something else does the waking.
  job.Idles(0, sleep, /*wakings=*/40);
  EXPECT_FALSE(HasProblem(job.Judge()));
}

TEST(JobIdle, ALoopIsToldThoughItsCommandEndedBeforeTheInspection) {
  PlainTasks job(1);
  job.Idles(0, {.kind = BlockKind::kChild}, /*wakings=*/40);
  job[0].idle->commands = 40;
  const Finding finding = job.Judge().findings.at(0);
  EXPECT_THAT(finding.evidence.at(0), testing::HasSubstr("in a loop"));
  EXPECT_THAT(finding.advice, testing::StartsWith("See what the loop"));
}

TEST(JobIdle, IsNoneJustBetweenTwoSleeps) {
  PlainTasks job(1);
  job.Idles(0, {.kind = BlockKind::kChild});
  job[0].idle = {PlainTasks::kTimeout + 1, /*wakings=*/2, /*commands=*/2};
  EXPECT_FALSE(HasProblem(job.Judge()));
  job[0].idle->seconds = 2 * PlainTasks::kTimeout;
  EXPECT_TRUE(HasProblem(job.Judge()));
}

TEST(PlainFailure, IsWorthAWordOnlyWithSomethingToAdd) {
  PlainTasks job(2);
  job.Ends(0, EndKind::kExit, 0);
  job.Ends(1, EndKind::kExit, 7);
  EXPECT_FALSE(HasProblem(job.Judge(Occasion::kEnd)));

  PlainTasks killed = job;
  killed.Ends(0, EndKind::kSignal, SIGTERM, 11);
  EXPECT_TRUE(HasProblem(killed.Judge(Occasion::kEnd)));

  PlainTasks unlike = job;
  unlike.nodes[0].usage.facts = {{"kernel", "6.1"}};
  unlike.nodes[1].usage.facts = {{"kernel", "5.4"}};
  EXPECT_TRUE(HasProblem(unlike.Judge(Occasion::kEnd)));

  job.nodes[1].defects = {{NodeDefectKind::kNotMounted, "/apps"}};
  EXPECT_EQ(job.Judge(Occasion::kEnd).exclude, "n1");
}

TEST(PlainFailure, TimesTheFirstTaskThatEndedOtherwise) {
  PlainTasks job(3);
  job.Ends(0, EndKind::kExit, 7, 10);
  job.Ends(1, EndKind::kSignal, SIGTERM, 10.25);
  job.Ends(2, EndKind::kExit, 7, 10.5);
  const Finding finding = job.Judge(Occasion::kEnd).findings.at(0);
  EXPECT_EQ(finding.figures["later"]["after_s"].number(), 0.25);
}

TEST(PlainSilence, BlamesANodeOnlyIfTheSchedulerAgrees) {
  PlainTasks job(3);
  job.nodes[2].elapsed_s = 500;
  job.nodes[2].silent_s = 500;
  EXPECT_FALSE(HasProblem(job.Judge()));
  EXPECT_FALSE(HasProblem(job.Judge(Occasion::kEnd)));
  job.nodes[2].down = true;
  EXPECT_EQ(job.Judge().exclude, "n2");
}

TEST(PlainSilence, SpeaksOfSeveralNodesAsSeveral) {
  PlainTasks job(5);
  for (const int lost : {3, 4}) {
    job.nodes[lost].elapsed_s = job.nodes[lost].silent_s = 500;
    job.nodes[lost].down = true;
  }
  EXPECT_THAT(job.Judge().findings.at(0).evidence,
              testing::Contains("Slurm has lost touch with them too."));
}

TEST(PlainSlowness, ContentionNeedsAStrangerThatWasSeen) {
  JobView job = slow_jobs::HealthyJob(2);
  for (NodeRecord& node : job.nodes) node.tasks = node.from_outside = true;
  job.timeout_s = 3;
  slow_jobs::Delay(job, 1, &Delays::contended_s, 0.4);
  EXPECT_FALSE(HasProblem(Diagnose(job)));
  job.nodes[1].usage.neighbours = {{.name = "miner", .cpu_s = 1e4}};
  EXPECT_TRUE(HasProblem(Diagnose(job)));
}

TEST(Training, NamesTheWorkerThatIsElsewhere) {
  for (const bool on_gpu : {false, true}) {
    PlainTasks job(3, /*training=*/true);
    job.WaitsAt(0, InAllReduce(), on_gpu);
    job.WaitsAt(2, on_gpu ? Stack() : InAllReduce(), on_gpu);
    EXPECT_FALSE(HasProblem(job.Judge()));
    job.Still(1);
    const Report report = job.Judge();
    EXPECT_EQ(report.outcome, Outcome::kHung);
    EXPECT_THAT(report.findings.at(0).ranks, testing::ElementsAre(1));
  }
}

TEST(Training, WorkersThatAllWaitHangUnlessForTheirGpus) {
  for (const bool on_gpu : {false, true}) {
    PlainTasks job(2, /*training=*/true);
    for (const int worker : {0, 1}) job.WaitsAt(worker, InAllReduce(), on_gpu);
    EXPECT_EQ(HasProblem(job.Judge()), !on_gpu);
  }
}

TEST(Training, AFailureInACollectiveIsNotTheFirst) {
  PlainTasks job(2, /*training=*/true);
  job.Ends(0, EndKind::kExit, 1, 10);
  job.nodes[0].stacks = {InAllReduce()};
  job[0].ending->stack = 0;
  job.Ends(1, EndKind::kExit, 3, 10.2);
  EXPECT_THAT(job.Judge(Occasion::kEnd).findings.at(0).ranks,
              testing::ElementsAre(1));
}

}  // namespace
}  // namespace mpiwatch
