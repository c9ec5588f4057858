#ifndef MPIWATCH_ATTACH_ATTACHMENT_H_
#define MPIWATCH_ATTACH_ATTACHMENT_H_

#include <climits>
#include <cstdint>

#include "attach/identity.h"
#include "attach/slot_directory.h"
#include "slot/layout.h"

// A rank's connection to the node's helper, or that of `mpiwatch exec`. The
// helper unlinks each slot once it has mapped it, so not even SIGKILL leaves
// the memory behind.

namespace mpiwatch::attach {

inline constexpr char kSlotPrefix[] = "rank-";

// The status with which MPIWATCH_ON_HANG ends a rank, as timeout(1) does.
inline constexpr int kEndedByUsStatus = 124;

// It has no destructor: MPI may be finalized from the last exit handler.
class Attachment {
 public:
  // Creates the slot, and starts `program` as the helper if none runs. On
  // failure the node's first rank prints one line.
  bool Attach(const Place& place, const char* program,
              const char* task_name = nullptr);

  // Null until attached.
  slot::Rank* rank() const { return rank_; }
  const char* node_directory() const { return node_directory_; }

  // The pipe by which the helper can hold up this rank's death, or 0 if it will
  // not need to.
  int OpenPipeForDeathHold() const;
  // Whether srun has started no other task on this node.
  bool ends_step_on_node() const { return ends_step_on_node_; }

  // In a forked child, which is no rank.
  void Forget() { rank_ = nullptr; }

  // Starts a helper if none has come yet. False once the helper has finished or
  // is lost, and from then on.
  bool CheckHelper();
  // The same at intervals, for the watcher.
  bool CheckHelperRoutinely();
  int64_t NextCheckNs() const;

  // Delays the exit until the job's report is written, for at most kExitHold.
  // Says so on stderr if that time runs out.
  void HoldExit();

  // Prints the helper's message if it has ordered that.
  void ServePrintOrder();

  // The rest is safe in a signal handler.

  void WakeHelper() const;

  // Waits until the helper has met the need. False if it did not in time.
  bool Hold(slot::Need need, int64_t most_ns);

  // For a rank that a fault is about to kill. If the helper would be killed
  // with the node's last rank, that rank waits for it as it does at exit.
  void HoldDeath();

  // Claims the slot's record of how the rank ended; null if it is taken. The
  // caller fills in the rest, and then publishes its kind.
  slot::Ending* BeginEnding(int code);

  // It is no ending, but may explain one that follows.
  void NoteHandledSignal(int number, pid_t sender);

 private:
  slot::Rank* CreateSlot(int directory, const Place& place,
                         const slot::Job& job, bool abandoned);
  int StartHelper(int directory) const;
  void RemoveOwnFiles() const;
  pid_t HelperPid() const;  // 0 if none has come, or we cannot see it.
  void ContinueStoppedHelper();
  void AwaitTurnToLeave() const;

  slot::Rank* rank_;
  const char* task_name_;  // Null in an MPI rank.
  int local_rank_;
  bool helper_is_on_host_;  // We are in a container, and cannot start one.
  bool sees_helper_;        // We are in its pid namespace.
  bool step_ends_with_ranks_;
  bool may_need_death_hold_;
  bool ends_step_on_node_;
  base::Shared<bool> helper_lost_;
  int helper_starts_;
  base::Shared<uint32_t> helper_looks_seen_;
  SlotDirectoryPath node_directory_;
  char slot_name_[64];
  char program_[PATH_MAX];
};

}  // namespace mpiwatch::attach

#endif  // MPIWATCH_ATTACH_ATTACHMENT_H_
