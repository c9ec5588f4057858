#ifndef MPIWATCH_CONTROL_NODE_MACHINE_H_
#define MPIWATCH_CONTROL_NODE_MACHINE_H_

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "control/lone_report.h"
#include "control/node_events.h"
#include "control/outage_log.h"
#include "control/print_queue.h"
#include "control/save_schedule.h"
#include "settings/settings.h"

// A node's helper: when it saves a record, which ranks it holds or lets go, and
// when it exits.

namespace mpiwatch {

enum class NodeState {
  kAwaitingRanks,
  kWatching,
  // Ranks wait in MPI_Finalize for the record that MPI is to carry.
  kExporting,
  // All ranks have finished, and the last record waits for its names.
  kClosing,
  // The last record is made. Exiting ranks are held to print the verdict.
  kAwaitingReport,
  // The ranks have been let go, and the reporter may still be at work.
  kLingering,
  kExited,
};
constexpr auto EnumNames(NodeState) {
  return std::array{"awaiting-ranks",  "watching",  "exporting", "closing",
                    "awaiting-report", "lingering", "exited"};
}

struct NodeSurroundings {
  bool in_slurm_cgroup = false;
  bool has_monitor = false;
};

class NodeMachine {
 public:
  NodeMachine(Settings settings, Time now, NodeSurroundings surroundings = {});

  node::Actions Step(node::Event event, Time now);

  NodeState state() const { return state_; }
  const Pace& pace() const { return pace_; }
  // A rank that starts after the others have finished gets a helper of its own.
  bool AdoptsRanks() const { return state_ < NodeState::kClosing; }
  bool HasRanks() const { return state_ < NodeState::kLingering; }
  // The longest that the helper may wait before its next look.
  double NextLookSeconds(Time now) const;

 private:
  // How the node's last record reaches the reporter.
  enum class Route { kFiles, kSentOverMpi, kGathersOverMpi };
  enum class Abort { kNo, kRequested, kOrdered };
  // Which of the ranks have stood still for the timeout.
  enum class TimedOut { kNone, kSome, kAll };

  struct HeldRank {
    Hold hold = Hold::kNone;
    double since_s = 0;
    uint64_t sequence = 0;  // Of the record that must be saved first, or 0.
  };

  // The job directory, as the saver finds it.
  struct Directory {
    node::RecordSaved last_save;
    uint64_t operation = 0;
    double blocked_s = 0;  // In that operation.
    absl::Status trouble;
    bool complained = false;
  };

  void On(const node::Look& look, Time now, node::Actions& actions);
  void On(node::RecordMade& made, Time now, node::Actions& actions);
  void On(node::RecordSaved& saved, Time now, node::Actions& actions);
  void On(const node::RequestArrived& request, Time now,
          node::Actions& actions);
  void On(node::PrintWanted& wanted, Time now, node::Actions& actions);
  void On(node::ReporterNews& news, Time now, node::Actions& actions);

  void Enter(NodeState state, Time now);
  void Serve(const node::Look& look, Time now, node::Actions& actions);
  void WeighAbort(const node::Look& look);
  void SetPace(const node::Look& look, Time now);
  void CheckDirectory(const node::Look& look, Time now);
  void NoteTimeouts(const node::Look& look, Time now);
  void NoteDeaths(const node::Look& look, Time now);
  void NoteHolds(const node::Look& look, Time now, node::Actions& actions);
  void Advance(const node::Look& look, Time now, node::Actions& actions);
  bool RacesWithSlurm(const node::Look& look) const;
  bool MayDismissRanks(const node::Look& look, Time now) const;
  bool ShouldLinger(const node::Look& look) const;
  bool OwesLastWord(const node::Look& look, Time now) const;
  void ReleaseHolds(const node::Look& look, Time now, node::Actions& actions);
  void JudgeAlone(const NodeRecord& record);

  Settings settings_;
  NodeSurroundings surroundings_;
  NodeState state_ = NodeState::kAwaitingRanks;
  double started_at_s_;
  double unsteady_at_s_ = -kNever;  // Last suspended, or unable to save.
  double entered_at_s_;             // The present state.
  Route route_ = Route::kFiles;
  Abort abort_ = Abort::kNo;
  TimedOut timed_out_ = TimedOut::kNone;
  TimedOut timed_out_when_saved_ = TimedOut::kNone;
  int64_t vanished_ranks_ = 0;
  Pace pace_;
  bool all_finalized_ = false;
  bool whole_job_in_init_ = false;
  bool many_are_starting_ = false;
  bool calm_ = false;  // All ranks are in MPI's running phase, and get on.

  std::string name_;
  uint64_t sequence_;  // Of the latest record.
  uint64_t requests_heard_ = 0;
  uint64_t requests_answered_ = 0;
  uint32_t reports_asked_ = 0;
  SaveSchedule schedule_;
  std::map<pid_t, HeldRank> held_;
  PrintQueue prints_;
  Directory directory_;
  OutageLog outage_log_;
  node::ReporterNews reporter_;
  LoneReport lone_report_;
  // The last record, until it has been judged alone.
  std::optional<NodeRecord> last_record_;
};

}  // namespace mpiwatch

#endif  // MPIWATCH_CONTROL_NODE_MACHINE_H_
