// The report's machine on a real directory, with a clock that the test turns.

#include "reporting/reporter.h"

#include <csignal>
#include <deque>

#include "absl/strings/match.h"
#include "base/deadlines.h"
#include "diagnose/hangs/hung_jobs.h"
#include "exchange/disk.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "reporting/manual_runtime.h"
#include "reporting/publish.h"
#include "reporting/query.h"
#include "scratch_directory.h"

namespace mpiwatch {
namespace {

class Stderr final : public Printer {
 public:
  bool CanPrint() override { return true; }
  bool Print(const std::string& text) override {
    messages_.push_back(text);
    return true;
  }
  int64_t Count(const char* words) const {
    return std::ranges::count_if(messages_, [&](const std::string& text) {
      return absl::StrContains(text, words);
    });
  }

 private:
  std::vector<std::string> messages_;
};

struct NotingSite final : Site {
  absl::Status RunVerdictCommand(const std::string&,
                                 const std::string&) override {
    ++commands_run;
    return absl::OkStatus();
  }
  absl::Status EnterInLedger(const std::string&, const LedgerEntry&) override {
    return absl::OkStatus();
  }
  absl::StatusOr<QueuedJob> DescribeJob() override { return job; }
  absl::Status Requeue(const std::string& exclusions, const std::string&,
                       const std::string&) override {
    requeued_without = exclusions;
    return absl::OkStatus();
  }
  std::string RecallMoves(const std::string&) override { return ""; }

  QueuedJob job = {.id = "7",
                   .running = true,
                   .batch = true,
                   .may_requeue = true,
                   .node_count = 2,
                   .partition_nodes = {"n0", "n1", "n2"}};
  int commands_run = 0;
  std::string requeued_without;
};

class ReporterTest : public testing::Test {
 protected:
  ReporterTest() { EXPECT_TRUE(directory_.Create().ok()); }

  Reporter& Start(const char* name, int priority,
                  OnHang on_hang = OnHang::kReport) {
    ReporterRole role = {.settings = {.on_hang = on_hang},
                         .directory = directory_.path(),
                         .has_monitor = true,
                         .site = &site_};
    role.settings.on_verdict = "tell-me";
    role.ask_which_are_down = [this](const auto&) { return down_; };
    if (priority == kMonitorPriority) role.launch = launch_;
    return reporters_.emplace_back(runtime_, directory_, stderr_, Log(), role,
                                   Election(name, priority, 2));
  }

  void SaveRecords() {
    for (NodeRecord& record : job_.nodes) {
      ++record.sequence;
      record.timeout_s = StillJob::kTimeout;
      ASSERT_TRUE(directory_.SendRecord(record).ok());
    }
  }

  void Run(Reporter& reporter, double seconds) {
    for (const double until_s = runtime_.Now().s + seconds;
         !reporter.done() && runtime_.Now().s < until_s;) {
      runtime_.Sleep(reporter.SecondsToWake());
      reporter.Handle(report::Wake{});
    }
  }

  void Deadlock() {
    job_.Receives(0, 1);
    job_.Receives(1, 0);
    SaveRecords();
  }

  void HangOnAFileOfTheSecondNode() {
    job_.Receives(0, 1);
    job_.BlocksOn(1, BlockKind::kFile);
    SaveRecords();
  }

  // Long enough to confirm a hang, with nodes that answer.
  void RunWithAnswers(Reporter& reporter) {
    for (int round = 0; round < 10; ++round) {
      Run(reporter, 0.4);
      for (NodeRecord& record : job_.nodes) ++record.requests_answered;
      SaveRecords();
    }
  }

  void EndRanks(Phase phase, EndKind kind, int code) {
    for (const int rank : {0, 1}) {
      job_[rank].phase = phase;
      job_.Ends(rank, kind, code, 1000);
    }
    SaveRecords();
  }

  void FinishOnFirstNode(Reporter& reporter) {
    reporter.Handle(report::OwnRecordSaved{.last_record = job_.nodes[0]});
    Run(reporter, deadline::kStandBy);
  }

  Report Saved() const { return directory_.ReadReport().value_or(Report()); }
  Request::Kind LastRequest() {
    return directory_.ReadRequest()
        .value_or(std::nullopt)
        .value_or(Request{Request::kProbe})
        .kind;
  }

  ScratchDirectory scratch_;
  JobDirectory directory_{Disk(), scratch_.path() + "/mpiwatch-7"};
  StillJob job_{2, 1};
  ManualRuntime runtime_;
  Stderr stderr_;
  NotingSite site_;
  Launch launch_;
  std::vector<std::string> down_;
  std::deque<Reporter> reporters_;
};

TEST_F(ReporterTest, ACompletedJobKeepsOnlyItsReport) {
  EndRanks(Phase::kFinalized, EndKind::kExit, 0);
  FinishOnFirstNode(Start("n0", 0));
  EXPECT_EQ(Saved().outcome, Outcome::kCompleted);
  EXPECT_EQ(Saved().edition.stage, Stage::kFinal);
  EXPECT_FALSE(directory_.HasRecords());
  EXPECT_EQ(stderr_.Count("completed in"), 1);
}

TEST_F(ReporterTest, AJobsOnlyNodeRestsUntilItsNextRecord) {
  job_ = StillJob(2, 2);
  SaveRecords();
  Reporter& reporter = Start("n0", 0);
  Run(reporter, 1);
  reporter.Handle(report::OwnRecordSaved{.rest_s = 30});
  reporter.WakeIfDue();
  EXPECT_GT(reporter.SecondsToWake(), 30);
  EXPECT_NEAR(directory_.ReadLease().value_or(Lease()).rest_s, 30, 0.01);

  runtime_.Sleep(10);
  Deadlock();
  reporter.Handle(report::OwnRecordSaved{});
  reporter.WakeIfDue();
  EXPECT_EQ(Saved().outcome, Outcome::kHung);
  EXPECT_LE(reporter.SecondsToWake(), Pace().Lease());
  EXPECT_EQ(directory_.ReadLease().value_or(Lease{.rest_s = 1}).rest_s, 0);
}

TEST_F(ReporterTest, NoNodeRestsWhileAnotherHasARecord) {
  SaveRecords();
  Reporter& reporter = Start("n0", 0);
  Run(reporter, 1);
  reporter.Handle(report::OwnRecordSaved{.rest_s = 30});
  reporter.WakeIfDue();
  EXPECT_LE(reporter.SecondsToWake(), Pace().Lease());
}

TEST_F(ReporterTest, ASuccessorDoesNotRunTheCommandOnAVerdictAgain) {
  Deadlock();
  Run(Start("n0", 0), 5);
  EXPECT_EQ(site_.commands_run, 1);
  Reporter& successor = Start("n1", 1);
  Run(successor, 20);
  EXPECT_EQ(successor.machine().state(), ReportState::kLeading);
  EXPECT_EQ(site_.commands_run, 1);
}

TEST_F(ReporterTest, TheMonitorAwaitsTheReportOfSpawnedRanksThatFailed) {
  const JobDirectory spawned(Disk(), directory_.path() + "-spawn-1");
  ASSERT_TRUE(spawned.Create().ok());
  StillJob children(2, 2);
  const auto publish = [&](uint64_t edition) {
    Report report = children.Judge();
    report.edition.number = edition;
    ASSERT_TRUE(Publish(spawned, report, Author::kJob).ok());
  };
  publish(1);
  job_.nodes[0].sites = {{.call = "MPI_Comm_spawn", .count = 1}};
  EndRanks(Phase::kRunning, EndKind::kVanished, SIGKILL);
  Reporter& monitor = Start("monitor", kMonitorPriority);
  monitor.Handle(
      report::LauncherEnded{.exit_status = 139, .has_records = true});
  Run(monitor, 0.3);
  children.Ends(1, EndKind::kFault, SIGSEGV, 999);
  publish(2);
  Run(monitor, 5);
  EXPECT_THAT(Saved().verdict, testing::HasSubstr("SIGSEGV"));
}

TEST_F(ReporterTest, ANodesFaultMovesTheJob) {
  HangOnAFileOfTheSecondNode();
  RunWithAnswers(Start("n0", 0, OnHang::kRequeue));
  EXPECT_EQ(site_.requeued_without, "n1");
  EXPECT_NE(LastRequest(), Request::kAbort);
}

TEST_F(ReporterTest, AJobThatHasMovedThreeTimesIsEnded) {
  site_.job.restarts = kMostMoves;
  HangOnAFileOfTheSecondNode();
  RunWithAnswers(Start("n0", 0, OnHang::kRequeue));
  EXPECT_EQ(site_.requeued_without, "");
  EXPECT_EQ(stderr_.Count("cannot requeue"), 1);
  EXPECT_EQ(LastRequest(), Request::kAbort);
}

TEST_F(ReporterTest, ADeadlockIsEndedAndNotMoved) {
  Deadlock();
  RunWithAnswers(Start("n0", 0, OnHang::kRequeue));
  EXPECT_EQ(site_.requeued_without, "");
  EXPECT_EQ(LastRequest(), Request::kAbort);
}

TEST_F(ReporterTest, TheLauncherHasTheLastWord) {
  EndRanks(Phase::kRunning, EndKind::kVanished, 0);
  Reporter& monitor = Start("launcher", kMonitorPriority);
  monitor.Handle(report::LauncherEnded{9, true});
  Run(monitor, deadline::kMonitorFinish);
  FinishOnFirstNode(Start("n0", 0));
  EXPECT_EQ(Saved().job.launch.exit_status, 9);
  EXPECT_EQ(Saved().edition.stage, Stage::kLauncherEnded);
}

class SilentSrunTest : public ReporterTest {
 protected:
  // Its only node has saved no last record, and yet srun exits with 0.
  void EndSrun() {
    job_ = StillJob(2, 2);
    SaveRecords();
    launch_.launcher = "srun";
    Reporter& monitor = Start("launcher", kMonitorPriority);
    monitor.Handle(report::LauncherEnded{0, true});
    Run(monitor, deadline::kMonitorFinish);
  }
};

TEST_F(SilentSrunTest, HasNotCompletedIfItsNodeIsDown) {
  down_ = {"n0"};
  EndSrun();
  EXPECT_EQ(Saved().outcome, Outcome::kTerminated);
  EXPECT_EQ(Saved().exclude, "n0");
}

TEST_F(SilentSrunTest, BlamesNoNodeIfOnlyTheHelperIsLost) {
  EndSrun();
  EXPECT_EQ(Saved().outcome, Outcome::kCompleted);
  EXPECT_EQ(Saved().exclude, "");
}

TEST_F(ReporterTest, ALateFailureAmendsACompletedJob) {
  EndRanks(Phase::kFinalized, EndKind::kExit, 0);
  FinishOnFirstNode(Start("n0", 0));
  Start("launcher", kMonitorPriority).Handle(report::LauncherEnded{3, false});
  EXPECT_EQ(Saved().edition.stage, Stage::kAmended);
  EXPECT_EQ(stderr_.Count("status 3"), 1);
}

TEST_F(ReporterTest,
       AHangIsPrintedOnceThoughTheReporterChangesAndTheJobIsKilled) {
  Deadlock();
  Run(Start("n0", 0), 5);
  Run(Start("n1", 1), 15);
  EndRanks(Phase::kRunning, EndKind::kSignal, SIGTERM);
  Reporter& monitor = Start("launcher", kMonitorPriority);
  monitor.Handle(report::LauncherEnded{143, true});
  Run(monitor, deadline::kMonitorFinish);
  EXPECT_EQ(Gist(Saved()), "hung: deadlock 0-1");
  EXPECT_TRUE(Saved().edition.final());
  EXPECT_EQ(stderr_.Count("HUNG"), 1);
}

TEST_F(ReporterTest, AnAbortWaitsForTheNodesToConfirmTheHang) {
  Deadlock();
  Reporter& reporter = Start("n0", 0, OnHang::kAbortAny);
  Run(reporter, 0.5);
  EXPECT_EQ(reporter.machine().state(), ReportState::kConfirmingHang);
  EXPECT_EQ(LastRequest(), Request::kStacks);
  for (NodeRecord& record : job_.nodes) ++record.requests_answered;
  SaveRecords();
  Run(reporter, 0.5);
  EXPECT_EQ(LastRequest(), Request::kAbort);
}

TEST_F(ReporterTest, AJobThatMovesOnJustInTimeIsNotAborted) {
  Deadlock();
  Reporter& reporter = Start("n0", 0, OnHang::kAbortAny);
  Run(reporter, 0.5);
  for (const int rank : {0, 1}) {
    job_[rank] = {.rank = rank, .progress = 1000};
    ++job_.NodeOf(rank).requests_answered;
  }
  SaveRecords();
  Run(reporter, 10);
  EXPECT_NE(LastRequest(), Request::kAbort);
  EXPECT_EQ(Saved().outcome, Outcome::kRunning);
}

TEST_F(ReporterTest, AStandstillThatWasShownOnRequestStaysInTheReport) {
  job_.Receives(0, 1, 1, 20);
  job_.Receives(1, 0, 1, 20);
  SaveRecords();
  Reporter& reporter = Start("n0", 0);
  Run(reporter, 1);
  reporter.Handle(report::ReportWanted{});
  for (NodeRecord& record : job_.nodes) ++record.requests_answered;
  for (int round = 0; round < 3; ++round) {
    SaveRecords();
    Run(reporter, 3);
    EXPECT_EQ(Gist(Saved()), "running: deadlock 0-1") << round;
  }
}

TEST_F(ReporterTest, AQuerySavesNothing) {
  Deadlock();
  EXPECT_EQ(RebuildReport(runtime_, directory_).value_or(Report()).outcome,
            Outcome::kHung);
  EXPECT_TRUE(QueryJob(runtime_, directory_).ok());
  EXPECT_TRUE(absl::IsNotFound(directory_.ReadHead().status()));
}

}  // namespace
}  // namespace mpiwatch
