#ifndef MPIWATCH_TESTS_SIMULATOR_SCENARIO_H_
#define MPIWATCH_TESTS_SIMULATOR_SCENARIO_H_

#include <array>
#include <string>
#include <vector>

#include "settings/settings.h"
#include "simulator/memory_files.h"
#include "simulator/random.h"

// One job and what befalls it, as plain data. Times count from the launch.

namespace mpiwatch::simulator {

enum class LauncherKind { kOpenMpi4, kOpenMpi5, kHydra, kSrun };
constexpr auto EnumNames(LauncherKind) {
  return std::array{"Open MPI 4", "Open MPI 5", "Hydra", "srun"};
}

// What goes wrong with the job itself.
enum class Incident {
  kNone,
  kNoFinalize,   // All ranks exit with status 0, without MPI_Finalize.
  kLateFailure,  // A rank exits with a bad status long after MPI_Finalize.
  kRankStuck,
  kDeadlock,     // Of that rank and the next.
  kSerialPhase,  // As stuck, but it moves on after `incident_lasts_s`.
  kRankFaults,
  kRankKilled,
  kRankAborts,
  kRankExits,
  kNodeFreezes,  // For `incident_lasts_s`, which may be for ever.
  kNodeCrashes,
};
constexpr auto EnumNames(Incident) {
  return std::array{"none",        "no-finalize",  "late-failure",
                    "rank-stuck",  "deadlock",     "serial-phase",
                    "rank-faults", "rank-killed",  "rank-aborts",
                    "rank-exits",  "node-freezes", "node-crashes"};
}

// How the job is ended at `limit_s`, if it is still there.
enum class Limit { kSignalToLauncher, kScheduler, kEverythingKilled };
constexpr auto EnumNames(Limit) {
  return std::array{"SIGTERM to the launcher", "the scheduler",
                    "SIGKILL to everything"};
}

// What goes wrong around the job, or is asked of mpiwatch.
struct Disturbance {
  enum class Kind {
    kHelperKilled,
    kHelperStopped,
    kMonitorKilled,
    kMonitorStopped,
    kJobSuspended,  // With its helpers, and without its launcher.
    kNamesHang,     // The program's files cannot be read.
    kNodeFilesHang,
    kNodeFilesFail,
    kAllFilesHang,
    kDiskFull,
    kForgedAbort,
    kHandledSignal,  // SIGHUP, which the node's ranks survive.
    kStatusCommand,
    kReportCommand,
    kReportSignal,
  };
  Kind kind = Kind::kStatusCommand;
  int node = 0;
  double at_s = 0;
  // If above 0, it strikes instead before that many operations on the report
  // and the claims, where races are likeliest.
  int at_operation = 0;
  double lasts_s = 0;

  bool is_fault() const { return kind < Kind::kForgedAbort; }
};
constexpr auto EnumNames(Disturbance::Kind) {
  return std::array{"helper-killed",   "helper-stopped",  "monitor-killed",
                    "monitor-stopped", "job-suspended",   "names-hang",
                    "node-files-hang", "node-files-fail", "all-files-hang",
                    "disk-full",       "forged-abort",    "handled-signal",
                    "status-command",  "report-command",  "report-signal"};
}

struct Scenario {
  int nodes = 2;
  int ranks_per_node = 1;
  bool tasks = false;  // Independent ones, under `mpiwatch exec`.
  double work_s = 3;
  LauncherKind launcher = LauncherKind::kOpenMpi4;
  bool has_monitor = true;
  bool launcher_deadlocks = false;  // Once it has killed the ranks.
  // As Slurm's proctrack/cgroup does, a node's helper is killed with its ranks.
  bool cgroup_tracking = false;
  Settings settings;
  int node_without_abort = -1;  // MPIWATCH_ON_HANG has not reached it.
  MountOptions mount;
  double most_lateness_s = 1e-4;

  Incident incident = Incident::kNone;
  int incident_rank = 0;
  double incident_at_s = 1;
  double incident_lasts_s = kNever;
  Limit limit = Limit::kScheduler;
  double limit_s = 30;
  // If above 0, `limit_s` is a time limit, which the scheduler tells so late.
  double scheduler_answers_s = 0;
  std::vector<Disturbance> disturbances;

  bool at_time_limit() const { return scheduler_answers_s > 0; }
  int ranks() const { return nodes * ranks_per_node; }
  // Nothing stands in mpiwatch's way, so its report must be whole and right.
  bool IsFriendly() const;
  std::string Describe() const;
};

// The seed's millions choose what is drawn.
enum class Family {
  kBrief,  // At most six nodes, and mostly seconds of work and a short timeout.
  kLarge,  // The same on 24 to 130 nodes.
  kLong,   // Minutes of work with the default timeout, on 2 to 40 nodes.
};
Family FamilyOf(uint64_t seed);

Scenario DrawScenario(Random& random, Family family);

// A job under srun, with the default timeout, on a file server that takes 5 ms
// an operation and serves 5,000 a second. The seed draws when and where the
// incident strikes.
Scenario LargeScenario(int nodes, Incident incident, uint64_t seed);

// Cuts off one in a hundred of the tree's leaders from the file system, just
// before the incident, and the root with them.
void LoseLeaders(Scenario& scenario, uint64_t seed);

}  // namespace mpiwatch::simulator

#endif  // MPIWATCH_TESTS_SIMULATOR_SCENARIO_H_
