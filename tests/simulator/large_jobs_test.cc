// Jobs whose ordinary intervals are too long for trouble. All times here are
// simulated, and so the same in every run.

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "simulator/simulation.h"

namespace mpiwatch::simulator {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

constexpr int kNodes = 150;

TEST(LargeJob, IsToldOfAHangWithinSecondsAndStaysQuietBefore) {
  for (const auto& [incident, words] :
       {std::pair(Incident::kRankStuck, "own code"),
        std::pair(Incident::kDeadlock, "each other"),
        std::pair(Incident::kNodeFreezes, "stopped answering")}) {
    const Promptness result =
        MeasurePromptness(LargeScenario(kNodes, incident, 1), 1);
    EXPECT_THAT(result.violations, IsEmpty());
    EXPECT_THAT(result.printed, HasSubstr(words));
    EXPECT_LT(result.verdict_s.value_or(kNever), 5) << words;
    EXPECT_LT(result.operations_per_s, 200);
  }
}

TEST(LargeJob, StatusHasAFreshRecordOfEveryNodeThatCanBeWoken) {
  Scenario scenario = LargeScenario(600, Incident::kNone, 1);
  scenario.disturbances = {{Disturbance::Kind::kStatusCommand, 0, 45}};
  scenario.limit_s = 60;
  const Promptness woken = MeasurePromptness(scenario, 1);
  EXPECT_TRUE(woken.status_s.has_value());
  EXPECT_EQ(woken.stale_nodes, 0);

  scenario.launcher = LauncherKind::kOpenMpi4;
  const Promptness unwoken = MeasurePromptness(scenario, 1);
  EXPECT_GT(unwoken.stale_nodes, 0);
  EXPECT_THAT(unwoken.violations, IsEmpty());
}

TEST(LargeJob, NoNodeIsBlamedForWhatBefallsThemAll) {
  using enum Disturbance::Kind;
  for (const auto kind : {kJobSuspended, kAllFilesHang, kDiskFull}) {
    Scenario scenario = LargeScenario(40, Incident::kNone, 1);
    scenario.disturbances = {{.kind = kind, .at_s = 100, .lasts_s = 300}};
    const Promptness result = MeasurePromptness(scenario, 1);
    EXPECT_THAT(result.violations, IsEmpty()) << NameOf(kind);
    EXPECT_FALSE(result.verdict_s.has_value()) << NameOf(kind);
  }
}

// Beyond a thousand nodes, the tree has three levels.
TEST(LargeJob, TheTreeGivesTheVerdictThoughLeadersAreLost) {
  Scenario scenario = LargeScenario(1100, Incident::kRankStuck, 2);
  scenario.incident_at_s = 90;
  LoseLeaders(scenario, 2);
  // The reporter too, so that only the tree can speak.
  scenario.disturbances.push_back(scenario.disturbances[0]);
  scenario.disturbances.back().node = 0;
  const Promptness result = MeasurePromptness(scenario, 2);
  EXPECT_THAT(result.violations, IsEmpty());
  EXPECT_THAT(result.printed, HasSubstr("The full report follows"));
  EXPECT_LT(result.verdict_s.value_or(kNever), 10);
}

TEST(LargeJob, IsAbortedSoonThoughItsReporterIsTheFrozenNode) {
  Scenario scenario = LargeScenario(600, Incident::kNodeFreezes, 3);
  scenario.incident_rank = 0;
  scenario.incident_at_s = 130;
  scenario.settings.on_hang = OnHang::kAbort;
  const Promptness result = MeasurePromptness(scenario, 3);
  EXPECT_THAT(result.violations, IsEmpty());
  EXPECT_THAT(result.printed, HasSubstr("stopped answering"));
  EXPECT_LT(result.verdict_s.value_or(kNever), 10);
  EXPECT_LT(result.abort_s.value_or(kNever), 30);
}

TEST(LargeJob, AFrozenNodeIsFoundBeforeItsNextRecordIsDue) {
  Scenario scenario = LargeScenario(600, Incident::kNodeFreezes, 1);
  scenario.settings.timeout_s = 10;
  scenario.settings.on_hang = OnHang::kAbort;
  const Promptness called = MeasurePromptness(scenario, 1);
  EXPECT_THAT(called.violations, IsEmpty());
  EXPECT_THAT(called.printed, HasSubstr("stopped answering"));
  EXPECT_LT(called.verdict_s.value_or(kNever), 15);
  EXPECT_LT(called.abort_s.value_or(kNever), 30);

  scenario.launcher = LauncherKind::kOpenMpi4;
  EXPECT_GT(MeasurePromptness(scenario, 1).verdict_s.value_or(0), 40);
}

TEST(LargeJob, TheRootCallsTheRollIfTheReporterIsTheFrozenNode) {
  Scenario scenario = LargeScenario(600, Incident::kNodeFreezes, 1);
  scenario.incident_rank = 0;
  scenario.settings.timeout_s = 10;
  scenario.settings.on_hang = OnHang::kAbort;
  const Promptness result = MeasurePromptness(scenario, 1);
  EXPECT_THAT(result.violations, IsEmpty());
  EXPECT_THAT(result.printed, HasSubstr("n0 stopped answering"));
  EXPECT_LT(result.verdict_s.value_or(kNever), 15);
  EXPECT_LT(result.abort_s.value_or(kNever), 30);
}

// A minute of work in Slurm's cgroup, where a helper dies with its ranks.
Scenario ShortScenario(int nodes, Incident incident) {
  Scenario scenario = LargeScenario(nodes, incident, 1);
  scenario.cgroup_tracking = true;
  scenario.work_s = 60;
  scenario.incident_at_s = 50;
  scenario.limit_s = 100;
  return scenario;
}

TEST(LargeJob, DoesNotTakeItsOwnBurstForAFileSystemThatHangs) {
  const Result result =
      Simulate(ShortScenario(3000, Incident::kNone), 1, /*with_trace=*/false);
  EXPECT_THAT(result.violations, IsEmpty());
  EXPECT_THAT(result.printed, Not(HasSubstr("cannot write")));
  EXPECT_THAT(result.saved_verdict, HasSubstr("no problem found"));
}

TEST(LargeJob, OnlyItsFirstNodeComplainsOfAFileSystemThatHangs) {
  Scenario scenario = ShortScenario(kNodes, Incident::kNone);
  scenario.disturbances = {
      {.kind = Disturbance::Kind::kAllFilesHang, .at_s = 10, .lasts_s = 100}};
  const Result result = Simulate(scenario, 1, /*with_trace=*/false);
  EXPECT_THAT(result.printed, HasSubstr("n0 cannot write"));
  EXPECT_THAT(result.printed, Not(ContainsRegex("n[1-9][0-9]* cannot write")));
}

TEST(LargeJob, SaysThatItsFileSystemHangsAsItEnds) {
  Scenario scenario = ShortScenario(40, Incident::kNone);
  scenario.has_monitor = false;
  scenario.disturbances = {{.kind = Disturbance::Kind::kAllFilesHang,
                            .at_s = scenario.work_s - 1,
                            .lasts_s = 100}};
  EXPECT_THAT(Simulate(scenario, 1, /*with_trace=*/false).printed,
              HasSubstr("n0 cannot write"));
}

TEST(LargeJob, ARankThatDiesIsNamedBeforeTheLauncherEnds) {
  for (const Scenario& scenario :
       {ShortScenario(300, Incident::kRankKilled),
        ShortScenario(2000, Incident::kRankFaults)}) {
    const Result result = Simulate(scenario, 1, /*with_trace=*/false);
    EXPECT_THAT(result.violations, IsEmpty());
    EXPECT_THAT(
        result.printed,
        HasSubstr(absl::StrCat("): rank ", scenario.incident_rank, " on ")));
  }
}

int CountLines(const std::string& trace, const char* words) {
  int lines = 0;
  for (const absl::string_view line : absl::StrSplit(trace, '\n'))
    lines += absl::StrContains(line, words) ? 1 : 0;
  return lines;
}

TEST(LargeJob, ANodeThatMpirunLostIsNamedWithoutAllNodesReadingAllRecords) {
  Scenario scenario = ShortScenario(300, Incident::kNodeCrashes);
  scenario.cgroup_tracking = false;
  scenario.launcher = LauncherKind::kOpenMpi4;
  const Result result = Simulate(scenario, 1, /*with_trace=*/true);
  EXPECT_THAT(result.violations, IsEmpty());
  EXPECT_THAT(result.printed, HasSubstr("stopped answering"));
  EXPECT_LT(CountLines(result.trace, "-> awaiting-nodes"), 5);
}

TEST(LargeJob, ItsReporterLeavesTheLastReportToTheMonitorIfTheyCollide) {
  Scenario scenario = LargeScenario(1000, Incident::kRankFaults, 1);
  scenario.incident_at_s = 400;
  scenario.limit_s = 900;
  const Result result = Simulate(scenario, 1, /*with_trace=*/true);
  EXPECT_THAT(result.saved_verdict, HasSubstr("CRASHED"));
  EXPECT_LT(CountLines(result.trace, "another report was saved"), 4);
}

TEST(LargeJob, OfManyNodesThatFindTheLeaseVacantFewLead) {
  Scenario scenario = ShortScenario(300, Incident::kNone);
  scenario.cgroup_tracking = false;
  scenario.disturbances = {
      {.kind = Disturbance::Kind::kHelperKilled, .node = 0, .at_s = 0.03}};
  const Result result = Simulate(scenario, 1, /*with_trace=*/true);
  EXPECT_THAT(result.violations, IsEmpty());
  EXPECT_GT(CountLines(result.trace, "-> claiming"), 50);
  EXPECT_LT(CountLines(result.trace, "-> awaiting-nodes"), 15);
  EXPECT_THAT(result.saved_verdict, HasSubstr("completed"));
}

TEST(LargeJob, OneNodeLeadsFromTheStart) {
  Scenario scenario = LargeScenario(1000, Incident::kNone, 1);
  scenario.limit_s = 30;
  std::string trace;
  MeasurePromptness(scenario, 1, &trace);
  EXPECT_EQ(CountLines(trace, "following -> leading"), 1);
}

TEST(SmallJob, NamesANodeThatFrozeAMinuteBeforeItWasCancelled) {
  Scenario scenario = LargeScenario(4, Incident::kNodeFreezes, 1);
  scenario.cgroup_tracking = true;
  scenario.limit_s = scenario.incident_at_s + 50;
  const Result result = Simulate(scenario, 1, /*with_trace=*/false);
  EXPECT_THAT(result.violations, IsEmpty());
  EXPECT_THAT(result.saved_verdict, HasSubstr("stopped answering"));
}

}  // namespace
}  // namespace mpiwatch::simulator
