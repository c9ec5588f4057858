#include "simulator/scripted_launcher.h"

#include <algorithm>
#include <csignal>
#include <utility>

#include "base/deadlines.h"
#include "simulator/scripted_ranks.h"

namespace mpiwatch::simulator {
namespace {

constexpr double kKillWaitSeconds = 10;

}  // namespace

ScriptedLauncher::ScriptedLauncher(const Scenario& scenario,
                                   Scheduler& scheduler, Job& job,
                                   Process& monitor, Hooks hooks)
    : scenario_(scenario),
      scheduler_(scheduler),
      job_(job),
      monitor_(monitor),
      hooks_(std::move(hooks)),
      doorbell_(monitor.NewDoorbell()) {}

bool ScriptedLauncher::HasLiveRanks(const Host& host) const {
  return std::ranges::any_of(job_.ranks(), [&](const Rank& rank) {
    return rank.host == &host && rank.alive;
  });
}

void ScriptedLauncher::OnRankEnded(const Rank& rank, int status) {
  Host& host = *rank.host;
  if (scenario_.cgroup_tracking && !HasLiveRanks(host)) {
    // The helper holds up the death of its last task: see watch/death_hold.h.
    const bool held =
        scenario_.tasks && status == 128 + SIGKILL && host.helper_serves;
    const double reaped_s = (held ? deadline::kLongestDeathHold : 0) +
                            scheduler_.random().Between(1e-3, 0.02);
    scheduler_.After(reaped_s, [this, &host] {
      scheduler_.LogOf("slurm").Line("kills what is left on ", host.name);
      host.helper->Kill();
    });
  }
  if (status != 0 && status_ == 0) status_ = status;
  if (status != 0 && !scenario_.tasks && rank.phase != Phase::kFinalized) {
    // Open MPI's warning ends when any rank on the node exits, and Hydra's when
    // any at all does.
    for (Host& other : job_.hosts()) {
      if (killing_since_s_ && scenario_.launcher != LauncherKind::kSrun &&
          (&other == &host || scenario_.launcher == LauncherKind::kHydra))
        Kill(other, 0);
    }
    EndJob(Cause::kFailure, status);
  }
  ExitIfRanksAreGone();
}

void ScriptedLauncher::OnAbort() { EndJob(Cause::kAbort, 3); }

void ScriptedLauncher::OnNodeCrashed(Host& host) {
  // mpirun loses its connection. Slurm waits for the node's daemon to answer.
  const bool slurm = scenario_.launcher == LauncherKind::kSrun;
  const double notice_s = slurm ? scenario_.settings.timeout_s + 5
                                : scheduler_.random().Between(0.01, 2);
  scheduler_.After(notice_s, [this, &host, slurm] {
    given_up_ = &host;
    if (slurm) {
      EndByScheduler();
    } else {
      EndJob(Cause::kFailure, 205);
    }
    ExitIfRanksAreGone();
  });
}

void ScriptedLauncher::EndJob(Cause cause, int status) {
  if (killing_since_s_ || ended_) return;
  killing_since_s_ = scheduler_.now_s();
  scheduler_.LogOf("launcher").Line("ends the job");
  if (status_ == 0) status_ = status;
  for (Host& host : job_.hosts()) {
    const bool first = &host == &job_.hosts()[0];
    switch (scenario_.launcher) {
      case LauncherKind::kOpenMpi4:
      case LauncherKind::kOpenMpi5: {
        const double wait_s = scenario_.launcher == LauncherKind::kOpenMpi4
                                  ? 1
                                  : deadline::kShortestWarning;
        Terminate(host, (first ? 1 : 3) * wait_s);
        Kill(host, (first ? 2 : 4) * wait_s);
        break;
      }
      case LauncherKind::kHydra:
        cause == Cause::kCancel ? Terminate(host, 0) : Kill(host, 0);
        break;
      case LauncherKind::kSrun:
        Kill(host, cause == Cause::kFailure ? 1 : 0);
        break;
    }
  }
}

void ScriptedLauncher::EndByScheduler() {
  if (ended_) return;
  Random& random = scheduler_.random();
  const bool first_to_end_it = !killing_since_s_;
  if (first_to_end_it) killing_since_s_ = scheduler_.now_s();
  scheduler_.LogOf("slurm").Line("ends the job");
  const bool srun = scenario_.launcher == LauncherKind::kSrun;
  const bool twice = random.Chance(0.3);  // As at a time limit.
  warned_all_ = first_to_end_it && srun;
  for (Host& host : job_.hosts()) {
    // With cgroups only the batch shell gets the signal, and all else on its
    // node is killed once that has gone.
    if (scenario_.cgroup_tracking && !srun && &host == &job_.hosts()[0]) {
      Kill(host, 0);
      continue;
    }
    Terminate(host, 0);
    if (twice) Terminate(host, random.Between(0.02, 0.2));
  }
  if (scenario_.cgroup_tracking && (!srun || random.Chance(0.5))) {
    scheduler_.After(srun ? random.Between(0, 0.3) : 0, [this] {
      monitor_.Kill();
      End(std::nullopt);
    });
  }
}

void ScriptedLauncher::ReachLimit() {
  if (ended_) return;
  if (scenario_.limit == Limit::kEverythingKilled) return KillEverything();
  if (scenario_.limit == Limit::kScheduler) {
    EndByScheduler();
  } else {
    EndJob(Cause::kCancel, 128 + SIGTERM);
  }
  scheduler_.After(kKillWaitSeconds, [this] {
    if (!ended_) KillEverything();
  });
}

void ScriptedLauncher::KillEverything() {
  if (!killing_since_s_) killing_since_s_ = scheduler_.now_s();
  scheduler_.LogOf("slurm").Line("kills everything");
  monitor_.Kill();
  End(std::nullopt);
  for (Host& host : job_.hosts()) {
    host.helper->Kill();
    host.ranks.Kill();
  }
}

void ScriptedLauncher::Terminate(Host& host, double after_s) {
  scheduler_.After(after_s, [this, &host] {
    for (Rank& rank : job_.ranks()) {
      if (rank.host == &host) job_.Terminate(rank);
    }
  });
}

void ScriptedLauncher::Kill(Host& host, double after_s) {
  host.ranks.After(after_s + scheduler_.random().Between(1e-3, 5e-3),
                   [this, &host] {
                     for (Rank& rank : job_.ranks()) {
                       if (rank.host == &host) job_.Kill(rank);
                     }
                   });
}

void ScriptedLauncher::ExitIfRanksAreGone() {
  if (scenario_.launcher_deadlocks && killing_since_s_) return;
  if (std::ranges::any_of(job_.hosts(), [&](const Host& host) {
        return &host != given_up_ && HasLiveRanks(host);
      }))
    return;
  scheduler_.After(scheduler_.random().Between(1e-3, 0.05),
                   [this] { End(status_); });
}

void ScriptedLauncher::End(std::optional<int> exit_status) {
  if (std::exchange(ended_, true)) return;
  scheduler_.LogOf("launcher")
      .Line("ends with status ", exit_status.value_or(-1));
  exit_status_ = exit_status;
  Ring();
  if (!exit_status || !scenario_.has_monitor) return;
  scheduler_.After(deadline::kLauncherHold, [this] {
    if (!released_) hooks_.hold_ran_out();
  });
}

bool ScriptedLauncher::Print(const std::string& text) {
  if (!released_) hooks_.printed(text);
  return true;
}

Launch ScriptedLauncher::Describe() { return LaunchOf(scenario_); }

void ScriptedLauncher::Signal(int number) {
  hooks_.signalled_by_monitor();
  if (number == SIGKILL) return End(std::nullopt);
  EndJob(Cause::kCancel, 128 + number);
}

}  // namespace mpiwatch::simulator
