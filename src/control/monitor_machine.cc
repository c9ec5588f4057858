#include "control/monitor_machine.h"

#include <csignal>

#include "base/deadlines.h"
#include "model/words.h"

namespace mpiwatch {

MonitorActions MonitorMachine::Step(const MonitorLook& look, Time now) {
  if (look.launcher_ended && state_ < MonitorState::kHoldingLauncher) {
    Enter(MonitorState::kHoldingLauncher, now.s + deadline::kMonitorFinish);
    return {.finish_report = true};
  }
  const bool late = now.s >= deadline_s_;
  switch (state_) {
    case MonitorState::kLauncherRuns:
      if (look.abort_ordered)
        Enter(MonitorState::kJobAborted, now.s + deadline::kLauncherAfterAbort);
      break;
    case MonitorState::kJobAborted:
      // The nodes refuse if the job moves on before they see the order.
      if (!look.abort_ordered) {
        Enter(MonitorState::kLauncherRuns, kNever);
        break;
      }
      if (!late) break;
      Enter(MonitorState::kLauncherTerminated,
            now.s + deadline::kLauncherAfterAbort);
      return {.print =
                  "mpiwatch: the launcher has outlived the job, so it is ended "
                  "too\n",
              .signal_launcher = SIGTERM};
    case MonitorState::kLauncherTerminated:
      if (!late) break;
      Enter(MonitorState::kLauncherKilled, kNever);
      return {.signal_launcher = SIGKILL};
    case MonitorState::kHoldingLauncher:
      if (look.report_finished) {
        Enter(MonitorState::kExited, kNever);
        return {.release_launcher = true};
      }
      if (!late) break;
      Enter(MonitorState::kLingering, now.s + deadline::kMonitorLinger);
      return {.print = Printable(
                           "mpiwatch: the report in " + directory_ +
                           " is not finished: its file system is slow or "
                           "does not answer. Run this later: mpiwatch report " +
                           ShellQuote(directory_)) +
                       "\n",
              .release_launcher = true};
    case MonitorState::kLingering:
      if (look.report_finished || late) Enter(MonitorState::kExited, kNever);
      break;
    case MonitorState::kLauncherKilled:
    case MonitorState::kExited:
      break;
  }
  return {};
}

}  // namespace mpiwatch
