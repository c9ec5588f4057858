#ifndef MPIWATCH_REPORTING_LEADER_H_
#define MPIWATCH_REPORTING_LEADER_H_

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "control/leader_machine.h"
#include "control/record_table.h"
#include "control/roll_call.h"
#include "control/site.h"
#include "diagnose/folding.h"
#include "exchange/job_directory.h"
#include "runtime/log.h"
#include "runtime/runtime.h"

namespace mpiwatch {

// Runs a LeaderMachine. Any call may block on the job directory.
class Leader {
 public:
  Leader(Runtime& runtime, JobDirectory directory, Log log, LeaderPost post,
         NodeWaker wake_nodes);

  // This node's ranks have reached `timeout_s`, at that age of the job.
  void TimedOut(double timeout_s, double elapsed_s);

  // Only a root returns anything: a report with a hang's verdict, which it has
  // tried to save as report.txt.
  std::optional<Report> WakeIfDue();
  double SecondsToWake() const;
  const LeaderPost& post() const { return post_; }

 private:
  void Prepare();
  std::vector<std::string> UnfoldedOf(
      const std::vector<std::string>& keys) const;
  int ReadMemberRecords();
  int ReadMemberDigests();
  bool FoldDigest(int level, int group);
  // The records that fit no fold.
  std::vector<NodeRecord> FoldRecords(const std::vector<std::string>& keys);
  void SaveDigest(const Digest& digest);
  // What no digest has brought. Nothing if that is too much to read.
  std::optional<std::vector<std::string>> FindUnread();
  std::optional<Report> Judge();
  std::optional<Report> JudgeWith(std::vector<NodeRecord> whole);
  std::optional<Report> Save(Report report);
  void CallRoll(std::vector<NodeRecord> whole);
  std::optional<Report> CloseRoll();

  Runtime& runtime_;
  JobDirectory directory_;
  Log log_;
  LeaderPost post_;
  NodeWaker wake_nodes_;  // Null if there is no scheduler.
  LeaderMachine machine_;
  std::vector<std::string> member_keys_;  // On level 1.
  bool knows_members_ = false;
  std::optional<Folder> folder_;  // While we gather.
  std::set<int> groups_read_;
  std::set<std::string> odd_;  // Members that need not be read again.
  RollCall roll_call_;
  RecordTable whole_;  // During a roll call: the odd nodes and the witnesses.
  std::vector<std::string> called_;
};

}  // namespace mpiwatch

#endif  // MPIWATCH_REPORTING_LEADER_H_
