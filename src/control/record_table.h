#ifndef MPIWATCH_CONTROL_RECORD_TABLE_H_
#define MPIWATCH_CONTROL_RECORD_TABLE_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/job_view.h"
#include "model/messages.h"
#include "model/report.h"

namespace mpiwatch {

// All that a reader knows of a job: the latest record of each node, how long
// each has been silent, the launch, and the hangs declared so far. Silence is
// measured on the reader's clock, as the nodes' clocks differ.
class RecordTable {
 public:
  // One reading, `seconds` after the last. True if a record has changed.
  bool Update(RecordNews news, double seconds);

  // Of two records with one key, the later stays. True if that is this one.
  bool Add(NodeRecord record);

  // Takes up what the maker of an earlier report knew.
  void Resume(Report earlier);

  // Around a request to all nodes. After `waited_s`, those that have neither
  // answered nor written at all count as silent.
  void ExpectAnswers();
  bool AllAnswered() const;
  void MarkUnanswered(double waited_s);
  // Likewise, for nodes that have missed a roll call.
  void MarkAbsent(const std::vector<std::string>& keys);

  // No node that answers has ranks left, and no other is still to check in.
  bool JobHasEnded(double waited_s) const;
  // Every node has saved its last record, and all were read.
  bool AllDone() const;
  bool AnyOverdue() const;
  // The nodes of plain tasks that are overdue, and not known to be down.
  struct Silent {
    std::vector<std::string> nodes;
    double least_s = 0;
  };
  Silent FindSilentTaskNodes() const;
  void NoteDown(const std::vector<std::string>& nodes);
  bool from_outside() const {
    return !entries_.empty() && entries_.begin()->second.record.from_outside;
  }
  bool has_mpi() const { return has_mpi_; }
  int size() const { return static_cast<int>(entries_.size()); }

  // Those that have ranks left.
  std::vector<const NodeRecord*> LiveNodes() const;

  const Launch& launch() const { return launch_; }
  bool knows_launch() const { return knows_launch_; }
  void SetLaunch(Launch launch);
  void SetSpawned(std::vector<SpawnedWorld> worlds) {
    spawned_ = std::move(worlds);
  }
  const std::vector<SpawnedWorld>& spawned() const { return spawned_; }
  void NoteLauncherEnded(std::optional<int> exit_status);
  void NoteNearTimeLimit(TimeLimit limit) { time_limit_ = limit; }
  // Keeps the hangs that a diagnosis of its view has found.
  void RememberHangs(const JobView& judged);
  void RememberActs(const JobView& saved) { acted_on_ = saved.acted_on; }

  JobView View(Occasion occasion) const&;
  // A reader's last view, which saves copying a large job.
  JobView View(Occasion occasion) &&;

 private:
  struct Entry {
    NodeRecord record;
    uint64_t answers_before = 0;
    double silent_since_request_s = 0;
    // The length of the last reading. It counts as silence only once a later
    // reading finds the same record.
    double unproven_s = 0;
  };

  const NodeRecord& Newest() const;
  JobView ViewOf(std::vector<NodeRecord> records, Occasion occasion) const;

  std::map<std::string, Entry> entries_;  // By key.
  std::vector<std::string> skipped_;
  std::vector<std::string> acted_on_;
  std::vector<SpawnedWorld> spawned_;
  std::vector<Hang> hangs_;
  std::optional<Hang> last_standstill_;
  std::optional<TimeLimit> time_limit_;
  Launch launch_;
  bool knows_launch_ = false;
  bool has_mpi_ = false;
  bool has_read_ = false;
};

}  // namespace mpiwatch

#endif  // MPIWATCH_CONTROL_RECORD_TABLE_H_
