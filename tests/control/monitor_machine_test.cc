#include "control/monitor_machine.h"

#include <csignal>

#include "base/deadlines.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace mpiwatch {
namespace {

TEST(MonitorMachine, HoldsTheLauncherForTheFinalReport) {
  MonitorMachine machine("/job");
  EXPECT_TRUE(machine.Step({.launcher_ended = true}, {10}).finish_report);
  EXPECT_FALSE(machine.Step({.launcher_ended = true}, {11}).release_launcher);
  const MonitorActions actions =
      machine.Step({.launcher_ended = true, .report_finished = true}, {11});
  EXPECT_TRUE(actions.release_launcher);
  EXPECT_EQ(actions.print, "");
  EXPECT_EQ(machine.state(), MonitorState::kExited);
}

TEST(MonitorMachine, LetsTheLauncherGoInTimeAndSaysWhy) {
  MonitorMachine machine("/job");
  machine.Step({.launcher_ended = true}, {10});
  ASSERT_LT(machine.deadline_s(), 10 + deadline::kLauncherHold);
  const MonitorActions actions =
      machine.Step({.launcher_ended = true}, {machine.deadline_s()});
  EXPECT_TRUE(actions.release_launcher);
  EXPECT_THAT(actions.print, testing::HasSubstr("/job is not finished"));
  EXPECT_THAT(actions.print, testing::EndsWith("mpiwatch report /job\n"));
  EXPECT_EQ(machine.state(), MonitorState::kLingering);
}

TEST(MonitorMachine, EndsOnlyALauncherThatOutlivesAnAbort) {
  MonitorMachine machine("/job");
  EXPECT_EQ(machine.Step({}, {1e6}).signal_launcher, 0);
  EXPECT_EQ(machine.Step({.abort_ordered = true}, {1e6}).signal_launcher, 0);
  for (const int number : {SIGTERM, SIGKILL})
    EXPECT_EQ(machine.Step({.abort_ordered = true}, {machine.deadline_s()})
                  .signal_launcher,
              number);
}

TEST(MonitorMachine, SparesALauncherWhoseJobMovesOnAfterAll) {
  MonitorMachine machine("/job");
  machine.Step({.abort_ordered = true}, {10});
  EXPECT_EQ(machine.Step({}, {machine.deadline_s()}).signal_launcher, 0);
  EXPECT_EQ(machine.state(), MonitorState::kLauncherRuns);
}

}  // namespace
}  // namespace mpiwatch
