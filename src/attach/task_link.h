#ifndef MPIWATCH_ATTACH_TASK_LINK_H_
#define MPIWATCH_ATTACH_TASK_LINK_H_

#include <sys/types.h>

#include "attach/slot_directory.h"
#include "attach/task_identity.h"
#include "slot/task.h"

// A process's connection to the helper that watches its task from outside.

namespace mpiwatch::attach {

// Exported by a task's first process: "SCOPE-HASH ROOT-PID SLOT-DIRECTORY". It
// also tells the helper whose an orphan is.
inline constexpr char kRootVariable[] = "MPIWATCH_LAUNCH_ROOT";
inline constexpr char kTaskSlotPrefix[] = "task-";
// Beside the slots: a symbolic link whose target is the helper's pid.
inline constexpr char kHelperLink[] = "helper";

// It has no destructor, as it is used at exit.
class TaskLink {
 public:
  // Finds the task that an ancestor has registered. False if there is none.
  bool Inherit();
  bool IsOf(const TaskScope& scope) const { return hash_ == scope.hash; }

  // Makes the task's slot, and starts `program` as the job's helper if none
  // runs on this node. Nobody asked for this, so it fails without a word.
  // With no `program`, it joins the helper of the task that it has inherited.
  void Register(const TaskScope& scope, const char* program, const char* name);

  bool is_root() const { return root_ != 0 && root_ == OwnPid(); }
  // Maps the slot at the first call. Null if the task is no longer watched.
  slot::Task* slot();

  // Under Yama, the helper may read only the processes that name it.
  // False if the kernel needs no such permission.
  bool PermitHelper();

  // The caller has a slot of its own, and so a report of its own.
  void Delegate();
  void ExpectRanks();

  // In the root: notes the status, and waits until the helper has done with it.
  // Safe in a signal handler.
  void HoldExit(int status);

 private:
  static pid_t OwnPid();
  int OpenDirectoryFor(const TaskScope& scope, SlotDirectoryPath& path) const;
  int OpenSlot() const;
  void RingHelper() const;

  uint64_t hash_;
  pid_t root_;
  pid_t helper_;  // Known only under Yama.
  slot::Task* slot_;
  SlotDirectoryPath directory_;
};

}  // namespace mpiwatch::attach

#endif  // MPIWATCH_ATTACH_TASK_LINK_H_
